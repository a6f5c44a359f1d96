// The program's own namespaces:
//
//     launcher ---- janitor     outlives the rest, however they end, and removes the disk directory
//         `-------- init        PID 1; dies with the launcher, and takes everything with it
//                    `-- main() goes on here

#include "lab/suite.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"
#include "lab/world.hpp"

namespace cordon::lab {
namespace {

namespace fs = std::filesystem;
using sys::check;

constexpr uid_t kTester = 4242;

std::optional<Suite>& entered() {
  static std::optional<Suite> state;
  return state;
}

// The ids stay as they are, so a command loses every capability at exec, as it would outside.
void enter_user_namespace(const Suite& state) {
  check(::unshare(CLONE_NEWUSER), "create the lab's user namespace");
  const auto same = [](unsigned id) {
    return std::to_string(id) + " " + std::to_string(id) + " 1";
  };
  sys::write_file("/proc/self/setgroups", "deny");
  sys::write_file("/proc/self/uid_map", same(state.uid));
  sys::write_file("/proc/self/gid_map", same(state.gid));
}

std::string make_disk_directory() {
  std::string name = ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  name += "/cordon-lab.XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) sys::fail("create " + name);
  return name;
}

[[noreturn]] void be_janitor(int lifeline, const std::string& disk) {
  ::setsid();
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) std::signal(number, SIG_IGN);
  sys::close_all_except({lifeline});
  sys::read_all(lifeline);
  // After a kill, the lab's last processes may still be writing.
  wait_until([&] {
    std::error_code error;
    fs::remove_all(disk, error);
    return !error;
  });
  ::_exit(0);
}

int reap_until(pid_t child) {
  int status = 0;
  while (::wait(&status) != child) continue;
  return sys::exit_code_of(status);
}

// Copies, since the ordinary user may be unable to reach the build, and a rebuild may replace it.
void install_tools(const fs::path& programs) {
  const auto install = [](const fs::path& file, const std::string& name) {
    fs::copy_file(file, kTools + "/" + name);
    fs::permissions(kTools + "/" + name, fs::perms{0755});
  };
  const char* chosen = std::getenv("LAB_CORDON");
  const fs::path binary = chosen != nullptr ? chosen : programs.parent_path() / "cordon";
  const sys::Fd file = sys::open_at(AT_FDCWD, binary, O_RDONLY);
  mount_tmpfs(kTools);
  if (file) install("/proc/self/fd/" + std::to_string(file.get()), "cordon");
  std::error_code none_built;
  for (const fs::path probe : fs::directory_iterator(programs / "probes", none_built)) {
    install(probe, probe.filename());
  }
  // scripts/setup leaves this link where the machine's own Node is too old.
  if (const fs::path prefix = programs.parent_path() / "tools/lab-node"; fs::exists(prefix)) {
    fs::create_directory(kTools + "/.node");
    bind_mount(prefix, kTools + "/.node");
    for (const std::string name : {"node", "npm", "npx"})
      fs::create_symlink(".node/bin/" + name, kTools + "/" + name);
  }
}

void show_checkout(const fs::path& checkout) {
  if ((fs::status(checkout).permissions() & fs::perms::others_exec) != fs::perms::none) {
    bind_mount(checkout, kSource);
  } else {
    // A clone into a directory from `mktemp -d` is closed to the ordinary user at its top only.
    mount_tmpfs(kSource);
    for (const fs::path entry : fs::directory_iterator(checkout)) {
      const fs::path shown = kSource / entry.filename();
      if (fs::is_regular_file(entry)) fs::copy_file(entry, shown);
      if (fs::is_directory(entry) && fs::create_directory(shown)) bind_mount(entry, shown);
    }
  }
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  check(::mount_setattr(AT_FDCWD, kSource.c_str(), AT_RECURSIVE, &read_only, sizeof read_only),
        "protect the checkout");
}

void mount_shared_parts() {
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  check(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
  install_tools(programs);

  const sys::Fd source = sys::open_at(AT_FDCWD, LAB_CHECKOUT, O_PATH);
  mount_tmpfs("/srv");
  fs::create_directory(kScratch);
  fs::create_directory(kSource);
  show_checkout("/proc/self/fd/" + std::to_string(source.get()));
}

}  // namespace

void enter() {
  Suite state{.root = ::geteuid() == 0};
  state.uid = state.root ? kTester : ::geteuid();
  state.gid = state.root ? kTester : ::getegid();
  ::getrlimit(RLIMIT_NOFILE, &state.open_files);
  sys::raise_fd_limit();
  ::umask(022);
  std::signal(SIGCHLD, SIG_DFL);
  if (!state.root) enter_user_namespace(state);

  state.disk = make_disk_directory();
  sys::Pipe lifeline = sys::make_pipe();
  const pid_t janitor = check(::fork(), "start the lab's janitor");
  if (janitor == 0) be_janitor(lifeline.read.get(), state.disk);

  check(::unshare(CLONE_NEWPID), "create the lab's PID namespace");
  if (const pid_t init = check(::fork(), "start the lab's init"); init != 0) {
    const int code = reap_until(init);
    lifeline.write.reset();
    ::waitpid(janitor, nullptr, 0);
    ::_exit(code);
  }

  sys::die_with_parent();
  lifeline.write.reset();
  if (pollfd launcher{.fd = lifeline.read.get()}; ::poll(&launcher, 1, 0) != 0) ::_exit(1);
  check(::unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "seal the lab");
  check(::sethostname("lab", 3), "name the lab's host");
  mount_shared_parts();
  if (const pid_t program = check(::fork(), "start in the lab"); program != 0) {
    ::_exit(reap_until(program));
  }
  std::signal(SIGPIPE, SIG_IGN);
  entered() = state;
}

const Suite& suite() {
  if (!entered()) throw std::logic_error("lab::enter() has not been called");
  return *entered();
}

bool have_root() { return suite().root; }

sys::Fd current_namespace(const std::string& kind) {
  sys::Fd fd = sys::open_at(AT_FDCWD, "/proc/thread-self/ns/" + kind, O_RDONLY);
  if (!fd) sys::fail("open the " + kind + " namespace");
  return fd;
}

void mount_tmpfs(const std::string& target) {
  check(::mount("tmpfs", target.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"),
        "mount a tmpfs on " + target);
}

void bind_mount(const std::string& source, const std::string& target) {
  check(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
        "mount " + target);
}

}  // namespace cordon::lab
