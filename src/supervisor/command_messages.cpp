#include "command_messages.hpp"

#include <sys/wait.h>

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/exit_codes.hpp"

namespace cordon::supervisor {
namespace {

std::string missing_remedy(const policy::Policy& policy, const std::string& name) {
  const std::string here = policy::join(policy.files.directory, name);
  if (!name.starts_with('/') && ::access(here.c_str(), F_OK) == 0) {
    return name.find('/') == std::string::npos
               ? "write ./" + name
               : "if the file is in view, the interpreter that it names is missing";
  }
  if (name.find(' ') != std::string::npos) return "for a shell's command line, use sh -c '...'";
  if (name.find('=') != std::string::npos) return "to set a variable, use -e " + name;
  return "if it lies outside the system's directories, the workspace and PATH, share it with --ro";
}

}  // namespace

std::string why_not_executed(const policy::Policy& policy, const std::string& program, int error) {
  if (error == ENOENT) {
    return program + ": command not found in the sandbox; " + missing_remedy(policy, program);
  }
  const std::string line = "cannot execute " + program + ": " + sys::error_text(error);
  if (error == EACCES && !policy.files.programs.empty())
    return line + "; allow it with --exec " + program;
  const bool is_filtered = policy.seccomp.kind == policy::SeccompPolicy::Kind::kFile &&
                           (error == EPERM || error == ENOSYS);
  return is_filtered ? line + "; allow execve in " + policy.seccomp.name : line;
}

int status_of_unexecuted(int error) {
  return W_EXITCODE(error == ENOENT ? sys::kExitNotFound : sys::kExitNotExecutable, 0);
}

// A shell reports a child that couldn't be executed as status 126, and one that SIGSYS killed as
// 159.
std::optional<std::string> refusal_behind(const policy::Policy& policy, int exit_code,
                                          bool by_signal) {
  if (exit_code == sys::kExitNotExecutable && !policy.files.programs.empty()) {
    return "status 126 suggests that the command tried a program that isn't listed; allow it with "
           "--exec PROGRAM";
  }
  const policy::SeccompPolicy& seccomp = policy.seccomp;
  if (exit_code != 128 + SIGSYS) return std::nullopt;
  return std::string(by_signal ? "the command was" : "status 159 suggests that a program was") +
         " killed by the seccomp filter: " +
         (seccomp.kind == policy::SeccompPolicy::Kind::kFile
              ? "it is 32-bit, or made a call that " + seccomp.name +
                    " forbids; `strace -f` shows which"
              : "32-bit programs can't run in the sandbox; use a 64-bit build");
}

std::string timed_out_after(std::chrono::milliseconds timeout, const policy::Cap& cap,
                            const std::string& when) {
  return "timed out after " + policy::duration_text(timeout) +
         cap.hint(static_cast<double>(timeout.count()), "allow more with --timeout" + when);
}

bool offers(std::string_view line, const std::string& flag) {
  const std::string_view remedy = line.substr(std::min(line.rfind("; "), line.size()));
  return remedy.find(" add " + flag) != remedy.npos || remedy.find(" with " + flag) != remedy.npos;
}

std::string with_proviso(const std::string& line, const std::vector<config::Ceiling>& ceilings) {
  // Offers of hosts and of higher limits have been held to the ceilings already.
  constexpr const char* kUnchecked[] = {"--ro", "--rw", "--exec", "--ssh-agent", "--limits"};
  if (ceilings.empty() ||
      std::ranges::none_of(kUnchecked, [&](const char* flag) { return offers(line, flag); })) {
    return line;
  }
  return line + ", if " + (ceilings.size() == 1 ? ceilings[0].name : "every ceiling") +
         " grants it";
}

}  // namespace cordon::supervisor
