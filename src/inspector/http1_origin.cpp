// Asks an origin in HTTP/1.1, one exchange after another.

#include "http1_body.hpp"

namespace cordon::inspector {
namespace {

bool is_safe(const http::Request& request) {
  return request.method == "GET" || request.method == "HEAD" || request.method == "OPTIONS";
}

std::string phrase_in(std::string_view head) {
  constexpr std::size_t kStart = std::string_view("HTTP/1.1 200 ").size();
  head.remove_prefix(head.find("HTTP/"));
  const std::string_view line = head.substr(0, head.find('\r'));
  return std::string(line.substr(std::min(kStart, line.size())));
}

class Http1Origin final : public OriginEnd {
 public:
  explicit Http1Origin(Pipe& pipe) : pipe_(pipe) {}

  bool can_take(const Exchange& /*exchange*/) const override {
    return !exchange_ && !done_ && !pipe_.ended() && pipe_.in.empty();
  }

  void take(std::shared_ptr<Exchange> exchange) override {
    exchange_ = std::move(exchange);
    http::Request head = exchange_->request;
    head.minor_version = 1;
    head.fields.insert(head.fields.begin(), {"Host", exchange_->authority});
    const bool upgrades = !exchange_->upgrade.empty();
    const bool chunked = head.framing.kind == http::Framing::Kind::kChunked;
    if (chunked) head.set("Transfer-Encoding", "chunked");
    if (upgrades) head.set("Upgrade", exchange_->upgrade);
    closes_ = upgrades || exchange_->close_origin;
    if (closes_) head.set("Connection", upgrades ? "Upgrade" : "close");
    pipe_.out.append(head.text());
    reader_.reset();
    writer_.reset();
    if (!upgrades) writer_.emplace(chunked);
    heard_ = false;
  }

  bool step() override {
    if (done_) return false;
    // What an origin says unasked belongs to no request.
    if (!exchange_) return done_ = pipe_.ended() || !pipe_.in.empty();
    if (exchange_->cancelled || exchange_->reply_unwanted) return finish(true);
    bool moved = write_body();
    if (!reader_) moved |= read_head();
    if (done_ || !reader_) return moved;

    moved |= reader_->read(pipe_, exchange_->reply.body);
    if (reader_->is_malformed() || reader_->is_cut_off()) return fail(reader_->is_malformed());
    if (!exchange_->reply.body.ended) return moved;
    // An origin may answer early and still want the rest, but not if it has refused or closed.
    const bool sent = writer_ && writer_->is_done();
    if (!sent && writer_ && !refused_ && (switched_ || !pipe_.ended())) return moved;
    return finish(closes_ || !sent);
  }

 private:
  bool write_body() {
    if (!writer_) return false;
    const bool moved = writer_->write(exchange_->upload, pipe_.out);
    exchange_->upload_begun |= moved && exchange_->request.framing.has_body();
    if (writer_->is_done() && (switched_ || exchange_->half_closed)) pipe_.closing = closes_ = true;
    return moved;
  }

  bool read_head() {
    constexpr std::size_t kMaxInterim = 16;
    if (exchange_->reply.heads.size() >= kMaxInterim) return false;
    heard_ |= !pipe_.in.empty();
    auto parsed = http::parse_response(pipe_.in.view(), exchange_->request.method);
    if (parsed.progress == wire::Progress::kInvalid) return fail(true);
    if (!parsed.done()) return pipe_.ended() && fail(false);
    ResponseHead head{std::move(parsed.value), phrase_in(pipe_.in.view())};
    pipe_.in.drop(parsed.size);
    switched_ = head.status == ResponseHead::kSwitchingProtocols;
    if (head.status < 100 || (switched_ && exchange_->upgrade.empty())) return fail(true);
    if (switched_) {
      head.framing.kind = http::Framing::Kind::kUntilClose;
      writer_.emplace(false);
    }
    if (head.is_final()) {
      reader_.emplace(head.framing);
      refused_ = head.status >= 300;
      closes_ |= will_close(head) || head.framing.kind == http::Framing::Kind::kUntilClose;
    }
    exchange_->reply.heads.push_back(std::move(head));
    return true;
  }

  bool fail(bool malformed) {
    exchange_->reply.reset = kInternalError;
    exchange_->malformed_reply = malformed;
    // An origin may close an idle connection just as a request sets out.
    exchange_->may_retry = reused_ && !heard_ && is_safe(exchange_->request);
    return finish(true);
  }

  bool finish(bool closes) {
    exchange_->upload_unwanted = !exchange_->may_retry;
    // With half a request in it, the rest of the buffer is of no use to the origin.
    if (!writer_ || !writer_->is_done()) pipe_.out.clear();
    exchange_.reset();
    reused_ = true;
    done_ = closes;
    return true;
  }

  Pipe& pipe_;
  std::shared_ptr<Exchange> exchange_;
  std::optional<BodyReader> reader_;
  std::optional<BodyWriter> writer_;
  bool reused_ = false;
  bool heard_ = false;
  bool closes_ = false;
  bool refused_ = false;
  bool switched_ = false;
};

}  // namespace

std::unique_ptr<OriginEnd> http1_origin_end(Pipe& pipe) {
  return std::make_unique<Http1Origin>(pipe);
}

}  // namespace cordon::inspector
