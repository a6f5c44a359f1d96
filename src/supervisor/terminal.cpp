#include "terminal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"

namespace cordon::supervisor {
namespace {

/// No signal tells of a new foreground group or of a pty's new modes, so they are polled.
constexpr int kLookEveryMs = 40;
/// How many looks input must lie unread before a pipeline's command gets it.
constexpr int kLooksBeforeTaking = 3;

bool same_input_modes(const termios& a, const termios& b) {
  return a.c_iflag == b.c_iflag && a.c_lflag == b.c_lflag && std::ranges::equal(a.c_cc, b.c_cc);
}

bool is_readable(int fd) {
  pollfd readable{.fd = fd, .events = POLLIN};
  return ::poll(&readable, 1, 0) > 0;
}

}  // namespace

class Terminal::State {
 public:
  State(sys::Fd input, sys::Fd output, bool interactive)
      : input_(std::move(input)),
        output_(std::move(output)),
        wake_(sys::check(::eventfd(0, EFD_CLOEXEC), "watch the terminal")) {
    sys::check(::tcgetattr(input_.get(), &original_), "read the terminal's modes");
    initial_ = original_;
    if (!in_foreground() || (original_.c_lflag & ICANON) == 0) {
      // These are the modes of whoever has the terminal now, such as a shell's line editor.
      initial_.c_iflag |= ICRNL;
      initial_.c_lflag |= ICANON | ECHO | ISIG | IEXTEN;
      initial_.c_oflag |= OPOST;
    }
    if (!interactive) {
      initial_.c_lflag |= EXTPROC;
      if ((original_.c_oflag & OPOST) != 0) initial_.c_oflag &= ~OPOST;
    }
  }

  const termios& initial() const { return initial_; }

  winsize size() const {
    winsize size{};
    ::ioctl(input_.get(), TIOCGWINSZ, &size);
    return size;
  }

  void attach(sys::Fd master) {
    master_ = std::move(master);
    set_released(false);
  }

  OutputPump relay_output(int done) const {
    return {"the terminal", sys::duplicate(master_.get()), sys::duplicate(output_.get()),
            sys::duplicate(done)};
  }

  void pass_size_on() const {
    const winsize current = size();
    ::ioctl(master_.get(), TIOCSWINSZ, &current);
  }

  bool reads_keys() const {
    termios inner{};
    return ::tcgetattr(master_.get(), &inner) == 0 && (inner.c_lflag & ICANON) == 0;
  }

  std::optional<termios> held() {
    const std::lock_guard lock(mutex_);
    return held_;
  }

  void set_released(bool released) {
    const std::lock_guard lock(mutex_);
    released_ = released;
    follow();
    ::eventfd_write(wake_.get(), 1);
  }

  void relay_input() {
    for (int looks_unread = 0;;) {
      const InputMode mode = look();
      const bool take = mode == InputMode::kRaw || mode == InputMode::kMirrored ||
                        (mode == InputMode::kShared && looks_unread >= kLooksBeforeTaking);
      pollfd watched[] = {{.fd = wake_.get(), .events = POLLIN},
                          {.fd = take ? input_.get() : -1, .events = POLLIN}};
      ::poll(watched, std::size(watched), mode == InputMode::kRaw ? -1 : kLookEveryMs);
      if (eventfd_t ignored = 0; watched[0].revents != 0) {
        ::eventfd_read(wake_.get(), &ignored);
      } else if (watched[1].revents != 0) {
        if ((watched[1].revents & POLLHUP) != 0 || !forward(mode)) return;
      } else {
        looks_unread = is_readable(input_.get()) ? looks_unread + 1 : 0;
      }
    }
  }

 private:
  enum class InputMode {
    kAway,      ///< cordon is in the background, or has released the terminal: it reads nothing.
    kShared,    ///< In a pipeline: it reads only what nobody else does.
    kMirrored,  ///< In a pipeline whose command has changed the modes: the caller's follows.
    kRaw,       ///< Interactive: every byte goes to the private terminal.
  };

