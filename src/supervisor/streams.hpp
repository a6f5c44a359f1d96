#pragma once

#include <sys/stat.h>

#include <optional>
#include <vector>

#include "cordon/init/init.hpp"
#include "cordon/sys/fd.hpp"
#include "pump.hpp"

namespace cordon::supervisor {

/// /dev/stdout opens a pipe anew, which its mode allows only to the uid that made it.
void open_to_other_users(int fd);

/// Decides how each of the caller's descriptors reaches the command. Most go as they are. One that
/// would give more than a stream of bytes is replaced by a stand-in, and relayed.
class Streams {
 public:
  /// Throws SetupError for a descriptor that can't be made safe. `stand_ins` are cordon's own
  /// descriptors, which the command gets instead of the caller's of those numbers.
  Streams(const policy::Policy& policy, const confine::Identity& identity,
          std::vector<init::PassedFd> stand_ins);

  const std::vector<init::PassedFd>& passed() const { return passed_; }

  /// After the forks: starts relaying. Each relay of output holds a copy of `done` while it runs.
  std::vector<OutputPump> start(int done);

 private:
  struct Relay {
    struct stat file;
    int number;
    bool input;
    bool output;
    sys::Fd inner;
    sys::Fd ours;
  };

  int source_for(int number);
  int socket_source(int number, const struct stat& file);
  int relay(int number, const struct stat& file, bool input, bool output);

  const policy::Policy& policy_;
  const confine::Identity& identity_;
  std::vector<init::PassedFd> passed_;
  std::vector<Relay> relays_;
  std::vector<FileInputPump> file_inputs_;
  std::optional<dev_t> terminal_;
};

}  // namespace cordon::supervisor
