#include "peer.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "cordon/policy/text.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::control {
namespace {

/// SO_PEERPIDFD, of Linux 6.5.
constexpr int kPeerPidfd = 77;

sys::Fd open_pidfd(pid_t pid) {
  return sys::Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

/// The process's number in its own PID namespace, and how many lie between that and /proc's.
struct Numbers {
  pid_t innermost = 0;
  std::size_t depth = 0;  ///< 0 if it has ended, or can't be told.
};

Numbers numbers_of(const sys::Fd& pidfd) {
  constexpr std::string_view kLabel = "NSpid:";
  const std::string info =
      sys::read_file("/proc/self/fdinfo/" + std::to_string(pidfd.get())).value_or("");
  for (const std::string_view line : sys::split(info, '\n')) {
    if (!line.starts_with(kLabel)) continue;
    const auto numbers = sys::split(line.substr(kLabel.size()), '\t');
    const pid_t last =
        numbers.empty() ? 0 : policy::whole_number<pid_t>(numbers.back()).value_or(0);
    if (last > 0) return {last, numbers.size()};
  }
  return {};
}

}  // namespace

std::optional<Peer> trusted_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  // The number is 0 for a process that is neither in this PID namespace nor beneath it.
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0 ||
      peer.uid != ::geteuid()) {
    return std::nullopt;
  }
  // The socket's own pidfd can't be of another process that has got the number since.
  int fd = -1;
  size = sizeof fd;
  const bool given = ::getsockopt(socket, SOL_SOCKET, kPeerPidfd, &fd, &size) == 0;
  if (!given && errno != ENOPROTOOPT) return std::nullopt;
  sys::Fd pidfd = given ? sys::Fd(fd) : open_pidfd(peer.pid);

  const Numbers numbers = numbers_of(pidfd);
  if (numbers.innermost != peer.pid) return std::nullopt;
  // At depth 1 it is in /proc's namespace, above which this process can't be and still see itself.
  if (numbers.depth != 1 && numbers.depth != numbers_of(open_pidfd(::getpid())).depth) {
    return std::nullopt;
  }
  return Peer{peer.pid, std::move(pidfd)};
}

}  // namespace cordon::control
