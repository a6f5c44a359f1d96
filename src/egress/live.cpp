#include "cordon/egress/live.hpp"

#include "transfer.hpp"

namespace cordon::egress {

namespace control = wire::control;

void Live::send_change(std::span<const policy::Rule> added, std::vector<GatewaySocket> sockets) {
  ++last_change_;
  if (!to_gateway_) return;
  for (const policy::Rule& rule : added) {
    to_gateway_(control::AddRule{static_cast<std::uint8_t>(rule.kind), rule.text()}, {});
  }
  for (GatewaySocket& one : sockets) to_gateway_(one.purpose, std::move(one.socket));
  to_gateway_(control::Commit{last_change_}, {});
}

io::Task<bool> Live::await_change(io::Deadline deadline) {
  bool in_time = true;
  while (in_time && confirmed_.change != last_change_) {
    in_time = co_await confirmation_.wait(deadline);
  }
  co_return confirmed_.change == last_change_&& confirmed_.complete;
}

std::size_t Live::end_denied(const policy::Rule& deny) {
  if (open_.empty()) return 0;
  const policy::Judge judge(policy::NetworkPolicy{.rules = {deny}});
  return std::erase_if(open_, [&](Transfer* transfer) {
    const bool denied = is_denied(judge, transfer->attempt);
    if (denied) transfer->origin->reset();
    return denied;
  });
}

std::vector<OpenConnection> Live::connections() const {
  std::vector<OpenConnection> connections;
  connections.reserve(open_.size());
  for (const Transfer* transfer : open_) {
    const KeptSocket::Bytes bytes = transfer->origin->bytes();
    connections.push_back({transfer->attempt, bytes.out, bytes.in});
  }
  return connections;
}

}  // namespace cordon::egress
