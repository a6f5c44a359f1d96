#include "inspection.hpp"

#include <algorithm>
#include <utility>

#include "cordon/policy/text.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;
using Kind = BodyFilter::Kind;

/// A server that merged these into the head would act on what was never checked.
bool is_unfit_trailer(const http::Field& field) {
  const std::string name = plain_name(field.name);
  return name == "host" || name == "authorization" || name == "content-length" ||
         name == "transfer-encoding" || name == "connection" || policy::is_method_override(name);
}

}  // namespace

Inspection::Inspection(const Rulebook& book, const policy::Destination& dialled, bool tls,
                       std::shared_ptr<Exchange> exchange)
    : book_(book),
      dialled_(dialled),
      exchange_(std::move(exchange)),
      admission_(book, dialled, tls, *exchange_) {
  conclude_check();
}

void Inspection::conclude_check() {
  if (admission_.needs_body()) return;
  if (!admission_.refusal) {
    stage_ = Stage::kWaiting;
  } else if (admission_.refusal->git_report.empty() || exchange_->upload.ended) {
    refuse(*admission_.refusal);
  } else {
    // git reads the report only once it has sent its whole pack.
    exchange_->upload_unwanted = true;
  }
}

void Inspection::send_by(OriginEnd& end) {
  stage_ = Stage::kSent;
  if (!retried_) {
    for (const std::string& name : admission_.used)
      book_.tell(wire::control::Seen{wire::control::Sight::kSecret, name});
  }
  end.take(exchange_);
}

void Inspection::refuse(const Refusal& refusal, bool report) {
  if (report) book_.report(dialled_, refusal.reason, refusal.detail);
  Reply& answer = exchange_->answer;
  exchange_->upload_unwanted = true;
  exchange_->reply_unwanted = true;
  if (std::exchange(stage_, Stage::kAnswered) == Stage::kAnswering) {
    answer.reset = kInternalError;
    return;
  }
  const bool to_git = !refusal.git_report.empty();
  const std::string line = refusal.explanation.empty()
                               ? policy::describe(dialled_, refusal.reason, refusal.detail)
                               : refusal.explanation;
  const std::string text = to_git ? refusal.git_report : "cordon: " + line + "\n";
  ResponseHead& head = answer.heads.emplace_back();
  head.status = to_git ? 200 : policy::http_status_of(refusal.reason);
  head.fields = {{"Content-Type", to_git ? "application/x-git-receive-pack-result" : "text/plain"},
                 {"X-Content-Type-Options", "nosniff"},
                 {"Cache-Control", "no-store"},
                 {"Content-Length", std::to_string(text.size())}};
  if (exchange_->request.method != "HEAD") answer.body.bytes.append(text);
  answer.body.ended = true;
}

bool Inspection::step() {
  if (exchange_->cancelled) return false;
  std::erase_if(exchange_->upload.trailers, is_unfit_trailer);
  if (stage_ == Stage::kChecking) {
    const bool moved = admission_.needs_body() && admission_.check_body();
    conclude_check();
    return moved || stage_ != Stage::kChecking;
  }
  bool moved = stage_ == Stage::kSent && pass_heads();
  if (stage_ == Stage::kAnswering) moved |= pass_body();
  const bool is_open = stage_ == Stage::kSent || stage_ == Stage::kAnswering;
  if (moved || !is_open || !exchange_->reply.reset || exchange_->answer.body.bytes.full())
    return moved;
  pass_reset();
  return true;
}

bool Inspection::pass_heads() {
  constexpr std::size_t kMaxUnsentHeads = 16;
  std::deque<ResponseHead>& heads = exchange_->reply.heads;
  const std::size_t before = heads.size();
  while (!heads.empty() && stage_ == Stage::kSent &&
         exchange_->answer.heads.size() < kMaxUnsentHeads) {
    ResponseHead head = std::move(heads.front());
    heads.pop_front();
    if (const std::string why = head.is_final() ? choose_filter(head) : ""; !why.empty()) {
      refuse({Reason::kBadResponse, why + ", which can't be searched for secrets"});
      break;
    }
    remove_hop_by_hop(head);
    // It would lead the client to QUIC, or to another host.
    head.remove("Alt-Svc");
    scrub(head.fields);
    scrubber().scrub(head.phrase, true);
    if (head.is_final()) stage_ = Stage::kAnswering;
    exchange_->answer.heads.push_back(std::move(head));
  }
  return heads.size() < before;
}

