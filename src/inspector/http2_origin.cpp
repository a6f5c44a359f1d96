// Asks an origin in HTTP/2.

#include <algorithm>
#include <utility>

#include "cordon/policy/text.hpp"
#include "http2_session.hpp"

namespace cordon::inspector {
namespace {

/// Enough for a gigabit a second from 15 ms away.
constexpr std::uint32_t kWindow = 2 << 20;
constexpr std::size_t kMaxUnreadHeads = 32;

class Http2Origin final : public OriginEnd, private Http2Session {
 public:
  Http2Origin(Pipe& pipe, bool tls)
      : Http2Session(pipe, Side::kClient,
                     {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow},
                      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, http::kMaxHead}}),
        scheme_(tls ? "https" : "http") {}

  bool can_take(const Exchange& exchange) const override {
    return !done_ && !is_over() && exchange.upgrade.empty() &&
           api_.nghttp2_session_check_request_allowed(session_) != 0 &&
           streams_.size() < api_.nghttp2_session_get_remote_settings(
                                 session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  }

  void take(std::shared_ptr<Exchange> exchange) override {
    const http::Request& request = exchange->request;
    Fields fields = {{":method", request.method},
                     {":scheme", scheme_},
                     {":authority", exchange->authority},
                     {":path", request.target}};
    fields.insert(fields.end(), request.fields.begin(), request.fields.end());
    const std::vector<nghttp2_nv> pairs = pairs_of(fields);
    const std::int32_t id = api_.nghttp2_submit_request(
        session_, nullptr, pairs.data(), pairs.size(),
        request.framing.has_body() ? body_provider() : nullptr, nullptr);
    Stream stream{exchange, &exchange->reply.body, &exchange->upload};
    if (id < 0) return on_close(stream, NGHTTP2_REFUSED_STREAM);
    streams_[id] = std::move(stream);
  }

  bool step() override {
    if (done_) return false;
    bool moved = receive();
    for (auto& [id, stream] : streams_) {
      if (stream.exchange->cancelled || stream.exchange->reply_unwanted)
        reset(id, stream, NGHTTP2_CANCEL);
    }
    moved |= send();
    done_ = is_over();
    if (!done_) return moved;
    for (auto& [id, stream] : std::exchange(streams_, {})) on_close(stream, kInternalError);
    return true;
  }

 private:
  void on_head(std::int32_t id, Fields fields, bool ends) override {
    const auto found = streams_.find(id);
    if (found == streams_.end()) return;
    Exchange& exchange = *found->second.exchange;
    ResponseHead head;
    head.status = static_cast<int>(
        policy::whole_number<unsigned>(take_pseudo(fields, ":status")).value_or(0));
    if (head.status == ResponseHead::kSwitchingProtocols || head.status < 100 ||
        exchange.reply.heads.size() >= kMaxUnreadHeads) {
      exchange.malformed_reply = true;
      return reset(id, found->second, NGHTTP2_PROTOCOL_ERROR);
    }
    head.fields = std::move(fields);
    if (!ends) head.framing.kind = http::Framing::Kind::kChunked;
    found->second.has_head = head.is_final();
    exchange.reply.heads.push_back(std::move(head));
  }

  void on_close(Stream& stream, std::uint32_t code) override {
    Exchange& exchange = *stream.exchange;
    if (!exchange.reply.body.ended || !stream.has_head) {
      exchange.reply.reset = code == NGHTTP2_NO_ERROR ? kInternalError : code;
      exchange.may_retry = code == NGHTTP2_REFUSED_STREAM && !stream.has_head;
    }
    exchange.upload_unwanted = !exchange.may_retry;
  }

  void on_violation(std::int32_t id, const std::string& /*why*/) override {
    for (auto& [other, stream] : streams_) {
      if (id == 0 || id == other) stream.exchange->malformed_reply = true;
    }
  }

  std::string scheme_;
};

}  // namespace

std::unique_ptr<OriginEnd> http2_origin_end(Pipe& pipe, bool tls) {
  return std::make_unique<Http2Origin>(pipe, tls);
}

}  // namespace cordon::inspector