  /// A terminal that isn't this process's controlling one has no background.
  bool in_foreground() const {
    const pid_t group = ::tcgetpgrp(input_.get());
    return group <= 0 || group == ::getpgrp();
  }

  InputMode look() {
    const std::lock_guard lock(mutex_);
    return follow();
  }

  /// Puts the caller's terminal in the mode that the private one calls for.
  InputMode follow() {
    termios inner{};
    if (!in_foreground()) {
      held_.reset();
      return InputMode::kAway;
    }
    const bool away = released_ || ::tcgetattr(master_.get(), &inner) != 0;
    const bool external = (inner.c_lflag & EXTPROC) != 0;
    if (away || (external && same_input_modes(inner, initial_))) {
      if (held_) ::tcsetattr(input_.get(), TCSANOW, &original_);
      held_.reset();
      return away ? InputMode::kAway : InputMode::kShared;
    }
    if (!held_) ::tcgetattr(input_.get(), &original_);
    termios wanted = original_;
    if (external) {
      wanted.c_iflag = inner.c_iflag;
      wanted.c_lflag = inner.c_lflag & ~EXTPROC;
      wanted.c_cc[VMIN] = 1;
      wanted.c_cc[VTIME] = 0;
    } else {
      ::cfmakeraw(&wanted);
    }
    if (!held_ || !same_input_modes(*held_, wanted)) ::tcsetattr(input_.get(), TCSANOW, &wanted);
    held_ = wanted;
    return external ? InputMode::kMirrored : InputMode::kRaw;
  }

  bool forward(InputMode mode) {
    char buffer[4096];
    ssize_t count = ::read(input_.get(), buffer, sizeof buffer);
    // EIO: cordon has just been put in the background.
    if (count < 0) return errno == EAGAIN || errno == EIO;
    if (count == 0 && mode != InputMode::kRaw) {
      buffer[0] = static_cast<char>(initial_.c_cc[VEOF]);
      count = 1;
    }
    return sys::write_all(master_.get(), {buffer, static_cast<std::size_t>(count)});
  }

  sys::Fd input_;
  sys::Fd output_;
  sys::Fd wake_;
  sys::Fd master_;
  termios initial_{};  ///< The private terminal's first modes.

  std::mutex mutex_;
  termios original_{};
  std::optional<termios> held_;
  bool released_ = true;
};

std::optional<Terminal> Terminal::among(std::span<const init::PassedFd> passed) {
  std::vector<int> numbers;
  for (const init::PassedFd& fd : passed) {
    if (fd.source == init::PassedFd::kTerminal) numbers.push_back(fd.number);
  }
  if (numbers.empty()) return std::nullopt;
  const bool interactive = numbers.size() > 1 && numbers[0] == 0 && numbers[1] == 1;
  const int output = numbers[0] == 0 && numbers.size() > 1 ? numbers[1] : numbers[0];
  return Terminal(
      std::make_shared<State>(sys::duplicate(numbers[0]), sys::duplicate(output), interactive));
}

Terminal::~Terminal() {
  if (state_) release();
}

init::TerminalSettings Terminal::settings() const { return {state_->initial(), state_->size()}; }

OutputPump Terminal::attach(sys::Fd master, int done) {
  attach_input(std::move(master));
  return state_->relay_output(done);
}

void Terminal::attach_input(sys::Fd master) {
  state_->attach(std::move(master));
  sys::start_thread([state = state_] { state->relay_input(); }).detach();
}

bool Terminal::is_held() const { return state_->held().has_value(); }

bool Terminal::is_full_screen() const { return state_->reads_keys(); }

bool Terminal::needs_carriage_return() const {
  const std::optional<termios> held = state_->held();
  return held && (held->c_oflag & OPOST) == 0;
}

void Terminal::release() { state_->set_released(true); }

void Terminal::resume() {
  state_->set_released(false);
  state_->pass_size_on();
}

}  // namespace cordon::supervisor
