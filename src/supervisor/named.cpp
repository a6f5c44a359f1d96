#include "cordon/supervisor/named.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cordon/control/message.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/supervisor/report.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::supervisor {

void Log::add(std::string_view bytes) {
  end_ += bytes.size();
  // Dropping a quarter at a time spares most of the copying.
  if (bytes_.size() > kKept + kKept / 4) bytes_.erase(0, bytes_.size() - kKept);
  bytes_ += bytes;
}

std::string_view Log::from(std::uint64_t position) const {
  return std::string_view(bytes_).substr(bytes_.size() - (end_ - position));
}

void Named::detach_streams() {
  null = sys::open_at(AT_FDCWD, "/dev/null", O_RDWR);
  if (!null) sys::fail("open /dev/null");
  for (sys::Pipe* pipe : {&log_pipe, &own_lines}) {
    *pipe = sys::make_pipe();
    sys::set_nonblocking(pipe->read.get());
  }
}

void Named::release_callers_fds(std::initializer_list<std::optional<int>> kept) const {
  // Close-on-exec, as for a stream that the caller closed.
  ::dup3(null.get(), STDIN_FILENO, O_CLOEXEC);
  ::dup3(null.get(), STDOUT_FILENO, O_CLOEXEC);
  ::dup3(own_lines.write.get(), STDERR_FILENO, O_CLOEXEC);
  // Whoever waits for the end of a pipe that was inherited by chance would wait for the sandbox's.
  const auto entries = sys::list_directory("/proc/self/fd");
  if (!entries) return;
  for (const sys::DirectoryEntry& entry : *entries) {
    const int fd = policy::whole_number<int>(entry.name).value_or(-1);
    if (::fcntl(fd, F_GETFD) == 0 && std::ranges::count(kept, fd) == 0) ::close(fd);
  }
}

bool Named::fill_log() {
  const std::uint64_t before = log.end();
  for (const sys::Pipe* pipe : {&log_pipe, &own_lines}) {
    char buffer[std::size_t{64} << 10];
    const ssize_t count = ::read(pipe->read.get(), buffer, sizeof buffer);
    if (count > 0) log.add({buffer, static_cast<std::size_t>(count)});
  }
  return log.end() > before;
}

void Named::send_summary(int exit_code, const std::vector<std::string>& lost) {
  std::string text(std::size_t{64} << 10, '\0');  // All that the pipe can hold.
  text.resize(std::max<ssize_t>(::read(own_lines.read.get(), text.data(), text.size()), 0));
  log.add(text);
  const control::Json summary = {
      {"type", "summary"}, {"exitCode", exit_code}, {"text", text}, {"lost", lost}};
  const std::string frame = control::encode(control::Channel::kMessage, control::text_of(summary));
  for (const int client : await_summary) sys::send_packet(client, frame);
}

void Named::leave_log(const std::string& last_line) {
  fill_log();
  log.add(sys::message_line(last_line) + '\n');
  listener.leave_log(log.from(log.begin()));
}

int run_detached(const std::function<int(const std::function<void()>& let_go)>& body) {
  sys::ChannelPair channel = sys::make_channel();
  const pid_t starter = ::getpid();
  const auto ignored_children = ::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child < 0) sys::fail_to_start("start a process", errno);
  if (child == 0) {
    ::signal(SIGCHLD, ignored_children);
    channel.near.reset();
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != starter) ::_exit(kExitFailure);
    return body([&] {
      ::prctl(PR_SET_PDEATHSIG, 0);
      sys::send_packet(channel.far.get(), "1");
      channel.far.reset();
    });
  }
  channel.far.reset();
  char ready = 0;
  if (sys::receive_packet(channel.near.get(), {&ready, 1}).size == 1) return 0;
  int status = SIGKILL;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  return status == 0 ? kExitFailure : sys::exit_code_of(status);
}

}  // namespace cordon::supervisor
