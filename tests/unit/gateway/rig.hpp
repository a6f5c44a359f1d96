#pragma once

#include <gtest/gtest.h>

#include <future>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/gateway/gateway.hpp"
#include "cordon/wire/control.hpp"
#include "unit/wire/samples.hpp"

namespace cordon::gateway {

/// A blocking socket. A read that waits for a minute fails.
class Peer {
 public:
  explicit Peer(sys::Fd socket);

  int fd() const { return socket_.get(); }
  bool write(std::string_view bytes) const;
  /// Writes a byte at a time, waiting for each to leave.
  void drip(std::string_view bytes) const;
  /// Less than `count` if the stream ends first.
  std::string read(std::size_t count);
  std::string read_to_end() { return read(std::string::npos); }
  std::string read_head();
  bool was_reset() const { return was_reset_; }
  void half_close() const;
  void reset();

 private:
  sys::Fd socket_;
  bool was_reset_ = false;
};

/// A client and the origin that it was connected to.
struct Link {
  Peer client;
  Peer origin;
};

/// The real gateway on a thread and on loopback. The test plays supervisor, client and origin.
class Rig : public testing::Test {
 public:
  static void SetUpTestSuite();

 protected:
  ~Rig() override;

  void start(std::string_view allow, std::string_view deny = {});
  /// Says Finish.
  void finish();
  /// What serve() returned.
  bool ended() { return served_.get(); }
  void abandon() { channel_.reset(); }

  // As a client.
  std::string ask(const std::string& query);
  Peer dial_dns() const { return dial("127.0.0.1", dns_tcp_port_); }
  Peer dial_http_proxy() const { return dial("127.0.0.1", http_port_); }
  Peer dial_socks_proxy() const { return dial("127.0.0.1", socks_port_); }
  /// Looks up a.test, and connects to the answer.
  Peer dial_name();
  std::uint16_t name_port() const { return name_port_; }

  // As the supervisor.
  /// The next message, passing over Closed unless that is what is wanted.
  template <typename Message>
  Message expect() {
    return std::get<Message>(next(std::is_same_v<Message, wire::control::Closed>));
  }
  policy::Reason expect_refusal();
  void tell(const wire::control::Message& message, int socket = -1);
  /// Answers with a new connection, and returns its far end.
  Peer grant(const wire::control::Dial& dial);
  Link link();

  Limits limits_;

 private:
  static Peer dial(const std::string& address, std::uint16_t port);
  wire::control::Message next(bool closed_too);

  std::optional<policy::Judge> judge_;
  sys::Fd channel_;
  sys::Fd origin_listener_;
  std::uint16_t dns_udp_port_ = 0;
  std::uint16_t dns_tcp_port_ = 0;
  std::uint16_t http_port_ = 0;
  std::uint16_t socks_port_ = 0;
  std::uint16_t name_port_ = 0;
  std::future<bool> served_;
};

inline std::string get(const std::string& target, const std::string& host = "a.test",
                       const std::string& more = {}) {
  return "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n" + more + "\r\n";
}

inline const std::string kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// "403" for a response with that status.
inline std::string status_of(const std::string& response) {
  return response.size() < 12 ? "none" : response.substr(9, 3);
}

}  // namespace cordon::gateway
