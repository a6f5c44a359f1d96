#include "step_process.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "cordon/supervisor/stoppable_run.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::job {
namespace {

constexpr std::size_t kMaxReportBytes = std::size_t{64} << 20;
/// What a step may still print if the log broke before it began, so that a clean-up can finish.
constexpr ssize_t kMaxDiscardedBytes = 1 << 20;

sys::Pipe make_output_pipe() {
  sys::Pipe pipe = sys::make_pipe();
  sys::set_nonblocking(pipe.read.get());
  // A root caller's command has another uid, and `> /dev/stderr` opens the pipe anew.
  ::fchmod(pipe.write.get(), S_IRUSR | S_IWUSR | S_IWGRP | S_IWOTH);
  return pipe;
}

int milliseconds_until(Clock::time_point time) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<Clock::duration>(time - Clock::now(), std::chrono::hours(1)));
  return static_cast<int>(std::max<long>(0, left.count()));
}

}  // namespace

void StepProcesses::await_event(Clock::time_point until, int fd) {
  constexpr std::size_t kEnd = 2;  ///< After a process's two streams.
  std::vector<pollfd> watched;
  for (StepProcess* process : running_) {
    if (process->kill_at_ && process->lifeline_.write) {
      if (cancellation_.requests() > 1 || Clock::now() >= *process->kill_at_) process->kill();
      until = std::min(until, *process->kill_at_);
    }
    if (process->has_printed_) until = Clock::now();
    for (const sys::Pipe& pipe : process->pipes_) watched.push_back({pipe.read.get(), POLLIN});
    watched.push_back({process->child_.pidfd(), POLLIN});
  }
  watched.insert(watched.end(), {{cancellation_.fd(), POLLIN}, {fd, POLLIN}});
  sys::check(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), milliseconds_until(until))),
             "wait for the step");
  cancellation_.requests();
  const pollfd* events = watched.data();
  for (StepProcess* process : running_) {
    if (process->has_printed_ || (events[Log::kOut].revents | events[Log::kErr].revents) != 0)
      process->relay_both();
    if (events[kEnd].revents != 0) process->drain();
    events += kEnd + 1;
  }
  std::erase_if(running_, std::mem_fn(&StepProcess::ended));
}

StepProcess::StepProcess(StepProcesses& all, supervisor::RunRequest request, const Packing& packing,
                         StepOutput& output)
    : all_(all),
      output_(output),
      may_discard_(all.log_.losses().empty() ? 0 : kMaxDiscardedBytes),
      pipes_{make_output_pipe(), make_output_pipe()},
      report_(sys::check(::memfd_create("report", MFD_CLOEXEC), "make the step's report")),
      child_(sys::Child::start([&] { return supervise(request, packing); })) {
  for (sys::Pipe& pipe : pipes_) pipe.write.reset();
  all_.running_.push_back(this);
}

StepProcess::~StepProcess() { std::erase(all_.running_, this); }

void StepProcess::stop() {
  if (kill_at_) return;
  child_.signal(SIGTERM);
  kill_at_ = Clock::now() + kGrace;
}

StepResult StepProcess::result() {
  const int exit_code = sys::exit_code_of(child_.wait());
  ::lseek(report_.get(), 1, SEEK_SET);
  StepResult result = unpack_report(sys::read_all(report_.get(), kMaxReportBytes).value_or(""),
                                    exit_code, all_.log_.masker());
  result.output = output_.tail();
  return result;
}

bool StepProcess::ended_by_itself() const {
  char byte = 0;
  return ::pread(report_.get(), &byte, 1, 0) == 1 && byte == '1';
}

/// The child's whole life.
int StepProcess::supervise(supervisor::RunRequest& request, const Packing& packing) {
  sys::die_with_parent();
  // Out of the terminal's reach, or Ctrl-C would arrive twice.
  ::setsid();
  all_.cancellation_.restore_signals();
  const sys::Fd nothing = sys::open_at(AT_FDCWD, "/dev/null", O_RDONLY);
  sys::check(::dup2(nothing.get(), STDIN_FILENO), "close the step's input");
  sys::check(::dup2(pipes_[Log::kOut].write.get(), STDOUT_FILENO), "connect the step's output");
  sys::check(::dup2(pipes_[all_.log_.merged() ? Log::kOut : Log::kErr].write.get(), STDERR_FILENO),
             "connect the step's output");
  close_what_is_not_ours(request.policy.network);

  request.lifeline_fd = lifeline_.read.get();
  const auto [report, by_itself] = supervisor::run_stoppable(request);
  const std::string packed = pack_report(report, request.policy.network, packing);
  if (sys::write_all(report_.get(), (by_itself ? '1' : '0') + packed)) {
    return report.exit_code;
  }
  sys::say("cannot hand over the step's report: " + sys::error_text(errno));
  return supervisor::kExitFailure;
}

/// A copy of another's lifeline would keep the job from killing that one.
void StepProcess::close_what_is_not_ours(const policy::NetworkPolicy& network) {
  pipes_ = {};
  lifeline_.write.reset();
  for (StepProcess* other : all_.running_) {
    other->pipes_ = {};
    other->lifeline_ = {};
    other->report_.reset();
  }
  for (sys::Fd& channel : all_.channels_) {
    if (std::ranges::count(network.services, channel.get(), &policy::ServiceLink::channel) == 0) {
      channel.reset();
    }
  }
}

/// Returns whether there was anything.
bool StepProcess::relay(Log::Stream stream) {
  sys::Fd& source = pipes_.at(stream).read;
  char buffer[1 << 16];
  const ssize_t size = ::read(source.get(), buffer, sizeof buffer);
  if (size == 0) source.reset();
  output_.write(stream, {buffer, static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
  if (size <= 0) return false;
  if (!output_.broken(stream)) return true;
  // As in a pipeline, the writer then gets SIGPIPE. A cancelled one is about to end anyway.
  may_discard_ -= size;
  if (may_discard_ < 0 && all_.cancellation_.requests() == 0) source.reset();
  return true;
}

void StepProcess::relay_both() {
  has_printed_ = false;
  for (const Log::Stream stream : {Log::kOut, Log::kErr}) has_printed_ |= relay(stream);
}

void StepProcess::drain() {
  do {
    relay_both();
  } while (has_printed_);
  output_.flush();
  ended_ = true;
}

}  // namespace cordon::job
