#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lab/process.hpp"

struct ssl_st;

namespace cordon::lab {

// The far side's addresses. The guard classes the first three as public; the lab has no link to the
// networks that really hold them.
inline const std::string kPublic = "11.0.0.10";
inline const std::string kPublicOther = "11.0.0.11";
inline const std::string kPublic6 = "2a00:1ab::10";
inline const std::string kPrivate = "10.9.0.10";
inline const std::string kPrivateOther = "10.9.0.11";
inline const std::string kPrivate6 = "fd00:1ab::10";
inline const std::string kNameServer = "10.9.0.53";
// Public addresses that swallow every packet.
inline const std::string kSilent = "11.0.1.1";
inline const std::string kSilent6 = "2a00:1ab:1::1";
// The host's own addresses, on its link `eth0`.
inline const std::string kHostPublic = "11.0.0.1";
inline const std::string kHostPrivate = "10.9.0.1";
inline const std::string kHostPublic6 = "2a00:1ab::1";
inline const std::string kHostPrivate6 = "fd00:1ab::1";

// What listens on every far address: HTTP on 80 and 8080, HTTPS on 443 and 8443, and these.
/// Echoes, over TCP and UDP.
inline constexpr int kEchoPort = 7000;
/// Speaks first, with "hello\n", then echoes.
inline constexpr int kGreetingPort = 7001;
/// Reads until the client half-closes, then answers "received N\n".
inline constexpr int kCountPort = 7002;
// Nothing listens on port 7009.

/// The lab's authority, which signs whatever name a client asks for, and the far addresses. This is
/// the system's bundle, so curl, git and Python trust it; Node needs NODE_EXTRA_CA_CERTS.
inline const std::string kCaFile = "/etc/ssl/certs/ca-certificates.crt";

/// One end of a TCP connection, blocking. A read gives up after kPatience.
class Connection {
 public:
  /// Takes ownership of `fd`; -1 makes a connection that is false.
  explicit Connection(int fd = -1);
  Connection(Connection&& other) noexcept;
  ~Connection();

  explicit operator bool() const { return fd_ >= 0; }
  int fd() const { return fd_; }
  std::string local_address() const;
  std::string peer_address() const;
  int local_port() const;

  /// What has arrived, at least one byte; empty at the end of the stream.
  std::string read_some();
  /// Each returns less than was asked for if the stream ends first.
  std::string read(std::size_t size);
  std::string read_through(std::string_view delimiter);
  std::string read_to_end();
  bool write(std::string_view bytes);
  void close_write();

  /// Shakes hands as a TLS server with the lab's certificate; later reads and writes are in clear.
  bool accept_tls();
  /// The name in the client's hello, even if the handshake failed.
  const std::string& server_name() const { return server_name_; }

 private:
  bool fill();

  int fd_;
  ssl_st* tls_ = nullptr;
  std::string server_name_;
  std::string buffer_;
};

/// Serves one connection, on a thread of its own. It may outlive the test's body, so capture by
/// value (a shared_ptr for results). Its socket is shut down when the test ends.
using Handler = std::function<void(Connection&)>;

struct Request {
  std::string method;
  /// Path and query, as sent.
  std::string target;
  /// The Host header, as sent.
  std::string host;
  /// Names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
  /// Where it arrived.
  std::string address;
  int port = 0;
  bool tls = false;
};

struct Response {
  int status = 200;
  std::string body;
  std::map<std::string, std::string> headers;
};

/// The HTTP servers keep connections alive, and read chunked and counted bodies. Unless a route
/// says otherwise they answer:
///
///     /bytes/N         N bytes, byte i being i % 251
///     /upload          "received N\n"
///     /echo            the request's body
///     /redirect?URL    302 to URL
///     /upgrade         101, with "upgraded\n" in the same packet, then an echo of raw bytes
///     anything else    "hello from HOST\n", HOST being the Host header without its port
using Route = std::function<Response(const Request&)>;

/// A TCP connection that was accepted, or a datagram that came to the UDP echo.
struct Arrival {
  std::string address;
  int port = 0;
  std::string peer;
  bool udp = false;
};

/// Until a test says otherwise the name server knows, with a TTL of 0:
///
///     private.test, *.private.test    kPrivate
///     other.test                      kPublicOther
///     v6.test                         kPublic6
///     dual.test                       kPublic and kPublic6
///     missing.test, *.missing.test    NXDOMAIN, as is everything outside .test
///     any other name under .test      kPublic
struct Answer {
  /// IPv4 and IPv6 together; a query gets those of its type.
  std::vector<std::string> addresses;
  Duration delay{};
  /// kNxDomain, kServFail or kNoReply.
  int code = 0;
};

inline constexpr int kServFail = 2;
inline constexpr int kNxDomain = 3;
inline constexpr int kNoReply = -1;

struct Query {
  /// In lower case, without a final dot.
  std::string name;
  /// 1 for A, 28 for AAAA.
  int type = 0;
  Side from = Side::kHost;
};

}  // namespace cordon::lab
