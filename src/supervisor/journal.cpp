#include "journal.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "command_messages.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "events.hpp"

namespace cordon::supervisor {
namespace {

using namespace std::chrono;

constexpr std::size_t kMaxRefusalLines = 20;
constexpr std::size_t kMaxWithheldLines = 100;
constexpr std::size_t kMaxWarningsOfAKind = 20;
/// For each verdict, so that a flood of refusals can't push allowed connections out of the report.
constexpr std::size_t kMaxEntries = 4096;
constexpr milliseconds kPatienceAtEnd{1000};

}  // namespace

Journal::Journal(const RunRequest& request)
    : verbosity_(request.verbosity),
      ceiling_against_(request.ceiling_against),
      ceilings_(*request.ceilings),
      quiet_(request.policy.network.quiet),
      stderr_(STDERR_FILENO),
      events_(request.events_fd) {}

void Journal::say(const std::string& text) {
  if (screen_is_taken()) {
    if (withheld_.size() < kMaxWithheldLines) withheld_.push_back(text);
    return;
  }
  const bool raw = terminal_ != nullptr && terminal_->needs_carriage_return();
  stderr_.write(sys::message_line(with_proviso(text, ceilings_)) + (raw ? "\r\n" : "\n"));
  if (stderr_.has_backlog() && on_backlog) on_backlog();
}

void Journal::share_terminal(const Terminal* terminal) {
  terminal_ = terminal;
  for (const std::string& text : std::exchange(withheld_, {})) say(text);
}

/// Since the last call. The command usually writes to stderr itself, so only the kernel knows.
/// Where it doesn't tell, as of a socket, even cordon's own line goes unseen. It merges its
/// notices, so what is written at the same moment as a line of cordon's passes for part of that.
bool Journal::stderr_was_written() {
  if (!stderr_writes_) {
    stderr_writes_.reset(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    ::inotify_add_watch(stderr_writes_.get(), "/proc/self/fd/2", IN_MODIFY);
  }
  char events[4096];
  return ::read(stderr_writes_.get(), events, sizeof events) > 0;
}

std::set<std::string> Journal::hosts_reached() const {
  std::set<std::string> hosts;
  for (const auto& [key, entry] : network_) {
    if (policy::verdict_of(entry.reason) == policy::Verdict::kAllowed)
      hosts.insert(policy::host_text(entry.destination.host));
  }
  return hosts;
}

void Journal::sum_up(bool command_failed) {
  if (verbosity_ == Verbosity::kQuiet || refusals_.empty()) return;
  if (refusal_withheld_ || (command_failed && (refusal_buried_ || stderr_was_written()))) {
    for (const std::string& line : refusals_.summary()) say(line);
  }
}

milliseconds Journal::now() const {
  return duration_cast<milliseconds>(steady_clock::now() - start_);
}

void Journal::emit(const std::function<std::string(milliseconds)>& make_event) {
  const bool is_watched = audience_.is_read && audience_.is_read();
  if (!events_ && !is_watched) return;
  const std::string line = make_event(now());
  if (is_watched) audience_.publish(line);
  if (!events_) return;
  if (!events_->write(line)) ++events_lost_;
  if (events_->has_backlog() && on_backlog) on_backlog();
}

void Journal::warn(const std::string& text) {
  say(text);
  emit([&](milliseconds time) { return note_event(time, text); });
}

void Journal::note(const std::string& text) {
  if (verbosity_ != Verbosity::kQuiet) say(text);
  emit([&](milliseconds time) { return note_event(time, text); });
}

void Journal::warn_and_keep(const std::string& text, std::vector<std::string>& kept) {
  if (kept.size() > kMaxWarningsOfAKind || std::ranges::count(kept, text) > 0) return;
  kept.push_back(kept.size() < kMaxWarningsOfAKind ? text : "more of that kind are not listed");
  warn(kept.back());
}

void Journal::gap(const std::string& text) { warn_and_keep(text, gaps_); }

void Journal::lost(const std::string& text) { warn_and_keep(text, lost_); }

void Journal::detail(const std::string& text) {
  if (verbosity_ == Verbosity::kVerbose) say(text);
}

void Journal::timed(std::string_view who, std::string_view step, microseconds time) {
  char figure[32];
  std::snprintf(figure, sizeof figure, "%7.2f ms  ", duration<double, std::milli>(time).count());
  detail(std::string(figure).append(who).append(": ").append(step));
}

void Journal::started(const std::vector<std::string>& command) {
  emit([&](milliseconds time) { return start_event(time, command); });
}

NetworkEntry* Journal::entry_for(const egress::Attempt& attempt) {
  const Destinations::key_type key{attempt.destination, attempt.reason};
  if (const auto known = network_.find(key); known != network_.end()) return &known->second;
  std::size_t& entries = entries_by_verdict_[policy::verdict_of(attempt.reason)];
  if (entries == kMaxEntries) return nullptr;
  ++entries;
  const NetworkEntry entry{attempt.destination, attempt.reason, attempt.address, attempt.delegated};
  return &network_.emplace(key, entry).first->second;
}

void Journal::announce(const std::string& line, bool is_refusal) {
  if (verbosity_ == Verbosity::kQuiet) return;
  if (is_refusal && screen_is_taken()) {
    refusal_withheld_ = true;
  } else if (++refusals_said_ <= kMaxRefusalLines + 1) {
    refusal_buried_ |= stderr_was_written();
    say(refusals_said_ <= kMaxRefusalLines
            ? line
            : "further refusals are not shown; --report FILE lists them");
    refusal_buried_ |= !stderr_was_written();
  }
}

void Journal::attempted(const egress::Attempt& attempt) {
  emit([&](milliseconds time) { return network_event(time, attempt); });
  NetworkEntry* entry = entry_for(attempt);
  if (entry == nullptr) ++omitted_;
  if (entry != nullptr) entry->latest = now();
  if (entry != nullptr) entry->inspected |= attempt.inspected;
  const bool is_new = entry != nullptr && entry->count++ == 0;
  const policy::Destination& destination = attempt.destination;
  const policy::Verdict verdict = policy::verdict_of(attempt.reason);
  if (verdict == policy::Verdict::kAllowed) {
    if (!is_new) return;
    return detail("allowed " + destination.text() +
                  (attempt.delegated ? " (resolved by the proxy)" : " at " + attempt.address));
  }
  const auto silences_it = [&](const policy::Rule& rule) {
    // A look-up has no port.
    return rule.matches(
        {destination.host, destination.port != 0 ? destination.port : rule.ports.front().first});
  };
  if (verdict == policy::Verdict::kDenied && std::ranges::any_of(quiet_, silences_it)) {
    if (is_new) detail("refused " + destination.text() + " (network.quiet)");
    return;
  }
  const std::string ceiling = ceiling_against_ ? ceiling_against_(destination, attempt.reason) : "";
  const std::string line = describe(attempt);
  const bool is_refusal = verdict == policy::Verdict::kDenied;
  if (is_refusal) {
    const std::string flag =
        ceiling.empty() ? policy::allowing_flag(destination, attempt.reason) : "";
    const std::string why = " (" + std::string(policy::code_of(attempt.reason)) + ')';
    refusals_.add({destination.text() + (flag.empty() ? why : ""), line, flag});
  }
  if (is_new) announce(line, is_refusal);
}

void Journal::transferred(const egress::Attempt& attempt, std::uint64_t bytes_out,
                          std::uint64_t bytes_in) {
  if (NetworkEntry* entry = entry_for(attempt)) {
    entry->bytes_out += bytes_out;
    entry->bytes_in += bytes_in;
  }
  emit([&](milliseconds time) { return closed_event(time, attempt, bytes_out, bytes_in); });
}

bool Journal::catch_up() {
  const bool said = stderr_.flush();
  return (!events_ || events_->flush()) && said;
}

void Journal::close(Report& report) {
  on_backlog = nullptr;
  for (auto& [key, entry] : network_) report.network.push_back(std::move(entry));
  report.network_omitted = omitted_;
  report.changes = std::move(changes_);
  report.questions = std::move(questions_);
  report.questions_omitted = questions_omitted_;
  report.gaps.insert(report.gaps.end(), gaps_.begin(), gaps_.end());
  report.duration = now();
  if (events_) {
    const bool drained = events_->flush(kPatienceAtEnd);
    emit([&](milliseconds time) { return end_event(time, report, events_lost_); });
    const bool complete = drained && events_->flush(kPatienceAtEnd) && events_lost_ == 0;
    const int error = events_->error();
    events_.reset();
    if (!complete) {
      lost("--events is incomplete: " +
           (error != 0 ? sys::error_text(error) : "its reader fell behind"));
    }
  }
  report.lost = lost_;
  stderr_.flush(kPatienceAtEnd);
}

}  // namespace cordon::supervisor
