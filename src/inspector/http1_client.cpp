// Serves the command in HTTP/1, one exchange after another.

#include <boost/beast/http/status.hpp>

#include "cordon/policy/text.hpp"
#include "http1_body.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;

/// Turns "https://a.test/path" into a path and an authority.
void split_absolute_target(Exchange& exchange) {
  std::string& target = exchange.request.target;
  const bool secure = policy::lower_case(target.substr(0, 6)) == "https:";
  if (auto absolute = http::AbsoluteTarget::parse(secure ? "http" + target.substr(5) : target)) {
    exchange.authority = std::move(absolute->authority);
    target = std::move(absolute->path);
  }
}

/// HTTP/2 has none.
std::string usual_phrase(int status) {
  namespace beast = boost::beast::http;
  const beast::status known = beast::int_to_status(status);
  return known == beast::status::unknown ? "" : std::string(beast::obsolete_reason(known));
}

class Http1Client final : public ClientEnd {
 public:
  Http1Client(Pipe& pipe, Listener listener) : pipe_(pipe), listener_(std::move(listener)) {}

  bool needs_reset() const override { return needs_reset_; }

  bool step() override {
    if (done_) return false;
    if (!exchange_) return read_head();
    bool moved = read_body();
    if (!done_) moved |= write_answer();
    if (done_ || !writer_ || !writer_->is_done()) return moved;
    // Once the origin has closed a WebSocket, it may still be listening.
    if (closes_) pipe_.closing = true;
    if (!exchange_->upload.ended && !never_asked_for_body_) return moved;
    exchange_->cancelled = !exchange_->upload.ended;
    exchange_.reset();
    done_ = closes_;
    return true;
  }

 private:
  bool read_head() {
    if (pipe_.out.full() || (pipe_.in.size() == examined_ && !pipe_.ended())) return false;
    examined_ = pipe_.in.size();
    wire::Parsed<http::Request> parsed = http::parse_request(pipe_.in.view());
    if (parsed.progress == wire::Progress::kInvalid) refuse_malformed();
    if (!parsed.done()) return done_ = done_ || pipe_.ended();
    pipe_.in.drop(parsed.size);
    examined_ = 0;

    exchange_ = std::make_shared<Exchange>();
    const http::Request& request = exchange_->request = std::move(parsed.value);
    split_absolute_target(*exchange_);
    closes_ = will_close(request);
    speaks_1_0_ = request.minor_version == 0;
    never_asked_for_body_ = request.framing.has_body() && request.lists("Expect", "100-continue");
    if (!speaks_1_0_) exchange_->upgrade = request.find("Upgrade").value_or("");
    writer_.reset();
    reader_.reset();
    listener_.accept(exchange_);
    // What follows a request to upgrade is read once the answer has said what it is.
    if (exchange_->upgrade.empty()) reader_.emplace(request.framing);
    read_body();
    return true;
  }

  bool read_body() {
    Body& upload = exchange_->upload;
    if (exchange_->upload_unwanted) upload.bytes.clear();
    if (!reader_) return false;
    const bool moved = reader_->read(pipe_, upload);
    if (moved) never_asked_for_body_ = false;
    exchange_->half_closed = pipe_.ended() && pipe_.in.empty();
    if (reader_->is_malformed()) refuse_malformed();
    if (reader_->is_malformed() || reader_->is_cut_off()) abandon();
    return moved;
  }

  bool write_answer() {
    Reply& answer = exchange_->answer;
    bool moved = false;
    for (; !answer.heads.empty() && !pipe_.out.full(); answer.heads.pop_front()) {
      write_head(answer.heads.front());
      moved = true;
    }
    if (writer_) moved |= writer_->write(answer.body, pipe_.out);
    if (!answer.reset || !answer.heads.empty() || !answer.body.bytes.empty()) return moved;
    abandon();
    return true;
  }

  void write_head(ResponseHead& head) {
    if (!head.is_final() && speaks_1_0_) return;
    if (head.status == 100) never_asked_for_body_ = false;
    if (head.is_final()) choose_framing(head);
    pipe_.out.append("HTTP/1.1 " + std::to_string(head.status) + " " +
                     (head.phrase.empty() ? usual_phrase(head.status) : head.phrase) + "\r\n" +
                     field_lines(head.fields) + "\r\n");
  }

  void choose_framing(ResponseHead& head) {
    if (head.status == ResponseHead::kSwitchingProtocols) {
      head.set("Connection", "Upgrade");
      head.set("Upgrade", exchange_->upgrade);
      reader_.emplace(http::Framing{http::Framing::Kind::kUntilClose});
      writer_.emplace(false);
      closes_ = ends_by_closing_ = true;
      return;
    }
    if (!reader_) reader_.emplace(exchange_->request.framing);
    const Body& body = exchange_->answer.body;
    const bool bodiless =
        head.status == 204 || head.status == 304 || exchange_->request.method == "HEAD";
    // HTTP/2 allows trailers after a counted body; HTTP/1 only after chunks.
    const bool has_trailers =
        head.find("Trailer") || !body.trailers.empty() ||
        head.find("Content-Type").value_or("").starts_with("application/grpc");
    if (!bodiless && has_trailers && !speaks_1_0_) head.remove("Content-Length");
    const bool uncounted = !bodiless && !head.find("Content-Length");
    ends_by_closing_ = uncounted && speaks_1_0_;
    if (uncounted && !speaks_1_0_) head.set("Transfer-Encoding", "chunked");
    // A client that waits for "100 Continue" may or may not send its body now.
    closes_ |= never_asked_for_body_;
    if (closes_) head.set("Connection", "close");
    writer_.emplace(uncounted && !speaks_1_0_);
  }

  void refuse_malformed() {
    listener_.refuse(Reason::kMalformedRequest, "");
    if (!exchange_ || !writer_) {
      pipe_.out.append(http::closing_response(
          400, "cordon: the request is malformed or ambiguous, or its head is too large\n"));
    }
    done_ = true;
  }

  void abandon() {
    exchange_->cancelled = true;
    needs_reset_ = ends_by_closing_;
    done_ = true;
  }

  Pipe& pipe_;
  Listener listener_;
  std::size_t examined_ = 0;  ///< Of a head that isn't whole yet.
  std::shared_ptr<Exchange> exchange_;
  std::optional<BodyReader> reader_;
  std::optional<BodyWriter> writer_;
  bool speaks_1_0_ = false;
  bool closes_ = false;
  bool never_asked_for_body_ = false;
  bool ends_by_closing_ = false;
  bool needs_reset_ = false;
};

}  // namespace

std::unique_ptr<ClientEnd> http1_client_end(Pipe& pipe, ClientEnd::Listener listener) {
  return std::make_unique<Http1Client>(pipe, std::move(listener));
}

}  // namespace cordon::inspector
