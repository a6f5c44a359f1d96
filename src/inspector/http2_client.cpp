// Serves the command in HTTP/2.

#include <sys/random.h>

#include <algorithm>
#include <chrono>

#include "base64.hpp"
#include "cordon/policy/text.hpp"
#include "http2_session.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;
using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kWindow = 256 << 10;
/// A stream that is reset at once costs the client nothing, and the origin a request.
constexpr int kMaxResets = 1000;
constexpr std::chrono::seconds kResetPeriod{10};

/// HTTP/2 may split the one Cookie field that HTTP/1 allows.
void join_cookies(http::Head& head) {
  std::string all;
  for (const auto& [name, value] : head.fields) {
    if (name == "cookie") all.append(all.empty() ? "" : "; ").append(value);
  }
  if (!all.empty()) head.set("cookie", all);
}

/// Turns the CONNECT of RFC 8441 into the GET of RFC 6455.
void ask_to_upgrade(Exchange& exchange, std::string protocol) {
  std::string nonce(16, '\0');
  if (::getrandom(nonce.data(), nonce.size(), 0) < 0) return;
  exchange.upgrade = std::move(protocol);
  exchange.request.method = "GET";
  exchange.request.framing = {};
  exchange.request.set("Sec-WebSocket-Key", to_base64(nonce));
}

class Http2Client final : public ClientEnd, private Http2Session {
 public:
  Http2Client(Pipe& pipe, Listener listener)
      : Http2Session(pipe, Side::kServer,
                     {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
                      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow},
                      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, http::kMaxHead},
                      {NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL, 1}}),
        listener_(std::move(listener)) {}

  bool step() override {
    if (done_) return false;
    bool moved = receive();
    for (auto& [id, stream] : streams_) moved |= answer(id, stream);
    moved |= send();
    done_ = is_over();
    return moved || done_;
  }

 private:
  void on_head(std::int32_t id, Fields fields, bool ends) override {
    const auto exchange = std::make_shared<Exchange>();
    http::Request& request = exchange->request;
    request.method = take_pseudo(fields, ":method");
    request.target = take_pseudo(fields, ":path");
    exchange->authority = take_pseudo(fields, ":authority");
    std::string protocol = take_pseudo(fields, ":protocol");
    // The connection says whether the request is encrypted, whatever this claims.
    take_pseudo(fields, ":scheme");
    request.fields = std::move(fields);
    join_cookies(request);
    const auto length =
        policy::whole_number<std::uint64_t>(request.find("content-length").value_or(""));
    if (length && !request.find("trailer")) {
      request.framing.length = *length;
      request.set("content-length", std::to_string(*length));
    } else if (!ends) {
      request.framing.kind = http::Framing::Kind::kChunked;
      request.remove("content-length");
    }
    if (!protocol.empty()) ask_to_upgrade(*exchange, std::move(protocol));
    streams_[id] = {exchange, &exchange->upload, &exchange->answer.body, 0, true};
    listener_.accept(exchange);
  }

  void on_close(Stream& stream, std::uint32_t code) override {
    Exchange& exchange = *stream.exchange;
    if (code == NGHTTP2_NO_ERROR && exchange.upload.ended && exchange.answer.body.ended) return;
    exchange.cancelled = true;
    if (!stream.reset) count_reset();
  }

  void on_violation(std::int32_t id, const std::string& why) override {
    listener_.refuse(Reason::kMalformedRequest, why);
    if (id != 0) count_reset();
  }

  void count_reset() {
    const Clock::time_point now = Clock::now();
    if (now - period_start_ > kResetPeriod) {
      period_start_ = now;
      resets_ = 0;
    }
    if (++resets_ > kMaxResets) give_up(NGHTTP2_ENHANCE_YOUR_CALM, "a flood of HTTP/2 resets");
  }

  bool answer(std::int32_t id, Stream& stream) {
    Exchange& exchange = *stream.exchange;
    Reply& answer = exchange.answer;
    if (exchange.upload_unwanted) exchange.upload.bytes.clear();
    if (stream.reset || pipe_.out.full()) return false;
    if (!answer.heads.empty()) {
      submit_head(id, stream, std::move(answer.heads.front()));
      answer.heads.pop_front();
      return true;
    }
    if (!answer.reset || !answer.body.bytes.empty()) return false;
    reset(id, stream, *answer.reset);
    return true;
  }

  void submit_head(std::int32_t id, Stream& stream, ResponseHead head) {
    const bool is_final = head.is_final();
    // Here a 200 says that the WebSocket is open.
    if (!stream.exchange->upgrade.empty() && head.status / 100 == 2) head.status = 502;
    if (head.status == ResponseHead::kSwitchingProtocols) {
      head.status = 200;
      head.remove("Sec-WebSocket-Accept");
    }
    if (head.status == 204 || !is_final) head.remove("Content-Length");
    head.fields.insert(head.fields.begin(), {":status", std::to_string(head.status)});
    const std::vector<nghttp2_nv> pairs = pairs_of(head.fields);
    if (!is_final) {
      api_.nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, id, nullptr, pairs.data(),
                                  pairs.size(), nullptr);
      return;
    }
    // gRPC tells an error that comes alone by the end of the stream on its head.
    const bool ends = stream.outgoing->is_spent() && stream.outgoing->trailers.empty();
    api_.nghttp2_submit_response(session_, id, pairs.data(), pairs.size(),
                                 ends ? nullptr : body_provider());
  }

  Listener listener_;
  Clock::time_point period_start_;
  int resets_ = 0;
};

}  // namespace

std::unique_ptr<ClientEnd> http2_client_end(Pipe& pipe, ClientEnd::Listener listener) {
  return std::make_unique<Http2Client>(pipe, std::move(listener));
}

}  // namespace cordon::inspector
