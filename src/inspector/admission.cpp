// Whether a request's head may leave.

#include "admission.hpp"

#include <algorithm>

#include "cordon/policy/text.hpp"
#include "cordon/sys/split.hpp"
#include "names.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return policy::is_letter(c) || policy::is_digit(c) || policy::has("!#$%&'*+-.^_`|~", c);
  });
}

bool is_target(std::string_view text) {
  const auto breaks_the_line = [](char c) { return c == ' ' || policy::is_control(c); };
  return (text.starts_with('/') || text == "*") && std::ranges::none_of(text, breaks_the_line);
}

bool usually_has_body(const http::Request& request) {
  return request.method == "POST" || request.method == "PUT" || request.method == "PATCH";
}

}  // namespace

std::string plain_name(std::string_view field) {
  std::string name = policy::lower_case(field);
  std::ranges::replace(name, '_', '-');
  return name;
}

void remove_hop_by_hop(http::Head& head) {
  std::vector<std::string> names = {"Connection",        "Keep-Alive", "Proxy-Connection", "TE",
                                    "Transfer-Encoding", "Upgrade",    "HTTP2-Settings"};
  for (const auto& [name, value] : head.fields) {
    if (policy::lower_case(name) != "connection") continue;
    for (const std::string_view listed : sys::split(value, ',')) {
      // Without its length, a body would pass for the next message.
      if (plain_name(policy::trimmed(listed)) != "content-length")
        names.emplace_back(policy::trimmed(listed));
    }
  }
  for (const std::string& name : names) head.remove(name);
}

Admission::Admission(const Rulebook& book, const policy::Destination& dialled, bool tls,
                     Exchange& exchange)
    : book_(book),
      judge_(book.judge),
      dialled_(dialled),
      tls_(tls),
      exchange_(exchange),
      request_(exchange.request) {
  for (const policy::Rule& rule : judge_.policy().rules) {
    if (rule.secret.empty() || std::ranges::count(bound, rule.secret) > 0) continue;
    if (rule.matches(dialled) || (rule.is_loopback() && is_loopback(dialled.host)))
      bound.push_back(rule.secret);
  }
  refusal = check_names();
  if (!refusal) refusal = check_form();
  if (!refusal) refusal = check_rules();
  if (!refusal) refusal = check_credentials();
  if (!refusal) refusal = plan_body_check();
  if (refusal) return;
  if (!policy::is_push(asked())) learn("");
  swap_secrets();
  add_git_credential();
  note_unswapped();
  if (bound.empty()) return;
  // What is compressed can't be searched for a secret.
  request_.set("Accept-Encoding", "identity");
  request_.remove("Sec-WebSocket-Extensions");
  for (const std::string_view field : {"grpc-accept-encoding", "connect-accept-encoding"}) {
    if (request_.find(field)) request_.set(field, "identity");
  }
}

std::optional<Refusal> Admission::check_names() {
  std::vector<std::string> claims;
  if (!exchange_.authority.empty()) claims.push_back(exchange_.authority);
  for (const auto& [name, value] : request_.fields) {
    if (plain_name(name) == "host") claims.push_back(value);
  }
  if (claims.empty()) claims.push_back(dialled_.text());
  for (const std::string& claim : claims) {
    const auto claimed = policy::Destination::parse(claim, dialled_.port);
    if (!claimed) return Refusal{Reason::kNameMismatch};
    if (!agrees(claimed->host, dialled_.host))
      return Refusal{Reason::kNameMismatch, policy::host_text(claimed->host)};
    if (claimed->port != dialled_.port) return Refusal{Reason::kNameMismatch, claimed->text()};
    if (!host) host = claimed->host;
  }
  exchange_.authority = claims.front();
  request_.remove("Host");
  return std::nullopt;
}

std::optional<Refusal> Admission::check_form() {
  if (request_.method == "CONNECT") return Refusal{Reason::kMethodNotListed, "a tunnel"};
  if (!is_token(request_.method) || !is_target(request_.target)) return Refusal{};
  const bool takes_trailers = request_.lists("TE", "trailers");
  remove_hop_by_hop(request_);
  request_.remove("Proxy-Authorization");
  if (takes_trailers) request_.set("TE", "trailers");

  std::string& upgrade = exchange_.upgrade;
  const std::string protocol = policy::lower_case(upgrade);
  // A server may ignore such an offer, so clients cope.
  if (protocol.starts_with("h2") || protocol.starts_with("http/") || protocol.starts_with("tls/"))
    upgrade.clear();
  if (upgrade.empty()) return std::nullopt;
  if (protocol == "websocket" && request_.method == "GET" && !request_.framing.has_body())
    return std::nullopt;
  return Refusal{Reason::kMalformedRequest, "an upgrade to something other than a WebSocket"};
}

policy::Request Admission::asked() const {
  policy::Request request{.tls = tls_,
                          .method = request_.method,
                          .target = request_.target,
                          .upgrade = !exchange_.upgrade.empty()};
  for (const auto& [name, value] : request_.fields) {
    if (policy::is_method_override(name)) request.overrides.push_back(value);
  }
  return request;
}

std::optional<Refusal> Admission::check_rules() {
  const policy::Request request = asked();
  decision_ = judge_.decide_request(dialled_, request);
  if (!decision_.allowed())
    return Refusal{decision_.reason, "", policy::describe(dialled_, request, decision_)};

  for (const policy::Secret* secret : decision_.secrets) {
    if (std::ranges::count(bound, secret->name) == 0) bound.push_back(secret->name);
  }

  // Whether some other path or method would be refused, or go without a secret.
  const policy::RequestDecision elsewhere =
      judge_.decide_request(dialled_, {.tls = tls_, .method = "DELETE", .target = "/"});
  const bool narrow = !elsewhere.allowed() || elsewhere.secrets.size() < decision_.secrets.size();
  // A server that leaves a body unread takes it for the next request, unless it closes first.
  exchange_.close_origin = request_.framing.has_body() && (narrow || !usually_has_body(request_));

  for (const auto& [field, value] : request_.fields) {
    const std::string name = plain_name(field);
    if (narrow && (name == "x-original-url" || name == "x-rewrite-url"))
      return Refusal{Reason::kMalformedRequest, "the field " + name + " names another path"};
    if (decision_.secrets.empty() || name != "x-forwarded-host") continue;
    const auto claimed = policy::Destination::parse(value, dialled_.port);
    if (!claimed || !agrees(claimed->host, dialled_.host))
      return Refusal{Reason::kNameMismatch, "see its " + name};
  }
  return std::nullopt;
}

std::vector<const policy::Rule*> Admission::git_rules() const {
  std::vector<const policy::Rule*> rules;
  const policy::Request request = asked();
  for (const policy::Rule& rule : judge_.policy().rules) {
    if (rule.scheme == policy::Scheme::kGit && rule.grants() && rule.matches(dialled_) &&
        policy::check_request(rule, request) == Reason::kListed) {
      rules.push_back(&rule);
    }
  }
  return rules;
}

void Admission::learn(std::string_view ref) const {
  if (!judge_.policy().learns_paths) return;
  if (const auto rule = policy::rule_for(dialled_, asked(), ref)) {
    book_.tell(wire::control::Seen{wire::control::Sight::kRule, rule->text()});
  }
}

}  // namespace cordon::inspector
