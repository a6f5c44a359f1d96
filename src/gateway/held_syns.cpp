#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "cordon/io/endpoint.hpp"
#include "cordon/wire/tcp.hpp"
#include "services.hpp"

namespace cordon::gateway {
namespace {

namespace control = wire::control;
using policy::Address;

void send_segment(int socket, const Address& from, const Address& to, std::string segment) {
  const io::Endpoint receiver(to, 0);
  const bool v4 = to.is_v4();
  const std::size_t size = v4 ? sizeof(in_pktinfo) : sizeof(in6_pktinfo);
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> beside{};
  iovec data{segment.data(), segment.size()};
  const msghdr message{.msg_name = const_cast<sockaddr*>(receiver.data()),
                       .msg_namelen = receiver.size(),
                       .msg_iov = &data,
                       .msg_iovlen = 1,
                       .msg_control = beside.data(),
                       .msg_controllen = CMSG_SPACE(size)};
  auto* sender = reinterpret_cast<cmsghdr*>(beside.data());
  sender->cmsg_len = CMSG_LEN(size);
  sender->cmsg_level = v4 ? SOL_IP : SOL_IPV6;
  sender->cmsg_type = v4 ? IP_PKTINFO : IPV6_PKTINFO;
  std::memcpy(CMSG_DATA(sender) + (v4 ? offsetof(in_pktinfo, ipi_spec_dst) : 0),
              from.bytes().data(), from.bytes().size());
  ::sendmsg(socket, &message, MSG_DONTWAIT);
}

}  // namespace

bool HeldSyns::take(int socket) {
  std::optional<RawPacket> syn = RawPacket::receive(socket);
  if (!syn) return false;
  // A client sends its SYN again until it has an answer, so one that is dropped here isn't lost.
  std::optional<std::string> header = wire::tcp::header_of(syn->segment);
  if (header && unsettled_.size() < context_.limits.held_syns &&
      unsettled_.emplace(syn->source, syn->destination).second) {
    syn->segment = std::move(*header);
    context_.tasks.spawn(settle(socket, std::move(*syn)));
  }
  return true;
}

io::Task<> HeldSyns::settle(int socket, RawPacket syn) {
  const Address client = std::get<Address>(syn.source.host);
  const Address server = std::get<Address>(syn.destination.host);
  const policy::Destination wanted = context_.named(as_localhost(context_.judge, syn.destination));
  EarlyDial early;
  if (context_.judge.asks(wanted)) early.answer.refusal = co_await context_.control.ask(wanted);
  const policy::Decision decision = context_.judge.decide(wanted);
  // A live deny leaves a loopback port's listener in place. Whatever else the rules refuse is
  // reported once it has been accepted, like any other connection.
  if (decision.reason == policy::Reason::kDeniedByRule && !early.answer.refusal) {
    early.answer.refusal = Refusal::of(wanted, decision.reason);
  }
  if (decision.allowed() && !early.answer.refusal) {
    const control::Protocol protocol = expected_protocol(decision);
    early.answer = co_await context_.control.dial(wanted, protocol, nullptr);
  }
  if (early.answer.refusal) {
    context_.control.report(*early.answer.refusal);
    send_segment(socket, server, client,
                 wire::tcp::reset_for(syn.segment, client.bytes(), server.bytes()));
  } else {
    send_segment(socket, client, server,
                 wire::tcp::marked_to_pass(syn.segment, client.bytes(), server.bytes()));
  }
  if (early.answer.socket) {
    const auto offer = context_.early_dials.emplace(wanted, &early);
    co_await early.taken.wait(io::after(context_.limits.closing));
    if (early.answer.socket) {  // The client has given up.
      context_.early_dials.erase(offer);
      context_.control.send(control::Closed{early.answer.id});
    }
  }
  unsettled_.erase({syn.source, syn.destination});
}

}  // namespace cordon::gateway
