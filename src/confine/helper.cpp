#include "cordon/confine/helper.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "cordon/confine/capabilities.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/execute_self.hpp"

namespace cordon::confine {

HelperProcess::HelperProcess(std::string_view name) {
  const std::string program(name);
  sys::ChannelPair pair = sys::make_channel();
  process.emplace(sys::Child::spawn([&] {
    sys::die_with_parent();
    ::setsid();
    if (::dup2(pair.far.get(), STDIN_FILENO) == STDIN_FILENO) sys::execute_self(program.c_str());
    sys::fail("execute " + program + " (/proc/self/exe)");
  }));
  channel = std::move(pair.near);
}

sys::Fd confine_helper(std::string_view name, ShippedFilter filter) {
  const std::string step = "confine " + std::string(name);
  ::prctl(PR_SET_NAME, std::string(name).c_str());
  ::signal(SIGPIPE, SIG_IGN);
  sys::close_all_except({STDIN_FILENO, STDERR_FILENO});
  sys::raise_fd_limit();
  // Only in a user namespace of its own may an ordinary user empty the bounding set.
  sys::check(::unshare(CLONE_NEWUSER), step);
  sys::check(::prctl(PR_SET_DUMPABLE, 0), step);
  drop_capabilities();
  load_filter(shipped_filter(filter));
  ::close(STDERR_FILENO);
  return sys::Fd(STDIN_FILENO);
}

}  // namespace cordon::confine
