#pragma once

#include <netinet/in.h>

#include <string>
#include <vector>

#include "context.hpp"
#include "cordon/wire/dns.hpp"

namespace cordon::gateway {

/// Answers from the policy, and from what the supervisor finds out about allowed names. No packet
/// of the command's is passed on.
class NameService {
 public:
  NameService(Context& context, bool has_public_range);

  /// Call it whenever the Judge has been replaced.
  void read_rules();
  /// Takes up one waiting datagram. False if there is none.
  bool answer_datagram(int socket);
  io::Task<> serve_stream(sys::Fd client);

 private:
  io::Task<> reply_to(int socket, sockaddr_in client, std::string packet);
  io::Task<std::string> answer(std::string packet);
  io::Task<std::string> address_of(const policy::HostName& name, const wire::dns::Query& query);
  io::Task<std::string> records_of(const policy::HostName& name, const wire::dns::Query& query);
  io::Task<wire::control::Resolved> ask_supervisor(const policy::HostName& name,
                                                   const wire::dns::Query& query);
  bool is_meant_to_be_private(const policy::HostName& name) const;
  void report(const std::string& name, policy::Reason reason, bool is_for_ipv4);

  Context& context_;
  bool has_public_range_;
  std::uint32_t ttl_seconds_;
  std::vector<const policy::Rule*> private_names_;
  bool others_may_be_private_ = false;  ///< A rule lets further names land on private addresses.
  std::string last_reported_;
  std::size_t open_queries_ = 0;
  std::size_t refusals_ = 0;
};

}  // namespace cordon::gateway
