#include "http1_body.hpp"

#include <algorithm>
#include <cstdio>

namespace cordon::inspector {

BodyReader::BodyReader(http::Framing framing)
    : until_close_(framing.kind == http::Framing::Kind::kUntilClose), scanner_(framing) {}

bool BodyReader::read(Pipe& pipe, Body& body) {
  if (body.ended || malformed_ || cut_off_) return false;
  Buffer& in = pipe.in;
  const std::size_t before = in.size();
  while (!in.empty() && !body.bytes.full() && scanner_.progress() == wire::Progress::kIncomplete) {
    if (const std::size_t count = std::min<std::uint64_t>(scanner_.content_ahead(), in.size())) {
      body.bytes.take_from(in, count);
      scanner_.skip(count);
      framing_text_.clear();
    } else {
      framing_text_ += in.view().front();
      in.drop(scanner_.scan(in.view().substr(0, 1)));
    }
  }
  malformed_ = scanner_.progress() == wire::Progress::kInvalid;
  if (scanner_.progress() == wire::Progress::kDone) {
    finish(body);
  } else if (in.empty() && pipe.ended()) {
    body.ended = until_close_ && pipe.end != Pipe::End::kBroken;
    cut_off_ = !body.ended;
  }
  return in.size() < before || body.ended || malformed_ || cut_off_;
}

void BodyReader::finish(Body& body) {
  // What is left: the end of the last content, the line of the empty chunk, and the trailers.
  if (const std::size_t line_end = framing_text_.find("\r\n", 1); line_end != std::string::npos) {
    auto parsed = http::parse_response("HTTP/1.1 204 " + framing_text_.substr(line_end), "HEAD");
    malformed_ = !parsed.done();
    body.trailers = std::move(parsed.value.fields);
  }
  body.ended = !malformed_;
}

bool BodyWriter::write(Body& body, Buffer& out) {
  if (done_ || out.full()) return false;
  const std::size_t size = body.bytes.size();
  if (chunked_ && size > 0) {
    char line[24];
    std::snprintf(line, sizeof line, "%zx\r\n", size);
    out.room(size + sizeof line);
    out.append(line);
  }
  out.take_from(body.bytes, size);
  if (chunked_ && size > 0) out.append("\r\n");
  done_ = body.ended;
  if (chunked_ && done_) out.append("0\r\n" + field_lines(body.trailers) + "\r\n");
  return size > 0 || done_;
}

std::string field_lines(const std::vector<http::Field>& fields) {
  std::string lines;
  for (const auto& [name, value] : fields) {
    lines.append(name).append(": ").append(value).append("\r\n");
  }
  return lines;
}

bool will_close(const http::Head& head) {
  return head.minor_version == 0 || head.lists("Connection", "close");
}

}  // namespace cordon::inspector
