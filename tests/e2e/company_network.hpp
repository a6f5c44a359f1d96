#pragma once

#include "lab/lab.hpp"

namespace cordon::lab {

/// Real proxies on the far side, at kPrivateOther.
class CompanyNetwork : public Lab {
 protected:
  explicit CompanyNetwork(Caller caller = Caller::kUser) : Lab(caller) {}

  static constexpr int kSquidPort = 3128;
  static inline const std::string kSquid = kPrivateOther + ":3128";

  /// Squid with the port rules that it ships with, then `more_rules`.
  void start_squid(const std::string& more_rules = "") {
    const std::string config = write_file(scratch() + "/squid.conf", R"(
        acl SSL_ports port 443
        acl Safe_ports port 80 21 443 70 210 1025-65535 280 488 591 777
        http_access deny !Safe_ports
        http_access deny CONNECT !SSL_ports
        )" + more_rules + R"(
        http_access allow all
        http_port 3128
        visible_hostname squid.lab
        pid_filename none
        pinger_enable off
        cache_mem 0
        cache_log /dev/null
        netdb_filename none
        logformat brief %rm %ru %>Hs
        access_log stdio:/tmp/squid.log brief
)");
    start_far({"/usr/sbin/squid", "-N", "-f", config}, kSquidPort);
  }

  /// Rules for start_squid under which only me:s3cr@t gets through.
  std::string squid_login() {
    const std::string users = scratch() + "/users";
    write_file(users, "me:" + must("openssl passwd -apr1 s3cr@t"));
    return "auth_param basic program /usr/lib/squid/basic_ncsa_auth " + users +
           "\nacl known proxy_auth REQUIRED\nhttp_access deny !known\n";
  }

  /// Lines of "METHOD URL STATUS". Squid writes one when the request has ended.
  std::string squid_log() const { return read_file("/tmp/squid.log"); }
  bool squid_logs(const std::string& text) const {
    return wait_until([&] { return contains(squid_log(), text); });
  }

  void start_far(const Args& command, int port) {
    servers_.push_back(spawn(command, {.as = Caller::kUser, .side = Side::kFar}));
    if (!wait_for_listener(port, Side::kFar)) throw std::runtime_error(servers_.back().err());
  }

  /// A proxy that answers every CONNECT itself, with "NAME: REQUEST-LINE". Returns "ADDRESS:PORT".
  std::string start_talking_proxy(const std::string& name) {
    const int port = serve_far(0, [name](Connection& client) {
      const std::string head = client.read_through("\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n" + name + ": " + head.substr(0, head.find(" HTTP/")) +
                   "\n");
    });
    return kPrivateOther + ":" + std::to_string(port);
  }

 private:
  std::vector<Process> servers_;
};

/// A command that prints what HOST:PORT sends, and sends nothing.
inline std::string listen_to(const std::string& destination) {
  return "socat -u TCP:" + destination + " -; ";
}

}  // namespace cordon::lab
