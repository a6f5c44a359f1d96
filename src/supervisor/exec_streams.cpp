#include "exec_streams.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::supervisor {
namespace {

using control::Channel;
using control::Stream;

constexpr std::size_t kMaxWithheldLines = 100;

bool is_null(const struct stat& file) {
  return S_ISCHR(file.st_mode) && file.st_rdev == makedev(1, 3);
}

}  // namespace

ExecStreams::ExecStreams(control::ExecRequest& request) {
  std::vector<init::PassedFd> on_terminal;
  std::optional<dev_t> device;
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat file = {};
    sys::check(::fstat(number, &file), "pass descriptor " + std::to_string(number));
    Stream& stream = request.streams[number];
    if (is_null(file)) {
      stream = Stream::kNull;
    } else if (S_ISCHR(file.st_mode) && device.value_or(file.st_rdev) == file.st_rdev &&
               ::isatty(number) == 1) {
      device = file.st_rdev;
      stream = Stream::kTerminal;
      on_terminal.push_back({number, init::PassedFd::kTerminal});
    } else if (number == STDIN_FILENO) {
      stream = choose_input(file);
    } else {
      // One pipe for one file keeps the order of stdout and stderr.
      const bool joined = number == STDERR_FILENO && sys::same_file(STDOUT_FILENO, number);
      stream = joined ? Stream::kStdout : Stream::kPipe;
    }
    outputs_[number].fd = number;
  }
  std::optional<Terminal> terminal = Terminal::among(on_terminal);
  if (!terminal) return;
  const init::TerminalSettings settings = terminal_.emplace(std::move(*terminal)).settings();
  request.size = settings.size;
  request.modes = settings.modes;
  request.wants_master = true;
  outputs_[static_cast<int>(Channel::kTerminal)].fd = on_terminal.back().number;
}

Stream ExecStreams::choose_input(const struct stat& file) {
  if (S_ISDIR(file.st_mode)) sys::fail("pass descriptor 0", EISDIR);
  if (S_ISFIFO(file.st_mode)) {
    input_.read = sys::duplicate(STDIN_FILENO);
  } else {
    input_ = sys::make_pipe();
    input_is_file_ = S_ISREG(file.st_mode) && ::lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0;
  }
  return Stream::kDescriptor;
}

void ExecStreams::start(sys::Fd master) {
  if (terminal_) terminal_->attach_input(std::move(master));
  if (input_is_file_) {
    file_input_.emplace(sys::duplicate(STDIN_FILENO), std::move(input_));
  } else if (input_.write) {
    start_input_pump(sys::duplicate(STDIN_FILENO), std::move(input_.write));
  }
  input_.read.reset();
}

bool ExecStreams::write(Channel channel, std::string_view bytes) {
  Output& output = outputs_[static_cast<int>(channel)];
  if (output.error != 0 || sys::write_all(output.fd, bytes)) return true;
  output.error = errno;
  // A terminal that has hung up is a reader that has gone.
  if (errno == ECONNRESET || (errno == EIO && ::isatty(output.fd) == 0 && errno == EIO)) {
    output.error = EPIPE;
  }
  return false;
}

void ExecStreams::say(const std::string& text) {
  const bool shared = terminal_ && ::isatty(STDERR_FILENO) == 1;
  if (shared && terminal_->is_full_screen()) {
    if (withheld_.size() < kMaxWithheldLines) withheld_.push_back(text);
    return;
  }
  const bool raw = shared && terminal_->needs_carriage_return();
  sys::write_all(STDERR_FILENO, sys::message_line(text) + (raw ? "\r\n" : "\n"));
}

bool ExecStreams::finish() {
  file_input_.reset();
  if (terminal_) terminal_->release();
  for (const std::string& text : withheld_) sys::say(text);
  bool whole = true;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    int error = outputs_[number].error;
    // A network file system may report a failed write only now.
    if (error == 0 && ::close(sys::duplicate(number).release()) != 0) error = errno;
    if (error == 0 || error == EPIPE) continue;
    sys::say(std::string("some of the command's output to ") +
             (number == STDOUT_FILENO ? "stdout" : "stderr") +
             " was lost: " + sys::error_text(error));
    whole = false;
  }
  return whole;
}

}  // namespace cordon::supervisor
