#include "log.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::job {
namespace {

constexpr std::size_t kMaxMaskBytes = 128 << 10;
constexpr std::size_t kMaxMaskLines = 1000;
/// How much of the services' output waits for the running step to end its line.
constexpr std::size_t kMaxWaitingBytes = 64 << 10;
constexpr int kPatienceMs = 1000;

bool is_true(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "true";
}

std::string as_text(std::string_view text) { return CommandEscaper().feed(sys::printable(text)); }

}  // namespace

CiSystem detect_ci_system() {
  if (is_true("GITHUB_ACTIONS")) return CiSystem::kGitHub;
  return is_true("GITLAB_CI") ? CiSystem::kGitLab : CiSystem::kNone;
}

// A runner reads the two streams apart and joins them as they come, which would move lines out of
// their fold.
Log::Log(CiSystem system, Cancellation& cancellation)
    : system_(system),
      cancellation_(cancellation),
      merged_(system != CiSystem::kNone || sys::same_file(STDOUT_FILENO, STDERR_FILENO)),
      outputs_{{{STDOUT_FILENO}, {STDERR_FILENO}}} {}

bool Log::add_mask(const std::string& secret) {
  if (policy::trimmed(secret).empty() || added_masks_.contains(secret)) return true;
  mask_bytes_ += secret.size();
  mask_lines_ += 1 + std::ranges::count_if(secret, [](char c) { return c == '\n' || c == '\r'; });
  if (mask_bytes_ > kMaxMaskBytes || mask_lines_ > kMaxMaskLines) return false;
  added_masks_.insert(secret);
  masker_.add(secret);
  if (system_ == CiSystem::kGitHub) {
    interrupt(
        outputs_[kOut],
        WorkflowCommand{.name = std::string(WorkflowCommand::kAddMask), .data = secret}.line());
  }
  return true;
}

std::vector<std::string_view> Log::annotations() const {
  if (!annotates_ || system_ != CiSystem::kGitHub) return {};
  std::vector<std::string_view> names = {"error", "warning", "notice", "debug"};
  // Groups don't nest, so a step's own would end the step's section.
  if (sections_ == 0) names.insert(names.end(), {"group", "endgroup"});
  return names;
}

void Log::annotate(WorkflowCommand command) {
  // The runner copies these into its log, where the page that shows it looks for markers again.
  command.data =
      command.name == "group" ? as_text(command.data) : CommandEscaper().feed(command.data);
  interrupt(outputs_[kOut], command.line());
}

void Log::open_section(std::string_view title) {
  ++sections_;
  const std::string shown = as_text(masker_.mask(title));
  if (system_ == CiSystem::kNone) {
    say_masked("--- " + masker_.mask(title));
  } else if (system_ == CiSystem::kGitHub) {
    interrupt(outputs_[kOut], WorkflowCommand{.name = "group", .data = shown}.line());
  } else {
    interrupt(outputs_[kOut], gitlab_marker("start", "[collapsed=true]") + shown + '\n');
  }
}

void Log::close_section() {
  if (system_ == CiSystem::kGitHub) interrupt(outputs_[kOut], "::endgroup::\n");
  if (system_ == CiSystem::kGitLab) interrupt(outputs_[kOut], gitlab_marker("end", "") + '\n');
}

void Log::write(Stream stream, std::string_view masked) {
  Output& output = outputs_.at(merged_ ? kOut : stream);
  const std::size_t whole_lines = output.waiting.empty() ? 0 : masked.rfind('\n') + 1;
  if (whole_lines > 0) {
    emit(output, masked.substr(0, whole_lines));
    interrupt(output, "");
  }
  emit(output, masked.substr(whole_lines));
}

void Log::write_between_lines(std::string_view masked) {
  Output& output = outputs_[merged_ ? kOut : kErr];
  output.waiting += CommandEscaper().feed(masked);
  if (!output.mid_line || output.waiting.size() > kMaxWaitingBytes) interrupt(output, "");
}

void Log::say(std::string_view text) { say_masked(masker_.mask(text)); }

void Log::say_masked(std::string_view text) {
  interrupt(outputs_[merged_ ? kOut : kErr], sys::message_line(as_text(text)) + '\n');
}

void Log::emit(Output& output, std::string_view masked) {
  if (masked.empty()) return;
  output.mid_line = masked.back() != '\n';
  deliver(output, output.escaper.feed(masked));
}

/// The line end goes through the escaper, which must know that what follows starts a line.
void Log::interrupt(Output& output, std::string_view lines) {
  if (output.mid_line) emit(output, "\n");
  deliver(output, std::exchange(output.waiting, {}).append(lines));
}

/// A reader that stalls holds the step up, as in any pipeline, but not its time-out or
/// cancellation.
void Log::deliver(Output& output, std::string_view bytes) {
  while (!bytes.empty() && output.failure.empty()) {
    pollfd reader{output.fd, POLLOUT};
    if (::poll(&reader, 1, kPatienceMs) == 0) {
      const bool is_late = deadline_ && std::chrono::steady_clock::now() > *deadline_;
      if (is_late || cancellation_.requests() > 0) output.failure = "its reader has stalled";
      continue;
    }
    // A pipe that is writable takes this much without blocking.
    const ssize_t count =
        ::write(output.fd, bytes.data(), std::min<std::size_t>(bytes.size(), PIPE_BUF));
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EAGAIN && errno != EINTR) {
      output.failure = sys::error_text(errno);
    }
  }
  output.bytes_lost += bytes.size();
}

std::vector<std::string> Log::losses() const {
  std::vector<std::string> lines;
  for (const Output& output : outputs_) {
    if (output.failure.empty()) continue;
    lines.push_back(std::string("cannot write the job's log to standard ") +
                    (output.fd == STDOUT_FILENO ? "output: " : "error: ") + output.failure +
                    "; at least " + std::to_string(output.bytes_lost) + " bytes were lost");
  }
  return lines;
}

void Log::say_losses() {
  for (const std::string& line : losses()) deliver(outputs_[kErr], sys::message_line(line) + '\n');
}

std::string Log::gitlab_marker(std::string_view kind, std::string_view options) const {
  const std::string name = "cordon_" + std::to_string(::getpid()) + '_' + std::to_string(sections_);
  return "\x1b[0Ksection_" + std::string(kind) + ':' + std::to_string(std::time(nullptr)) + ':' +
         name + std::string(options) + "\r\x1b[0K";
}

}  // namespace cordon::job
