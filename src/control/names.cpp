#include "cordon/control/names.hpp"

#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <tuple>
#include <utility>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/state/runtime_directory.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "peer.hpp"

namespace cordon::control {
namespace {

constexpr std::size_t kMaxNameSize = 64;
constexpr std::size_t kMaxLeftLogs = 16;
constexpr std::size_t kMaxLeftLogSize = std::size_t{2} << 20;
constexpr const char* kSocket = ".sock";
constexpr const char* kLog = ".log";

bool is_alphanumeric(char c) { return policy::is_letter(c) || policy::is_digit(c); }
bool is_of_names(char c) { return is_alphanumeric(c) || policy::has("-_.", c); }

bool is_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameSize && is_alphanumeric(name[0]) &&
         std::ranges::all_of(name, is_of_names);
}

std::vector<std::string> usual_directories() {
  policy::Environment caller;
  if (const char* value = ::getenv("XDG_RUNTIME_DIR")) caller["XDG_RUNTIME_DIR"] = value;
  return state::runtime_directories(caller);
}

/// Calls `visit` with each runtime directory that exists, until it returns true.
template <typename Visit>
bool any_directory(const Visit& visit) {
  const auto visits = [&](const std::string& path) {
    const state::Directory directory = state::open_runtime_directory(path, false);
    return directory && visit(directory);
  };
  return std::ranges::any_of(usual_directories(), visits) ||
         std::ranges::any_of(state::spare_runtime_directories(), visits);
}

std::string socket_path(const std::string& directory, const std::string& name) {
  return policy::join(directory, name + kSocket);
}

bool fits_address(const std::string& path) { return path.size() < sizeof sockaddr_un::sun_path; }

/// A new socket after bind(2) or connect(2). On failure: empty, with errno set.
sys::Fd socket_at(const std::string& path, decltype(::connect) call, int flags) {
  errno = ENOENT;
  if (!fits_address(path)) return {};
  sys::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  if (socket && call(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return socket;
}

/// Not through a link, which could lead to a socket of any other program.
sys::Fd connect_in(const state::Directory& directory, const std::string& name) {
  struct stat status = {};
  const std::string file = name + kSocket;
  if (::fstatat(directory.fd.get(), file.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
  errno = ECONNREFUSED;
  if (!S_ISSOCK(status.st_mode)) return {};
  return socket_at(socket_path(directory.path, name), ::connect, SOCK_NONBLOCK);
}

bool is_in_use(const state::Directory& directory, const std::string& name) {
  return connect_in(directory, name) || (errno != ECONNREFUSED && errno != ENOENT);
}

void remove(const state::Directory& directory, const std::string& file) {
  ::unlinkat(directory.fd.get(), file.c_str(), 0);
}

/// Held between finding a name free and listening on it, and while a dead socket is removed.
class DirectoryLock {
 public:
  DirectoryLock(const state::Directory& directory, int tries) : fd_(directory.fd.get()) {
    while (!(held_ = ::flock(fd_, LOCK_EX | LOCK_NB) == 0) && errno == EWOULDBLOCK && --tries > 0) {
      ::usleep(1000);
    }
  }
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock() { ::flock(fd_, LOCK_UN); }

  explicit operator bool() const { return held_; }

 private:
  int fd_;
  bool held_ = false;
};

/// The names in `directory` that have a file with that ending.
std::vector<std::string> names_in(const state::Directory& directory, std::string_view ending) {
  std::vector<std::string> names;
  const auto entries = sys::list_directory(".", SIZE_MAX, directory.fd.get());
  if (!entries) return names;
  for (const sys::DirectoryEntry& entry : *entries) {
    if (!entry.name.ends_with(ending)) continue;
    std::string name = entry.name.substr(0, entry.name.size() - ending.size());
    if (is_name(name)) names.push_back(std::move(name));
  }
  return names;
}

void remove_old_logs(const state::Directory& directory) {
  std::set<std::tuple<time_t, long, std::string>> by_age;
  for (const std::string& name : names_in(directory, kLog)) {
    struct stat status = {};
    ::fstatat(directory.fd.get(), (name + kLog).c_str(), &status, AT_SYMLINK_NOFOLLOW);
    by_age.emplace(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, name + kLog);
  }
  for (; by_age.size() > kMaxLeftLogs; by_age.erase(by_age.begin())) {
    remove(directory, std::get<std::string>(*by_age.begin()));
  }
}

}  // namespace

void check_name(std::string_view name) {
  if (is_name(name)) return;
  throw policy::Invalid(policy::in_quotes(name) + " can't be a sandbox's name; use up to " +
                        std::to_string(kMaxNameSize) +
                        " letters, digits, '-', '_' and '.', with a letter or digit first");
}

std::string name_for(std::string_view program) {
  constexpr std::size_t kMaxStart = 20;
  const std::string_view start = policy::name_of(program).substr(0, kMaxStart);
  char end[8];
  std::snprintf(end, sizeof end, "-%05x", ::arc4random() % (1U << 20));
  return std::string(is_name(start) ? start : "run") + end;
}

Listener::Listener(std::string name, bool is_generated) : name_(std::move(name)) {
  constexpr int kTriesForLock = 10'000;
  check_name(name_);
  const std::string step = "name the sandbox " + name_;
  for (const std::string& candidate : usual_directories()) {
    if (!directory_ && fits_address(socket_path(candidate, name_))) {
      directory_ = state::open_runtime_directory(candidate, true);
    }
  }
  if (!directory_) {
    throw sys::SetupError(step, "no private directory can be made for its socket",
                          "set XDG_RUNTIME_DIR to a directory of yours with a short path");
  }
  const DirectoryLock lock(directory_, kTriesForLock);
  if (!lock) {
    throw sys::SetupError(step, "another process keeps " + directory_.path + " locked",
                          "continue or end the cordon that was suspended as it started");
  }
  const auto in_use = [&] {
    return sys::SetupError(step, "that name is in use",
                           "choose another, or run `cordon stop " + name_ + "`");
  };
  if (is_in_use(directory_, name_)) throw in_use();
  remove(directory_, name_ + kSocket);
  socket_ = socket_at(path(), ::bind, SOCK_NONBLOCK);
  struct stat status = {};
  if (!socket_ || ::chmod(path().c_str(), S_IRUSR | S_IWUSR) != 0 ||
      ::listen(socket_.get(), SOMAXCONN) != 0 || ::stat(path().c_str(), &status) != 0) {
    sys::fail("listen at " + path());
  }
  inode_ = status.st_ino;
  // A caller with other variables uses another directory. Both look after listening, so at most one
  // of two goes on.
  if (!is_generated && any_directory([&](const state::Directory& other) {
        remove(other, name_ + kLog);
        return !sys::same_file(other.fd.get(), directory_.fd.get()) && is_in_use(other, name_);
      })) {
    remove_socket();
    throw in_use();
  }
}

Listener::~Listener() { remove_socket(); }

void Listener::remove_socket() const {
  struct stat status = {};
  if (::lstat(path().c_str(), &status) == 0 && status.st_ino == inode_) ::unlink(path().c_str());
}

std::string Listener::path() const { return socket_path(directory_.path, name_); }

void Listener::leave_log(std::string_view log) const {
  const sys::Fd file = sys::open_at(directory_.fd.get(), name_ + kLog, O_WRONLY | O_CREAT | O_EXCL,
                                    0, S_IRUSR | S_IWUSR);
  if (file) sys::write_all(file.get(), log);
  remove_old_logs(directory_);
}

std::optional<Link> connect_to(const std::string& name) {
  check_name(name);
  const std::string step = "reach the sandbox " + name;
  Link link{.name = name};
  if (!any_directory([&](const state::Directory& directory) {
        link.path = socket_path(directory.path, name);
        link.socket = connect_in(directory, name);
        if (!link.socket && errno != ECONNREFUSED && errno != ENOENT) sys::fail(step);
        return static_cast<bool>(link.socket);
      })) {
    return std::nullopt;
  }
  std::optional<Peer> server = trusted_peer(link.socket.get());
  pollfd state{.fd = link.socket.get()};
  if (!server && ::poll(&state, 1, 0) > 0) return std::nullopt;  // It has just died.
  if (!server) {
    throw sys::SetupError(step,
                          "what listens at " + link.path +
                              " is not a cordon of yours, or is "
                              "in another container or a sandbox",
                          "run cordon where the sandbox was started");
  }
  sys::check(::fcntl(link.socket.get(), F_SETFL, 0), step);
  link.pid = server->pid;
  link.pidfd = std::move(server->pidfd);
  return link;
}

std::vector<std::string> list_names() {
  std::set<std::string> names;
  any_directory([&](const state::Directory& directory) {
    for (const std::string& name : names_in(directory, kSocket)) {
      if (is_in_use(directory, name)) {
        names.insert(name);
      } else if (const DirectoryLock lock(directory, 1); lock && !is_in_use(directory, name)) {
        remove(directory, name + kSocket);
      }
    }
    return false;
  });
  return {names.begin(), names.end()};
}

bool seems_sandboxed() {
  if (::prctl(PR_GET_SECCOMP) == 0) return false;
  // Not read_file, whose openat2 a root caller's sandbox lacks.
  const sys::Fd name(::open("/proc/1/comm", O_RDONLY | O_CLOEXEC));
  return sys::read_all(name.get()) == std::string(kInitName) + '\n';
}

std::optional<std::string> left_log(const std::string& name) {
  check_name(name);
  std::optional<std::string> log;
  any_directory([&](const state::Directory& directory) {
    const sys::Fd file =
        sys::open_at(directory.fd.get(), name + kLog, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat status = {};
    if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    log = sys::read_all(file.get(), kMaxLeftLogSize);
    return log.has_value();
  });
  return log;
}

}  // namespace cordon::control
