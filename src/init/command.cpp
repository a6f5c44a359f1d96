#include "command.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/exit_codes.hpp"
#include "file_call.hpp"

namespace cordon::init {
namespace {

/// The child shares its parent's memory until it executes, and leaves its failure here.
struct Spawn {
  const Program& program;
  const CallerState& caller;
  int terminal;
  StartedCommand result;
};

/// Returns the step that failed, or null.
const char* prepare(const Spawn& spawn) {
  if (::setpgid(0, 0) != 0) return "give the command a process group";
  if (spawn.terminal >= 0 && ::tcsetpgrp(spawn.terminal, ::getpid()) != 0) {
    return "give the command its terminal";
  }
  if (spawn.caller.ignores_children) ::signal(SIGCHLD, SIG_IGN);
  ::sigprocmask(SIG_SETMASK, &spawn.caller.blocked, nullptr);
  if (::setrlimit(RLIMIT_NOFILE, &spawn.caller.open_files) != 0) {
    return "restore the limit on open files";
  }
  // A file call is cordon's own code, which the user's filter wasn't written for.
  if (spawn.program.users_filter.empty() || spawn.program.is_file_call) return nullptr;
  return confine::try_to_load_filter(spawn.program.users_filter) ? nullptr
                                                                 : "load the seccomp filter";
}

int become_command(void* argument) {
  Spawn& spawn = *static_cast<Spawn*>(argument);
  const std::span<char*> arguments = spawn.program.arguments;
  if (const char* step = prepare(spawn)) {
    spawn.result.failure = {step, errno};
    return sys::kExitNotExecutable;
  }
  if (spawn.program.is_file_call) {
    if (::close_range(STDERR_FILENO + 1, ~0U, 0) != 0) return sys::kExitNotExecutable;
    return run_file_call(static_cast<int>(arguments.size()), arguments.data());
  }
  ::execvp(arguments[0], arguments.data());
  spawn.result.exec_error = errno;
  return errno == ENOENT ? sys::kExitNotFound : sys::kExitNotExecutable;
}

}  // namespace

bool PrivateTerminal::open(const termios* modes, const winsize& size) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  master.reset(::open("/dev/pts/ptmx", kFlags));
  if (!master || ::unlockpt(master.get()) != 0) return false;
  slave.reset(::ioctl(master.get(), TIOCGPTPEER, kFlags));
  termios usual{};
  if (!slave || ::tcgetattr(slave.get(), &usual) != 0) return false;
  usual.c_iflag |= IUTF8;
  return ::tcsetattr(slave.get(), TCSANOW, modes != nullptr ? modes : &usual) == 0 &&
         ::ioctl(slave.get(), TIOCSWINSZ, &size) == 0 && ::ioctl(slave.get(), TIOCSCTTY, 0) == 0;
}

StartedCommand start_command(const Program& program, const CallerState& caller, int terminal) {
  constexpr const char* kStep = "start the command";
  // execvp copies the argument list onto the stack to run a script that has no "#!" line.
  const std::size_t size = (std::size_t{1} << 20) + 2 * program.arguments.size_bytes();
  void* const stack =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return {.failure = {kStep, errno}};
  Spawn spawn{program, caller, terminal};
  environ = program.variables;  // execvp searches the PATH that it finds here.
  const int sharing = program.is_file_call ? 0 : CLONE_VM | CLONE_VFORK;
  const pid_t pid =
      ::clone(become_command, static_cast<char*>(stack) + size, sharing | SIGCHLD, &spawn);
  if (pid < 0) spawn.result.failure = {kStep, errno};
  environ = nullptr;
  ::munmap(stack, size);
  spawn.result.pid = pid;
  return spawn.result;
}

void pass_signal(const confine::Status& order, pid_t command, int terminal_master) {
  if (command <= 0) return;
  const int signal = order.value;
  const bool to_foreground = terminal_master >= 0 && signal != SIGCONT;
  const pid_t group = order.kind != confine::Status::Kind::kSignalGroup ? 0
                      : to_foreground ? ::tcgetpgrp(terminal_master)
                                      : ::getpgid(command);
  if (group <= 1 || ::kill(-group, signal) != 0) ::kill(command, signal);
}

}  // namespace cordon::init
