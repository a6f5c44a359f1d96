#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

/// The packets between the supervisor and the gateway or the inspector. The supervisor trusts no
/// field: a host is text to parse again, and a reason is a policy::Reason's number to check.
namespace cordon::wire::control {

inline constexpr std::size_t kMaxDnsReply = std::size_t{16} << 10;
inline constexpr std::size_t kMaxPacket = kMaxDnsReply + 64;
inline constexpr std::size_t kMaxHost = 255;
inline constexpr std::size_t kMaxDetail = 512;
inline constexpr std::size_t kMaxRule = 8192;

/// What the client speaks, as far as the gateway knows.
enum class Protocol : std::uint8_t { kUnknown, kHttp, kOpaque };

/// Gateway: connect me.
struct Dial {
  std::uint32_t id = 0;
  std::string host;
  std::uint16_t port = 0;
  Protocol protocol = Protocol::kUnknown;
};

/// Gateway: I refused this myself. Port 0 is a DNS query.
struct Refused {
  std::string host;
  std::uint16_t port = 0;
  std::uint8_t reason = 0;
  std::string detail;  ///< At most a host name: never a path, a query or another header's value.
};

/// Gateway: a connection has ended, or I no longer want its answer. One for each Dial that isn't
/// answered with Rejected or NeedProtocol.
struct Closed {
  std::uint32_t id = 0;
  std::uint64_t bytes_out = 0;  ///< Those that were delivered.
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_lost = 0;
  bool cut = false;  ///< The gateway stopped sending, and not the origin.
};

/// Supervisor: the packet carries a connected stream socket, which behaves as the origin.
struct Connected {
  std::uint32_t id = 0;
  /// It leads to the inspector, which also takes the client's socket: one byte with that attached,
  /// and then what has been read from it.
  bool inspected = false;
};

/// Supervisor: no connection.
struct Rejected {
  std::uint32_t id = 0;
  std::uint8_t reason = 0;
};

/// Supervisor: the route is an HTTP proxy, which takes plain HTTP as requests and the rest as a
/// tunnel. Dial again with kHttp or kOpaque.
struct NeedProtocol {
  std::uint32_t id = 0;
};

/// Supervisor: the command has ended. Deliver what it sent, report what is left, and exit with 0.
/// To have it cut what is left and report at once, the supervisor half-closes the channel.
struct Finish {};

/// Gateway: what does the host's resolver say of this name? Each gets one Resolved.
struct Resolve {
  std::uint32_t id = 0;
  std::string host;
  std::uint16_t record_type = 0;
};

enum class Found : std::uint8_t {
  kNothing,
  kNoSuchName,
  kFailure,
  kRecords,
  kPublicAddresses,  ///< And no others. The gateway is never told which.
};

/// Supervisor: the answer.
struct Resolved {
  std::uint32_t id = 0;
  Found found = Found::kNothing;
  std::string reply;  ///< With kRecords: the name server's, which the supervisor hasn't read.
};

/// Gateway, under --ask: may I dial this? Each gets one Approved or Rejected.
struct Ask {
  std::uint32_t id = 0;
  std::string host;
  std::uint16_t port = 0;
};

/// Supervisor: a rule that you have been sent allows it now.
struct Approved {
  std::uint32_t id = 0;
};

/// Supervisor: one more rule, from the next Commit on.
struct AddRule {
  std::uint8_t kind = 0;  ///< A policy::RuleKind's number.
  std::string text;
};

/// Supervisor: the packet carries one more socket to serve.
struct AddSocket {
  bool shows_held_syns = false;  ///< Otherwise it is a transparent listener.
  std::uint16_t open_port = 0;   ///< If it takes every address on that port.
};

/// Supervisor: put the rules in force. The gateway sends it back once they are.
struct Commit {
  std::uint32_t change = 0;
  bool complete = true;  ///< No socket was lost on the way.
};

/// The inspector's own dials have lower ids.
inline constexpr std::uint32_t kFirstInspectId = 1U << 31;

/// Supervisor, to the inspector: the packet carries the origin's socket, and then the other end of
/// the one that the gateway gets. The inspector sends Closed, as if it had dialled.
struct Inspect {
  std::uint32_t id = 0;
  std::string host;
  std::uint16_t port = 0;
};

enum class Sight : std::uint8_t {
  kSecret,  ///< A request has left with the secret of this name.
  kRule,    ///< For `cordon learn`: a request needs this rule.
  kNote,    ///< A line for the user.
};

/// Inspector: I have seen this.
struct Seen {
  Sight sight = Sight::kSecret;
  std::string text;
};

using Message =
    std::variant<Dial, Refused, Closed, Connected, Rejected, NeedProtocol, Finish, Resolve,
                 Resolved, Ask, Approved, AddRule, AddSocket, Commit, Inspect, Seen>;

/// Text past its limit is cut.
std::string encode(const Message& message);
std::optional<Message> decode(std::string_view packet);

}  // namespace cordon::wire::control
