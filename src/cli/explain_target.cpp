#include "explain_target.hpp"

#include <algorithm>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::cli {
namespace {

constexpr auto kNone = std::string_view::npos;

bool take_scheme(std::string_view& text, std::string_view scheme) {
  if (policy::lower_case(text.substr(0, scheme.size())) != scheme) return false;
  text.remove_prefix(scheme.size());
  return true;
}

policy::Destination parse_destination(std::string_view text, std::uint16_t port) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::string ascii =
      policy::ascii_spelling(text.substr(0, colon)).append(text.substr(colon));
  if (auto destination = policy::Destination::parse(ascii, port)) return std::move(*destination);
  throw policy::Invalid("invalid target \"" + std::string(text) +
                        "\": write HOST:PORT or a URL, as in example.com:443 or [2001:db8::1]:443");
}

Target parse_target(std::string_view text) {
  std::string method = "GET";
  if (const std::size_t space = text.find(' ');
      space < text.find("://") && text.find("://") != kNone) {
    method = policy::upper_case(text.substr(0, space));
    text = policy::trimmed(text.substr(space));
    if (!policy::is_method(method)) {
      throw policy::Invalid("invalid method " + policy::in_quotes(method) +
                            ": write one, as in POST");
    }
  }
  const bool is_git = take_scheme(text, "git+https://");
  const bool is_tls = is_git || take_scheme(text, "https://");
  if (!is_tls && !take_scheme(text, "http://")) return {parse_destination(text, 443)};

  const std::size_t mark = std::min(text.find('#'), text.size());
  const std::string fragment(text.substr(std::min(mark + 1, text.size())));
  text = text.substr(0, mark);
  const std::size_t end = std::min(text.find_first_of("/?"), text.size());
  const std::string_view authority = text.substr(0, end);
  Target target{parse_destination(authority.substr(authority.rfind('@') + 1), is_tls ? 443 : 80),
                is_tls, method,
                (text.substr(end).starts_with('/') ? "" : "/") + std::string(text.substr(end))};
  if (!is_git) return target;
  if (target.path.ends_with('/')) target.path.pop_back();
  target.method = "POST";
  target.path += fragment.empty() ? "/git-upload-pack" : "/git-receive-pack";
  if (!fragment.empty())
    target.ref = (fragment.starts_with("refs/") ? "" : "refs/heads/") + fragment;
  return target;
}

}  // namespace

std::optional<policy::Request> Target::request() const {
  if (method.empty()) return std::nullopt;
  return policy::Request{.tls = is_tls, .method = method, .target = path};
}

std::vector<Target> parse_targets(const std::vector<std::string>& operands) {
  // Any other word of its own is a host's name.
  constexpr std::string_view kMethods[] = {"GET",   "HEAD",   "POST",    "PUT",
                                           "PATCH", "DELETE", "OPTIONS", "TRACE"};
  std::vector<Target> targets;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::string text = operands[i];
    if (std::ranges::count(kMethods, text) > 0 && i + 1 < operands.size() &&
        operands[i + 1].find("://") != kNone) {
      text += ' ' + operands[++i];
    }
    targets.push_back(parse_target(text));
  }
  return targets;
}

}  // namespace cordon::cli
