#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/state/directory.hpp"
#include "cordon/sys/fd.hpp"

// A name is in use for as long as a process listens on NAME.sock in a runtime directory. So a
// supervisor that was killed leaves nothing that has to be put right.
namespace cordon::control {

/// What a sandbox's PID 1 is called.
inline constexpr std::string_view kInitName = "cordon-init";

/// Throws policy::Invalid unless `name` can be a sandbox's.
void check_name(std::string_view name);

/// A name for a run of `program`, with a random end.
std::string name_for(std::string_view program);

/// A sandbox's hold on its name.
class Listener {
 public:
  /// Clients can connect from here on, and wait for the server. Throws SetupError, as for a name
  /// in use. One from name_for() isn't looked for in the other runtime directories.
  Listener(std::string name, bool is_generated);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const std::string& name() const { return name_; }
  std::string path() const;
  int fd() const { return socket_.get(); }
  /// Keeps `log` for left_log(), until the name is used again.
  void leave_log(std::string_view log) const;

 private:
  void remove_socket() const;

  std::string name_;
  state::Directory directory_;
  sys::Fd socket_;
  ino_t inode_ = 0;
};

/// A connection to a sandbox's socket, whose other end has passed the check of a client.
struct Link {
  std::string name;
  std::string path;
  sys::Fd socket;
  pid_t pid = 0;  ///< The supervisor's.
  sys::Fd pidfd;
};

/// Nothing if no sandbox has that name. Throws SetupError or policy::Invalid.
std::optional<Link> connect_to(const std::string& name);

/// The names that have a socket, sorted. Removes the sockets that nobody listens on.
std::vector<std::string> list_names();

/// Whether this process is in a sandbox, and so can neither reach nor start one. It guards nothing.
bool seems_sandboxed();

/// The log of a sandbox that has ended by itself.
std::optional<std::string> left_log(const std::string& name);

}  // namespace cordon::control
