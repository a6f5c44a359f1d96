#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "cordon/sys/fd.hpp"

namespace cordon::sys {

/// A child process, held by a pidfd. One that is still running is ended on destruction.
class Child {
 public:
  /// Forks, into the new `namespaces` (CLONE_NEW* flags) and into `cgroup` if that is a directory's
  /// descriptor. The child exits with what `body` returns, and runs no destructor of its parent's.
  /// Where other threads exist, `body` must not allocate. Throws SetupError.
  static Child start(const std::function<int()>& body, std::uint64_t namespaces = 0,
                     int cgroup = -1);

  /// The same, within the user namespace of `resident`, which then owns the new `namespaces`. No
  /// other thread may exist.
  static Child start_beside(const Child& resident, const std::function<int()>& body,
                            std::uint64_t namespaces, int cgroup);

  /// For a child that only executes a program. It borrows this process's memory until then, which
  /// is quicker than a fork. What `execute` throws is thrown here.
  static Child spawn(const std::function<void()>& execute);

  Child(Child&&) noexcept = default;
  Child& operator=(Child&&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  /// Becomes readable when the child has ended.
  int pidfd() const { return pidfd_.get(); }
  void signal(int number) const;
  /// Blocks until the child has ended; returns its status as waitpid(2) gives it.
  int wait();
  /// Kills and reaps it. Gives up on one that is stuck in the kernel, as on a dead file server.
  void end();

 private:
  Child(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}
  static Child adopt(pid_t pid);

  pid_t pid_;
  Fd pidfd_;
  std::optional<int> status_;
};

/// Throws the SetupError for a fork or a thread that was refused.
[[noreturn]] void fail_to_start(std::string_view step, int error_number);

/// Throws SetupError.
template <typename Body>
std::thread start_thread(Body body) try {
  return std::thread(std::move(body));
} catch (const std::system_error& error) {
  fail_to_start("start a thread", error.code().value());
}

/// Has the kernel kill this process when its parent dies. A change of ids undoes this, and a parent
/// that died earlier goes unnoticed, so a child also watches a channel to its parent.
void die_with_parent();

/// Moves a new child off the current CPU, and leaves it as free as it was.
/// In a virtual machine the scheduler takes a halted CPU for a busy one, and queues a child behind
/// its parent.
void nudge_to_another_cpu(pid_t pid);
void nudge_to_another_cpu(std::thread& thread);

/// A wait status as a shell reports it: the exit code, or 128 plus the signal.
int exit_code_of(int wait_status);

/// Raises the soft limit on open descriptors to the hard one, and returns it.
std::uint64_t raise_fd_limit();

}  // namespace cordon::sys
