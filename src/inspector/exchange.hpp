#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cordon/policy/reason.hpp"
#include "cordon/wire/http.hpp"
#include "pipe.hpp"

namespace cordon::inspector {

namespace http = wire::http;

struct Body {
  bool is_spent() const { return ended && bytes.empty(); }

  Buffer bytes;
  std::vector<http::Field> trailers;
  bool ended = false;  ///< It is whole, and nothing will be added.
};

struct ResponseHead : http::Response {
  bool is_final() const { return status >= 200 || status == kSwitchingProtocols; }

  static constexpr int kSwitchingProtocols = 101;
  std::string phrase;
};

/// A response, after any number of interim heads.
struct Reply {
  std::deque<ResponseHead> heads;
  Body body;
  /// The rest will never come. One of HTTP/2's error codes.
  std::optional<std::uint32_t> reset;
};

inline constexpr std::uint32_t kInternalError = 2;
inline constexpr std::uint32_t kRefusedStream = 7;

/// One request and its response, in no version of HTTP. A client end fills the request and empties
/// `answer`; an origin end empties the request and fills `reply`; an Inspection stands between
/// them. A body's length is known if its head has a Content-Length.
struct Exchange {
  http::Request request;
  std::string authority;
  /// The protocol that the client asks for. After a 101, both bodies are that protocol's bytes.
  std::string upgrade;
  Body upload;
  Reply reply;
  Reply answer;

  bool cancelled = false;        ///< The client has given up.
  bool half_closed = false;      ///< The client will send nothing more on its connection.
  bool upload_unwanted = false;  ///< What the client still sends is dropped.
  bool reply_unwanted = false;   ///< The client has had a refusal in its place.
  bool upload_begun = false;     ///< An origin end has taken some of it.
  bool close_origin = false;     ///< No request may follow it on an HTTP/1 connection.
  bool may_retry = false;        ///< With reply.reset: the origin hasn't acted on it.
  bool malformed_reply = false;  ///< With reply.reset.
};

/// Speaks one version of HTTP on a Pipe. No I/O.
class End {
 public:
  virtual ~End() = default;
  /// Does what it can, and returns whether that was anything.
  virtual bool step() = 0;
  /// Whether the connection has no further use.
  bool is_done() const { return done_; }

 protected:
  bool done_ = false;
};

/// The command's peer.
class ClientEnd : public End {
 public:
  struct Listener {
    std::function<void(std::shared_ptr<Exchange>)> accept;
    /// The client has broken the protocol or a limit.
    std::function<void(policy::Reason, std::string)> refuse;
  };

  /// Whether a plain close would make part of a response look whole.
  virtual bool needs_reset() const { return false; }
};

/// The origin's peer.
class OriginEnd : public End {
 public:
  virtual bool can_take(const Exchange& exchange) const = 0;
  virtual void take(std::shared_ptr<Exchange> exchange) = 0;
};

std::unique_ptr<ClientEnd> http1_client_end(Pipe& pipe, ClientEnd::Listener listener);
std::unique_ptr<ClientEnd> http2_client_end(Pipe& pipe, ClientEnd::Listener listener);
std::unique_ptr<OriginEnd> http1_origin_end(Pipe& pipe);
std::unique_ptr<OriginEnd> http2_origin_end(Pipe& pipe, bool tls);

}  // namespace cordon::inspector
