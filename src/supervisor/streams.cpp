#include "streams.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "cordon/sys/error.hpp"

namespace cordon::supervisor {
namespace {

std::string step_for(int number) { return "pass descriptor " + std::to_string(number); }

std::string name_of(int number) {
  if (number == STDOUT_FILENO) return "stdout";
  return number == STDERR_FILENO ? "stderr" : "descriptor " + std::to_string(number);
}

int socket_option(int fd, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  sys::check(::getsockopt(fd, SOL_SOCKET, option, &value, &size), step_for(fd));
  return value;
}

bool is_connected(int fd) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return ::getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

}  // namespace

void open_to_other_users(int fd) {
  struct statfs system = {};
  if (::fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC) ::fchmod(fd, 0666);
}

Streams::Streams(const policy::Policy& policy, const confine::Identity& identity,
                 std::vector<init::PassedFd> stand_ins)
    : policy_(policy), identity_(identity), passed_(std::move(stand_ins)) {
  std::set<int> numbers(policy.keep_fds.begin(), policy.keep_fds.end());
  numbers.insert({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  for (const auto [number, source] : passed_) {
    numbers.erase(number);
    if (identity.switches_ids()) open_to_other_users(source);
  }
  // An inherited descriptor is never close-on-exec, and cordon's own always are.
  std::erase_if(numbers, [](int number) {
    if (::fcntl(number, F_GETFD) == 0) return false;
    if (number <= STDERR_FILENO) return true;
    throw sys::SetupError(step_for(number), "it isn't open",
                          "open it for cordon, as in " + std::to_string(number) + "<FILE");
  });
  for (const int number : numbers) passed_.push_back({number, source_for(number)});
}

int Streams::source_for(int number) {
  struct stat file = {};
  sys::check(::fstat(number, &file), step_for(number));
  const int access = ::fcntl(number, F_GETFL) & O_ACCMODE;
  const bool output = access != O_RDONLY && number != STDIN_FILENO;

  if (S_ISDIR(file.st_mode)) {
    throw sys::SetupError(step_for(number), "a directory leads to all of the host's files",
                          "share it with --ro or --rw");
  }
  if (S_ISSOCK(file.st_mode)) return socket_source(number, file);
  if (S_ISCHR(file.st_mode) && ::isatty(number) == 1) {
    if (terminal_.value_or(file.st_rdev) != file.st_rdev)
      return relay(number, file, !output, output);
    terminal_ = file.st_rdev;
    return init::PassedFd::kTerminal;
  }
  if (S_ISFIFO(file.st_mode) && identity_.switches_ids()) open_to_other_users(number);
  // A file lies on the host's mount, so it could be executed despite --exec. And the command
  // couldn't open /dev/stdout anew if that were a file of root's.
  if (S_ISREG(file.st_mode) && (!policy_.files.programs.empty() ||
                                (identity_.switches_ids() && output && number <= STDERR_FILENO))) {
    return relay(number, file, !output, output);
  }
  return number;
}

/// A socket stays in the host's network namespace, and most kinds can be connected again, to any
/// address. Only those that can't are passed as they are.
int Streams::socket_source(int number, const struct stat& file) {
  const int type = socket_option(number, SO_TYPE);
  const bool local = socket_option(number, SO_DOMAIN) == AF_UNIX;
  const bool connected = is_connected(number);
  if (local ? connected && type != SOCK_DGRAM
            : policy_.network.mode == policy::NetworkMode::kHost) {
    return number;
  }
  if (!connected && number > STDERR_FILENO) {
    throw sys::SetupError(step_for(number),
                          "a socket that isn't connected leads to the host's network",
                          "let connections in with --publish");
  }
  const bool input = number != STDOUT_FILENO && number != STDERR_FILENO;
  return relay(number, file, input, true);
}

int Streams::relay(int number, const struct stat& file, bool input, bool output) {
  // One relay for one file keeps the order of stdout and stderr.
  const auto shared = std::ranges::find_if(relays_, [&](const Relay& relay) {
    return relay.file.st_dev == file.st_dev && relay.file.st_ino == file.st_ino && relay.output &&
           output && (relay.input || !input);
  });
  if (shared != relays_.end()) return shared->inner.get();

  Relay& relay = relays_.emplace_back(Relay{file, number, input, output});
  if (input && output) {
    int ends[2];
    sys::check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), step_for(number));
    relay.inner.reset(ends[0]);
    relay.ours.reset(ends[1]);
  } else {
    sys::Pipe pipe = sys::make_pipe();
    open_to_other_users(pipe.read.get());
    relay.inner = std::move(input ? pipe.read : pipe.write);
    relay.ours = std::move(input ? pipe.write : pipe.read);
  }
  return relay.inner.get();
}

std::vector<OutputPump> Streams::start(int done) {
  std::vector<OutputPump> outputs;
  for (Relay& relay : relays_) {
    if (relay.output) {
      outputs.emplace_back(name_of(relay.number), sys::duplicate(relay.ours.get()),
                           sys::duplicate(relay.number), sys::duplicate(done));
    }
    if (!relay.input) continue;
    if (S_ISREG(relay.file.st_mode) && ::lseek(relay.number, 0, SEEK_CUR) >= 0) {
      file_inputs_.emplace_back(sys::duplicate(relay.number),
                                sys::Pipe{std::move(relay.inner), std::move(relay.ours)});
    } else {
      start_input_pump(sys::duplicate(relay.number), std::move(relay.ours));
    }
  }
  relays_.clear();
  // A kept descriptor must end when the command closes it.
  for (const init::PassedFd& passed : passed_) {
    if (passed.number > STDERR_FILENO) ::close(passed.number);
  }
  return outputs;
}

}  // namespace cordon::supervisor