std::string Inspection::choose_filter(ResponseHead& head) {
  filter_.emplace(Kind::kPlain);
  if (scrubber().empty()) return "";
  if (head.status == ResponseHead::kSwitchingProtocols) {
    filter_.emplace(Kind::kWebSocket);
    return head.find("Sec-WebSocket-Extensions") ? "a WebSocket extension" : "";
  }
  if (!head.framing.has_body() || exchange_->request.method == "HEAD") return "";
  const std::string type = policy::lower_case(head.find("Content-Type").value_or(""));
  if (type.starts_with("application/grpc") || type.starts_with("application/connect+"))
    filter_.emplace(Kind::kMessages);

  std::string codings;
  for (const auto& [name, value] : head.fields) {
    if (plain_name(name) != "content-encoding" || plain_name(value) == "identity") continue;
    codings += (codings.empty() ? "" : ",") + policy::lower_case(value);
  }
  if (codings.empty()) return "";
  if (codings != "gzip" && codings != "x-gzip" && codings != "deflate") {
    // The origin chose the field's text, so only well-known words are repeated.
    return codings == "br" || codings == "zstd" ? "a body compressed with " + codings
                                                : "a body in an unknown content coding";
  }
  if (head.status == 206) return "a part of a compressed body";
  filter_.emplace(Kind::kCompressed);
  head.remove("Content-Encoding");
  head.remove("Content-Length");
  return "";
}

bool Inspection::pass_body() {
  Body& from = exchange_->reply.body;
  Body& to = exchange_->answer.body;
  if (to.bytes.full()) return false;
  const bool moved = filter_->pass(scrubber(), from.bytes, to.bytes, from.ended);
  if (!filter_->failure().empty()) {
    refuse({Reason::kBadResponse, filter_->failure() + ", which can't be searched for secrets"});
    return true;
  }
  if (!filter_->is_done()) return moved;
  to.trailers = std::move(from.trailers);
  std::erase_if(to.trailers, is_unfit_trailer);
  scrub(to.trailers);
  to.ended = true;
  stage_ = Stage::kAnswered;
  return true;
}

// Whatever was held back as the possible start of a secret is dropped.
void Inspection::pass_reset() {
  Exchange& exchange = *exchange_;
  if (exchange.malformed_reply)
    return refuse({Reason::kBadResponse, "malformed or ambiguous HTTP"});
  if (exchange.may_retry && !exchange.upload_begun && !std::exchange(retried_, true)) {
    exchange.reply = {};
    exchange.may_retry = false;
    stage_ = Stage::kWaiting;
    return;
  }
  exchange.answer.reset = exchange.reply.reset;
  exchange.upload_unwanted = true;
  stage_ = Stage::kAnswered;
}

// Only this destination's secrets: a server that the command controls could otherwise guess at the
// others, byte by byte, and have it watch what is held back.
const Scrubber& Inspection::scrubber() {
  if (std::exchange(scrubber_version_, book_.vault.version()) != book_.vault.version()) {
    scrubber_ = book_.vault.scrubber_for(admission_.bound);
    for (const auto& [sent, known] : admission_.tokens) scrubber_.add(sent, known);
  }
  return scrubber_;
}

void Inspection::scrub(std::vector<http::Field>& fields) {
  for (auto& [name, value] : fields) {
    // A secret that is a few digits must not change the framing.
    if (policy::lower_case(name) == "content-length") continue;
    scrubber().scrub(value, true);
    scrubber().scrub(name, true);
  }
}

bool Inspection::is_sending() const {
  if (exchange_->cancelled || exchange_->upload_unwanted) return false;
  return stage_ < Stage::kSent || !exchange_->upload.bytes.empty();
}

bool Inspection::is_over() const {
  // Until then one of the ends holds the exchange too.
  return exchange_.use_count() == 1 && (exchange_->cancelled || stage_ == Stage::kAnswered);
}

std::size_t Inspection::trim() {
  std::size_t held = sizeof *this + admission_.held_bytes() + (filter_ ? filter_->trim() : 0);
  for (Body* body : {&exchange_->upload, &exchange_->reply.body, &exchange_->answer.body}) {
    body->bytes.trim();
    held += body->bytes.capacity();
  }
  for (const auto& [name, value] : exchange_->request.fields) held += name.size() + value.size();
  return held + exchange_->request.target.size();
}

}  // namespace cordon::inspector
