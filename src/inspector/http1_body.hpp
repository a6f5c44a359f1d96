#pragma once

#include <string>

#include "exchange.hpp"

namespace cordon::inspector {

/// Takes one HTTP/1 body off a connection.
class BodyReader {
 public:
  explicit BodyReader(http::Framing framing);

  /// Moves content and trailers to `body` while that has room. Returns whether anything changed.
  bool read(Pipe& pipe, Body& body);
  bool is_malformed() const { return malformed_; }
  /// Whether the connection has ended first.
  bool is_cut_off() const { return cut_off_; }

 private:
  void finish(Body& body);

  bool until_close_;
  http::BodyScanner scanner_;
  std::string framing_text_;  ///< Since the last content.
  bool malformed_ = false;
  bool cut_off_ = false;
};

/// Puts one HTTP/1 body on a connection.
class BodyWriter {
 public:
  explicit BodyWriter(bool chunked) : chunked_(chunked) {}

  /// Returns whether anything changed.
  bool write(Body& body, Buffer& out);
  bool is_done() const { return done_; }

 private:
  bool chunked_;
  bool done_ = false;
};

/// One line for each field.
std::string field_lines(const std::vector<http::Field>& fields);

/// Whether the sender of this head closes the connection after the exchange.
bool will_close(const http::Head& head);

}  // namespace cordon::inspector
