// The only file that includes Beast. Its packaged versions accept folded lines, repeated lengths
// and a length beside a transfer coding, so framing is decided here.

#include <boost/beast/http/basic_parser.hpp>
#include <charconv>
#include <limits>

#include "cordon/wire/http.hpp"
#include "text.hpp"

namespace cordon::wire::http {
namespace {

namespace beast = boost::beast;

template <typename Message>
class HeadParser final : public beast::http::basic_parser<std::is_same_v<Message, Request>> {
 public:
  explicit HeadParser(Message& message) : message_(message) {}

  bool parse(std::string_view head) {
    this->header_limit(kMaxHead);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    beast::error_code error;
    const std::size_t used = this->put(boost::asio::const_buffer(head.data(), head.size()), error);
    return !error && used == head.size() && this->is_header_done();
  }

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    message_.minor_version = version % 10;
    if constexpr (std::is_same_v<Message, Request>) {
      message_.method = std::string(method);
      message_.target = std::string(target);
    }
  }
  void on_response_impl(int status, Text /*reason*/, int version, Error& /*error*/) override {
    message_.minor_version = version % 10;
    if constexpr (std::is_same_v<Message, Response>) message_.status = status;
  }
  void on_field_impl(beast::http::field /*known*/, Text name, Text value, Error& error) override {
    if (message_.fields.size() == kMaxFields) error = beast::http::error::header_limit;
    message_.fields.push_back({std::string(name), std::string(value)});
  }

  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/,
                         Error& /*error*/) override {}
  std::size_t on_body_impl(Text /*body*/, Error& /*error*/) override { return 0; }
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extension*/, Error& /*error*/) override {
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text /*body*/, Error& /*error*/) override {
    return 0;
  }
  void on_finish_impl(Error& /*error*/) override {}

  Message& message_;
};

/// Finds the head, in which every line ends in CRLF and none continues the one before.
Parsed<std::string_view> find_head(std::string_view bytes) {
  const std::string_view window = bytes.substr(0, kMaxHead);
  std::size_t start = 0;
  while (window.substr(start).starts_with("\r\n")) start += 2;
  for (std::size_t line = start, end = 0; (end = window.find('\n', line)) != window.npos;
       line = end + 1) {
    const std::string_view text = window.substr(line, end - line);
    if (text.empty() || text.find('\r') != text.size() - 1 || text[0] == ' ' || text[0] == '\t') {
      return {Progress::kInvalid};
    }
    if (text == "\r") return {Progress::kDone, window.substr(start, end + 1 - start), end + 1};
  }
  return {window.size() == kMaxHead ? Progress::kInvalid : Progress::kIncomplete};
}

std::size_t count(const Head& head, std::string_view name) {
  return std::ranges::count_if(
      head.fields, [&](const Field& field) { return equals_ignoring_case(field.name, name); });
}

std::optional<Framing> framing_of(const Head& head, Framing unstated) {
  if (count(head, "Content-Length") + count(head, "Transfer-Encoding") > 1) return std::nullopt;
  if (const auto coding = head.find("Transfer-Encoding")) {
    if (head.minor_version == 0 || !equals_ignoring_case(*coding, "chunked")) return std::nullopt;
    return Framing{Framing::Kind::kChunked};
  }
  const auto length = head.find("Content-Length");
  if (!length) return unstated;
  Framing framing;
  const char* end = length->data() + length->size();
  const auto result = std::from_chars(length->data(), end, framing.length);
  // Some servers read a leading zero as octal.
  const bool padded = length->size() > 1 && length->front() == '0';
  if (result.ec != std::errc() || result.ptr != end || padded) return std::nullopt;
  return framing;
}

template <typename Message>
Parsed<Message> parse_head(std::string_view bytes) {
  const Parsed<std::string_view> head = find_head(bytes);
  Parsed<Message> parsed{.progress = head.progress, .size = head.size};
  if (head.done() && !HeadParser(parsed.value).parse(head.value)) return {Progress::kInvalid};
  return parsed;
}

}  // namespace

Parsed<Request> parse_request(std::string_view bytes) {
  Parsed<Request> parsed = parse_head<Request>(bytes);
  if (!parsed.done()) return parsed;
  const std::optional<Framing> framing = framing_of(parsed.value, {});
  if (!framing || count(parsed.value, "Host") > 1) return {Progress::kInvalid};
  parsed.value.framing = *framing;
  return parsed;
}

Parsed<Response> parse_response(std::string_view bytes, std::string_view method) {
  Parsed<Response> parsed = parse_head<Response>(bytes);
  const int status = parsed.value.status;
  const bool bodiless = status < 200 || status == 204 || status == 304 || method == "HEAD" ||
                        (method == "CONNECT" && status < 300);
  if (!parsed.done() || bodiless) return parsed;
  const std::optional<Framing> framing = framing_of(parsed.value, {Framing::Kind::kUntilClose});
  if (!framing) return {Progress::kInvalid};
  parsed.value.framing = *framing;
  return parsed;
}

}  // namespace cordon::wire::http
