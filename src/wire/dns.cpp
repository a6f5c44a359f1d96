#include "cordon/wire/dns.hpp"

#include <arpa/nameser.h>
#include <resolv.h>

#include <array>

#include "cordon/wire/bytes.hpp"

namespace cordon::wire::dns {
namespace {

constexpr std::uint16_t kIsReply = 0x8000;
constexpr std::uint16_t kOpcode = 0x7800;
constexpr std::uint16_t kRecursionDesired = 0x0100;
constexpr std::uint16_t kRecursionAvailable = 0x0080;
constexpr std::uint16_t kNameOfQuestion = 0xc000 | NS_HFIXEDSZ;

Type type_of(std::uint16_t type, std::uint16_t record_class) {
  if (record_class != ns_c_in) return Type::kOther;
  if (type == ns_t_a) return Type::kA;
  if (type == ns_t_aaaa) return Type::kAaaa;
  return type == ns_t_ptr ? Type::kPtr : Type::kOther;
}

std::string header(std::uint16_t id, unsigned flags, std::uint16_t questions,
                   std::uint16_t answers) {
  std::string packet;
  append(packet, id);
  append<std::uint16_t>(packet, flags | kIsReply | kRecursionAvailable);
  append(packet, questions);
  append(packet, answers);
  append<std::uint32_t>(packet, 0);
  return packet;
}

std::string reply(const Query& query, Code code, std::uint16_t answers) {
  const unsigned flags =
      (query.recursion_desired ? kRecursionDesired : 0U) | static_cast<unsigned>(code);
  return header(query.id, flags, 1, answers) + query.question;
}

}  // namespace

std::optional<Query> parse_query(std::string_view packet) {
  Reader reader(packet);
  Query query{.id = reader.number<std::uint16_t>()};
  const auto flags = reader.number<std::uint16_t>();
  const auto questions = reader.number<std::uint16_t>();
  reader.take(6);
  if (!reader.ok() || packet.size() > kMaxQuery) return std::nullopt;
  if ((flags & (kIsReply | kOpcode)) != 0 || questions != 1) return std::nullopt;
  query.recursion_desired = (flags & kRecursionDesired) != 0;

  // The first name has nothing to point back to, so the question must stand on its own.
  const std::string_view body = reader.rest();
  for (std::string_view label; !(label = reader.counted(1)).empty();) {
    if (label.size() > NS_MAXLABEL) return std::nullopt;
  }
  const auto type = reader.number<std::uint16_t>();
  query.type = type_of(type, reader.number<std::uint16_t>());
  if (!reader.ok()) return std::nullopt;
  query.question = body.substr(0, body.size() - reader.rest().size());

  const auto* start = reinterpret_cast<const unsigned char*>(body.data());
  std::array<char, NS_MAXDNAME> name{};
  if (::dn_expand(start, start + body.size(), start, name.data(), name.size()) < 0) {
    return std::nullopt;
  }
  query.name = name.data();
  return query;
}

std::string empty_reply(const Query& query, Code code) { return reply(query, code, 0); }

std::string address_reply(const Query& query, std::span<const std::uint8_t> address,
                          std::uint32_t ttl_seconds) {
  std::string packet = reply(query, Code::kNoError, 1);
  append(packet, kNameOfQuestion);
  append<std::uint16_t>(packet, address.size() == NS_INADDRSZ ? ns_t_a : ns_t_aaaa);
  append<std::uint16_t>(packet, ns_c_in);
  append(packet, ttl_seconds);
  append(packet, static_cast<std::uint16_t>(address.size()));
  packet.append(address.begin(), address.end());
  return packet;
}

std::string format_error(std::string_view packet) {
  Reader reader(packet);
  const auto id = reader.number<std::uint16_t>();
  const auto flags = reader.number<std::uint16_t>();
  if (packet.size() < NS_HFIXEDSZ || (flags & kIsReply) != 0) return {};
  const unsigned opcode = flags & kOpcode;
  return header(id, opcode | (opcode == 0 ? ns_r_formerr : ns_r_notimpl), 0, 0);
}

}  // namespace cordon::wire::dns
