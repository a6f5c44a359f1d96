#include "command_streams.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace cordon::supervisor {
namespace {

using control::Channel;
using control::Stream;

constexpr std::size_t kTerminal = 2;
/// More than the kernel buffers for a pty.
constexpr int kTerminalCapacity = 256 << 10;
constexpr std::size_t kMaxWaitingMessages = 256;

}  // namespace

CommandStreams::CommandStreams(Service& service, const control::ExecRequest& request, sys::Fd input)
    : service_(service) {
  for (std::size_t number = 0; number < kinds_.size(); ++number) {
    const Stream stream = request.streams[number];
    kinds_[number] = stream == Stream::kNull       ? init::Stream::kNull
                     : stream == Stream::kTerminal ? init::Stream::kTerminal
                     : stream == Stream::kStdout   ? init::Stream::kStdout
                                                   : init::Stream::kPassed;
    if (stream != Stream::kPipe) continue;
    std::optional<io::Socket>& ours = number == 0 ? input_ : outputs_[number - 1];
    ours.emplace(service.io, add_pipe(number == 0));
  }
  if (request.streams[0] == Stream::kDescriptor) {
    // Anything else could give the command more than a stream of bytes.
    struct stat file = {};
    if (::fstat(input.get(), &file) != 0 || !S_ISFIFO(file.st_mode)) {
      throw control::Refusal("invalid", "the request must come with a pipe for \"stdin\"");
    }
    passed_.insert(passed_.begin(), std::move(input));
  }
  if (!service.box.identity.switches_ids()) return;
  for (const sys::Fd& pipe : passed_) open_to_other_users(pipe.get());
}

sys::Fd CommandStreams::add_pipe(bool is_input) {
  sys::Pipe pipe = sys::make_pipe();
  if (is_input) std::swap(pipe.read, pipe.write);
  passed_.push_back(std::move(pipe.write));
  sys::set_nonblocking(pipe.read.get());
  return std::move(pipe.read);
}

bool CommandStreams::attach_terminal(sys::Fd master) {
  unsigned number = 0;
  if (outputs_[kTerminal] || ::ioctl(master.get(), TIOCGPTN, &number) != 0) return false;
  sys::set_nonblocking(master.get());
  if (kinds_[0] == init::Stream::kTerminal)
    input_.emplace(service_.io, sys::duplicate(master.get()));
  outputs_[kTerminal].emplace(service_.io, std::move(master));
  return true;
}

void CommandStreams::resize(const winsize& size) const {
  if (is_open(kTerminal)) ::ioctl(outputs_[kTerminal]->fd(), TIOCSWINSZ, &size);
}

bool CommandStreams::has_open_output() const {
  return is_open(0) || is_open(1) || is_open(kTerminal);
}

Channel CommandStreams::channel_of(std::size_t output) const {
  if (output != kTerminal) return output == 0 ? Channel::kStdout : Channel::kStderr;
  return kinds_[1] == init::Stream::kTerminal ? Channel::kStdout : Channel::kTerminal;
}

std::size_t CommandStreams::read_once(std::size_t output) {
  if (!is_open(output)) return 0;
  char buffer[control::kOutputFrameSize];
  const ssize_t count = ::read(outputs_[output]->fd(), buffer, sizeof buffer);
  if (count == 0 || (count < 0 && errno != EAGAIN)) outputs_[output]->close();
  if (count <= 0) return 0;
  const std::string_view bytes(buffer, count);
  if (has_client_) {
    outbox_.push_back({channel_of(output), std::string(bytes)});
    outbox_changed_.notify();
  } else {
    service_.add_to_log(bytes);
  }
  return bytes.size();
}

io::Task<> CommandStreams::relay(std::size_t output) {
  bool open = is_open(output);
  while (open) {
    open = co_await outputs_[output]->readable();
    while (has_client_ && !outbox_.empty()) co_await outbox_changed_.wait();
    read_once(output);
    if (!has_client_ && is_open(output)) co_await io::pause(Service::kLogPause);
  }
}

void CommandStreams::drain() {
  for (std::size_t output = 0; output < kOutputs; ++output) {
    if (!is_open(output)) continue;
    // What is still running may keep writing, so only as much is owed as the buffer holds.
    long owed =
        output == kTerminal ? kTerminalCapacity : ::fcntl(outputs_[output]->fd(), F_GETPIPE_SZ);
    for (std::size_t count = 1; owed >= 0 && count > 0; owed -= static_cast<long>(count)) {
      count = read_once(output);
    }
  }
}

void CommandStreams::close(Channel channel) {
  std::optional<io::Socket>& output = outputs_[channel == Channel::kStdout ? 0 : 1];
  if (output) output->close();
}

void CommandStreams::close_all() {
  if (input_) input_->close();
  for (std::optional<io::Socket>& output : outputs_) {
    if (output) output->close();
  }
}

io::Task<> CommandStreams::write_input(std::string bytes) {
  bool open = input_ && input_->fd() >= 0;
  const bool ends = open && bytes.empty();
  if (termios modes{}; ends && ::tcgetattr(input_->fd(), &modes) == 0) {
    // Within a line, the first only sends that line on.
    const bool in_line = !at_line_start_ && (modes.c_lflag & ICANON) != 0;
    bytes.assign(in_line ? 2 : 1, static_cast<char>(modes.c_cc[VEOF]));
  }
  if (!bytes.empty()) at_line_start_ = bytes.back() == '\n' || bytes.back() == '\r';
  for (std::string_view rest = bytes; open && !rest.empty();) {
    const ssize_t count = ::write(input_->fd(), rest.data(), rest.size());
    open = count >= 0 || errno == EAGAIN;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
    if (open && !rest.empty()) open = co_await input_->writable();
  }
  if (ends) input_->close();
}

void CommandStreams::tell(std::string message, sys::Fd descriptor) {
  if (!has_client_ || outbox_.size() >= kMaxWaitingMessages) return;
  outbox_.push_back({Channel::kMessage, std::move(message), std::move(descriptor)});
  outbox_changed_.notify();
}

void CommandStreams::tell_last(std::string message) {
  if (input_) input_->close();
  if (std::exchange(has_client_, false)) outbox_.push_back({Channel::kMessage, std::move(message)});
  outbox_changed_.notify();
}

io::Task<std::optional<CommandStreams::Outgoing>> CommandStreams::next() {
  std::optional<Outgoing> frame;
  while (has_client_ && outbox_.empty()) co_await outbox_changed_.wait();
  if (outbox_.empty()) co_return frame;
  frame = std::move(outbox_.front());
  outbox_.pop_front();
  if (outbox_.empty()) outbox_changed_.notify();
  co_return frame;
}

bool CommandStreams::detach() {
  const bool early = std::exchange(has_client_, false) || !outbox_.empty();
  outbox_.clear();
  outbox_changed_.notify();
  return early;
}

}  // namespace cordon::supervisor
