#pragma once

#include <sys/socket.h>

#include <functional>
#include <string>

#include "cordon/sys/fd.hpp"
#include "lab/process.hpp"

namespace cordon::lab {

struct Endpoint {
  Endpoint() = default;
  Endpoint(const std::string& address, int port);
  static Endpoint local(int socket);
  static Endpoint peer(int socket);

  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
  /// An IPv4 peer of an IPv6 socket is written as IPv4.
  std::string address() const;
  int port() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

Args far_addresses();

/// The two namespaces and their link. The calling thread is on the host's side while this lives.
class Network {
 public:
  Network();
  ~Network();

  void on(Side side, const std::function<void()>& body) const;
  /// A bound, non-blocking socket; a stream socket listens. "::" takes IPv4 too.
  sys::Fd bind(Side side, int type, const std::string& address, int port) const;
  void cut_direct_route() const;

 private:
  void configure(Side side, const std::string& commands) const;

  sys::Fd outer_;
  sys::Fd far_;
  sys::Fd host_;
};

}  // namespace cordon::lab
