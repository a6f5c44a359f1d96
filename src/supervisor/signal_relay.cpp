#include "signal_relay.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <utility>

#include "cordon/sys/error.hpp"
#include "process_state.hpp"

namespace cordon::supervisor {

SignalRelay::SignalRelay() : ending_(ending_signals()) {
  const sigset_t forwarded = forwarded_signals();
  signals_.reset(
      sys::check(::signalfd(-1, &forwarded, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

std::optional<SignalRelay::Signal> SignalRelay::next(Terminal* terminal) {
  for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const int signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGTSTP) asked_to_stop_ = true;
    if (terminal != nullptr && (signal == SIGWINCH || signal == SIGCONT)) terminal->resume();
    if (terminal != nullptr && signal == SIGWINCH) continue;
    // What a terminal sends, it sends to a whole job.
    const bool to_group = info.ssi_code == SI_KERNEL || signal == SIGTSTP || signal == SIGCONT;
    return Signal{signal, to_group, ::sigismember(&ending_, signal) == 1};
  }
  return std::nullopt;
}

void SignalRelay::follow_stop(Terminal* terminal) {
  const bool by_key = terminal != nullptr && terminal->is_held();
  const bool by_signal = std::exchange(asked_to_stop_, false);
  if (!by_key && !by_signal) return;
  if (terminal != nullptr) terminal->release();
  stop_like_a_job(by_signal ? ::getpid() : 0);
}

}  // namespace cordon::supervisor
