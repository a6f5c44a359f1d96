#include "name_service.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "cordon/wire/bytes.hpp"

namespace cordon::gateway {
namespace {

namespace dns = wire::dns;
using io::Task;
using policy::HostName;
using policy::Reason;
using wire::control::Found;
using wire::control::Resolved;

/// Over TCP, each message follows its length.
wire::Parsed<std::string> parse_framed(std::string_view bytes) {
  wire::Reader reader(bytes);
  const auto length = reader.number<std::uint16_t>();
  if (length > dns::kMaxQuery) return {wire::Progress::kInvalid};
  const std::string_view message = reader.take(length);
  if (!reader.ok()) return {};
  return {wire::Progress::kDone, std::string(message), sizeof length + length};
}

}  // namespace

NameService::NameService(Context& context, bool has_public_range)
    : context_(context),
      has_public_range_(has_public_range),
      ttl_seconds_(duration_cast<std::chrono::seconds>(context.limits.name_ttl).count()) {
  read_rules();
}

void NameService::read_rules() {
  private_names_.clear();
  for (const policy::Rule& rule : context_.judge.policy().rules) {
    if (!rule.grants() || rule.kind == policy::RuleKind::kAllow) continue;
    if (rule.kind == policy::RuleKind::kAllowPrivate && rule.blocks().empty()) {
      private_names_.push_back(&rule);
    } else {
      others_may_be_private_ = true;
    }
  }
}

Task<std::string> NameService::answer(std::string packet) {
  const std::optional<dns::Query> query = dns::parse_query(packet);
  if (!query) co_return dns::format_error(packet);
  const dns::Type type = query->type;
  const std::optional<HostName> whole = HostName::parse(query->name);
  const bool allows_whole = whole && context_.judge.decide_name(*whole).allowed();
  const std::string asked(type == dns::Type::kOther ? dns::without_service(query->name)
                                                    : query->name);

  const std::optional<HostName> name = HostName::parse(asked);
  const Reason reason = name ? context_.judge.decide_name(*name).reason : Reason::kInvalidHost;
  const bool is_reverse = type == dns::Type::kPtr && (!name || name->text().ends_with(".arpa"));
  if (is_reverse || asked.empty()) co_return dns::empty_reply(*query, dns::Code::kNoSuchName);
  // The question waits for the connection, which has a port and a more patient client.
  const bool is_asked_later =
      name && !dns::is_relayed(query->record_type) && context_.judge.asks({*name, 0});
  if (policy::verdict_of(reason) != policy::Verdict::kAllowed && !is_asked_later &&
      (!allows_whole || reason == Reason::kDeniedByRule)) {
    report(name ? name->text() : asked, reason, type == dns::Type::kA);
    if (name && type == dns::Type::kA && ++refusals_ <= context_.limits.held_refusals) {
      co_await ask_supervisor(*name, *query);  // It takes packets in order, so this only waits.
    }
    co_return dns::empty_reply(*query, dns::Code::kNoSuchName);
  }
  if (type == dns::Type::kA) co_return co_await address_of(*name, *query);
  if (whole && dns::is_relayed(query->record_type)) co_return co_await records_of(*whole, *query);
  co_return dns::empty_reply(*query, dns::Code::kNoError);
}

Task<Resolved> NameService::ask_supervisor(const HostName& name, const dns::Query& query) {
  Resolved resolved{.found = Found::kFailure};
  const Limits& limits = context_.limits;
  if (open_queries_ >= limits.open_queries) co_return resolved;
  const io::Deadline deadline =
      io::after(query.type == dns::Type::kA ? limits.address_query : limits.message);
  ++open_queries_;
  Task<Resolved> asking = context_.control.resolve(name.text(), query.record_type, deadline);
  resolved = co_await std::move(asking);
  --open_queries_;
  co_return resolved;
}

bool NameService::is_meant_to_be_private(const HostName& name) const {
  return name.is_loopback() || name.text().find('.') == std::string::npos ||
         std::ranges::any_of(private_names_, [&](const policy::Rule* rule) {
           return rule->matches({name, rule->ports.front().first});
         });
}

// An address looks public only if a connection to it can't end at a private one. Mostly the rules
// alone say so, and nothing is looked up.
Task<std::string> NameService::address_of(const HostName& name, const dns::Query& query) {
  bool is_public = has_public_range_ && !is_meant_to_be_private(name);
  if (is_public && others_may_be_private_) {
    const Resolved resolved = co_await ask_supervisor(name, query);
    is_public = resolved.found == Found::kPublicAddresses;
  }
  AddressBook& book = is_public ? context_.public_names : context_.names;
  if (const auto address = book.address_for(name, io::Clock::now())) {
    co_return dns::address_reply(query, address->bytes(), ttl_seconds_);
  }
  report(name.text(), Reason::kOverloaded, true);
  co_return dns::empty_reply(query, dns::Code::kServerFailure);
}

Task<std::string> NameService::records_of(const HostName& name, const dns::Query& query) {
  const Resolved resolved = co_await ask_supervisor(name, query);
  if (resolved.found == Found::kRecords) {
    co_return dns::relayed_reply(query, resolved.reply, ttl_seconds_);
  }
  const dns::Code code = resolved.found == Found::kFailure      ? dns::Code::kServerFailure
                         : resolved.found == Found::kNoSuchName ? dns::Code::kNoSuchName
                                                                : dns::Code::kNoError;
  co_return dns::empty_reply(query, code);
}

// One look-up by a program is several queries, and counts once.
void NameService::report(const std::string& name, Reason reason, bool is_for_ipv4) {
  if (!is_for_ipv4 && name == last_reported_) return;
  last_reported_ = name;
  context_.control.report({.host = name, .reason = reason});
}

bool NameService::answer_datagram(int socket) {
  std::array<char, dns::kMaxQuery + 1> packet{};
  sockaddr_in client{};
  socklen_t length = sizeof client;
  const long size = ::recvfrom(socket, packet.data(), packet.size(), MSG_DONTWAIT,
                               reinterpret_cast<sockaddr*>(&client), &length);
  if (size < 0) return false;
  context_.tasks.spawn(reply_to(socket, client, std::string(packet.data(), size)));
  return true;
}

Task<> NameService::reply_to(int socket, sockaddr_in client, std::string packet) {
  Task<std::string> answering = answer(std::move(packet));
  std::string reply = co_await std::move(answering);
  reply = dns::within_datagram(std::move(reply));
  if (reply.empty()) co_return;
  ::sendto(socket, reply.data(), reply.size(), MSG_DONTWAIT, reinterpret_cast<sockaddr*>(&client),
           sizeof client);
}

io::Task<> NameService::serve_stream(sys::Fd client) {
  io::Stream stream(context_.io, std::move(client));
  while (true) {
    co_await context_.control.await_room();
    const io::Deadline deadline = io::after(context_.limits.message);
    const io::Received<std::string> query =
        co_await stream.read(parse_framed, context_.limits.message, deadline);
    if (query.flow != io::Flow::kOk) co_return;
    stream.take(query.size);
    Task<std::string> answering = answer(query.value);
    const std::string reply = co_await std::move(answering);
    if (reply.empty()) co_return;
    std::string framed;
    wire::append(framed, static_cast<std::uint16_t>(reply.size()));
    io::Task<bool> writing = stream.write(framed + reply, io::after(context_.limits.message));
    if (!co_await std::move(writing)) co_return;
  }
}

}  // namespace cordon::gateway
