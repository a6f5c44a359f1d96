#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/sys/fd.hpp"

namespace asio {
class io_context;
}

namespace cordon::egress {

class Live;

/// One connection, look-up or packet, and what became of it.
struct Attempt {
  policy::Destination destination;  ///< Port 0: a name that was only looked up.
  policy::Reason reason = policy::Reason::kNotListed;
  std::string detail;      ///< Goes into the message. Never a path, a header or credentials.
  std::string address;     ///< The address that was dialled or refused, if there was one.
  bool delegated = false;  ///< The upstream proxy resolved the name.
  bool inspected = false;
};

/// What the inspector has seen.
struct Sightings {
  std::map<std::string, std::uint64_t> secret_uses;  ///< Requests, by the secret's name.
  std::set<std::string> learned_rules;
};

/// What the network side tells the rest of the supervisor, on the event loop's thread.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void attempted(const Attempt& attempt) = 0;
  /// An allowed connection has ended.
  virtual void transferred(const Attempt& attempt, std::uint64_t bytes_out,
                           std::uint64_t bytes_in) = 0;
  /// A line for stderr, such as a PAC file that can't be fetched.
  virtual void note(const std::string& text) = 0;
  /// Says which of the bytes that cordon took from the command didn't arrive.
  virtual void lost(const std::string& text) = 0;
  /// `who` has died or broken the protocol: the gateway, the inspector, or one of the upstream
  /// proxy's helpers. The run ends.
  virtual void process_gone(const std::string& who) = 0;
};

/// The supervisor's side of the network: the ways out, and the ways in.
class Egress {
 public:
  /// Checks the upstream setting and binds the published ports. Starts no thread, since the sandbox
  /// is forked after it. `files` opens those that the upstream setting needs. Throws
  /// sys::SetupError or policy::Invalid.
  Egress(const policy::Judge& judge, hostfs::HostFiles& files);
  ~Egress();

  /// CORDON_URL_<PORT> for each published port.
  std::map<std::string, std::string> environment() const;
  /// Lines to say at the start, such as the port that 0 stood for.
  std::vector<std::string> announcements() const;

  /// Before start(): the inspector's channel, for the connections that the policy has inspected.
  /// `refresh`, if set, is called before each and once a second, and returns lines for the user.
  void inspect_through(sys::Fd channel, std::function<std::vector<std::string>()> refresh);
  const Sightings& sightings() const;

  /// Serves on `io` until stop(). `gateway` is empty where there is no gateway. `inside_socket`
  /// gives a new TCP socket of the sandbox's network in that address family, or an empty Fd.
  void start(asio::io_context& io, sys::Fd gateway, std::function<sys::Fd(int)> inside_socket,
             Observer& observer);
  /// From start() to stop().
  Live& live();
  /// The command has ended: sends Finish, and calls `done` once the gateway has gone and what the
  /// command sent has been delivered, or its peers have stopped taking it.
  void finish(std::function<void()> done);
  /// Reports what is still undelivered as lost. Lets go of `io`, without waiting for a look-up that
  /// is under way.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cordon::egress
