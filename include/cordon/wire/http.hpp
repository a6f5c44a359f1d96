#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/wire/parsed.hpp"

/// HTTP/1 messages. Whatever two servers could frame differently is invalid.
namespace cordon::wire::http {

inline constexpr std::size_t kMaxHead = std::size_t{64} << 10;
inline constexpr std::size_t kMaxFields = 256;
/// For a chunk's size line, and for all trailers together.
inline constexpr std::size_t kMaxChunkText = std::size_t{8} << 10;

struct Field {
  std::string name;
  std::string value;
};

/// Where a body ends.
struct Framing {
  enum class Kind { kLength, kChunked, kUntilClose };

  bool has_body() const { return kind != Kind::kLength || length > 0; }

  Kind kind = Kind::kLength;
  std::uint64_t length = 0;
};

/// Names of fields are compared without regard to case.
struct Head {
  std::optional<std::string_view> find(std::string_view name) const;
  /// Whether a field of that name lists `token` among its comma-separated values.
  bool lists(std::string_view name, std::string_view token) const;
  void remove(std::string_view name);
  /// Replaces every field of that name. The value must hold no line end.
  void set(std::string_view name, std::string_view value);

  int minor_version = 1;
  std::vector<Field> fields;
  Framing framing;
};

struct Request : Head {
  /// The head as it is sent, with its empty line.
  std::string text() const;

  std::string method;
  std::string target;
};

struct Response : Head {
  int status = 0;
};

/// Empty lines before the request count toward its size. It has at most one Host.
Parsed<Request> parse_request(std::string_view bytes);
/// `method` is that of the request that it answers, which decides whether a body follows.
Parsed<Response> parse_response(std::string_view bytes, std::string_view method);

/// A target of the form "http://AUTHORITY/PATH".
struct AbsoluteTarget {
  /// Nothing for any other form or scheme, or if the authority holds a user name.
  static std::optional<AbsoluteTarget> parse(std::string_view target);

  std::string authority;
  std::string path;  ///< With the query; starts with a slash.
};

/// A whole plain-text response that closes the connection.
std::string closing_response(int status, std::string_view text);

/// Finds the end of a body as it streams past, and keeps none of it.
class BodyScanner {
 public:
  explicit BodyScanner(Framing framing);

  Progress progress() const;
  /// How many of `bytes` belong to the body. Stops short at its end, or before an invalid byte.
  std::size_t scan(std::string_view bytes);
  /// How many of the next bytes are content, which skip() may pass unseen.
  std::uint64_t content_ahead() const { return state_ == State::kContent ? remaining_ : 0; }
  void skip(std::uint64_t count);

 private:
  enum class State {
    kSizeStart,
    kSize,
    kExtension,
    kSizeLf,
    kContent,
    kContentCr,
    kContentLf,
    kTrailerStart,
    kTrailerName,
    kTrailerValue,
    kTrailerLf,
    kLastLf,
    kDone,
    kInvalid,
  };

  State after(char byte);
  State after_size_byte(char byte);

  bool chunked_;
  State state_;
  std::uint64_t remaining_;
  std::size_t text_size_ = 0;
};

}  // namespace cordon::wire::http
