#include "cordon/confine/helper.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "cordon/confine/capabilities.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/execute_self.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::confine {
namespace {

int execute_helper(const std::string& name, int channel) {
  sys::die_with_parent();
  ::setsid();
  if (::dup2(channel, STDIN_FILENO) == STDIN_FILENO) sys::execute_self(name.c_str());
  sys::say("cannot execute " + name + ": " + sys::error_text(errno));
  return EXIT_FAILURE;
}

}  // namespace

HelperProcess::HelperProcess(std::string_view name) {
  sys::ChannelPair pair = sys::make_channel();
  process.emplace(
      sys::Child::start([&] { return execute_helper(std::string(name), pair.far.get()); }));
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
