#include "cordon/job/log.hpp"

#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <utility>

#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "same_file.hpp"

namespace cordon::job {
namespace {

constexpr std::size_t kTailSize = 16 << 10;

bool is_true(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "true";
}

/// GitHub decodes %0A and its like in a command's data.
std::string github_data(std::string_view text) {
  std::string data;
  for (const char c : text) data += c == '%' ? "%25" : std::string(1, c);
  return data;
}

}  // namespace

CiSystem detect_ci_system() {
  if (is_true("GITHUB_ACTIONS")) return CiSystem::kGitHub;
  return is_true("GITLAB_CI") ? CiSystem::kGitLab : CiSystem::kNone;
}

// A runner reads the two streams apart and joins them as they come, which would move lines out of
// their fold.
Log::Log(CiSystem system)
    : system_(system),
      merged_(system != CiSystem::kNone || same_file(STDOUT_FILENO, STDERR_FILENO)),
      outlets_{{{STDOUT_FILENO}, {STDERR_FILENO}}} {}

void Log::mask_with(const Masker& masker) {
  for (Outlet& outlet : outlets_) outlet.masker = masker;
}

void Log::open_section(std::string_view title) {
  ++sections_;
  if (system_ == CiSystem::kNone) {
    say("--- " + std::string(title));
  } else if (system_ == CiSystem::kGitHub) {
    sys::write_all(STDOUT_FILENO, "::group::" + github_data(as_text(title)) + '\n');
  } else {
    sys::write_all(STDOUT_FILENO,
                   gitlab_marker("start", "[collapsed=true]") + as_text(title) + '\n');
  }
}

void Log::close_section() {
  if (system_ == CiSystem::kGitHub) sys::write_all(STDOUT_FILENO, "::endgroup::\n");
  if (system_ == CiSystem::kGitLab) sys::write_all(STDOUT_FILENO, gitlab_marker("end", "") + '\n');
}

void Log::write(Stream stream, std::string_view bytes) {
  Outlet& outlet = outlets_.at(merged_ ? kOut : stream);
  emit(outlet, outlet.masker.feed(bytes));
}

void Log::flush() {
  for (Outlet& outlet : outlets_) {
    emit(outlet, outlet.masker.finish());
    if (outlet.mid_line) emit(outlet, "\n");
  }
}

void Log::say(std::string_view text) {
  sys::write_all(merged_ ? STDOUT_FILENO : STDERR_FILENO, sys::message_line(as_text(text)) + '\n');
}

std::string Log::take_tail() {
  if (tail_.size() > kTailSize) tail_.erase(0, tail_.size() - kTailSize);
  return std::exchange(tail_, {});
}

void Log::emit(Outlet& outlet, std::string_view masked) {
  if (masked.empty()) return;
  if (tail_.size() > 2 * kTailSize) tail_ = take_tail();
  tail_ += masked;
  outlet.mid_line = masked.back() != '\n';
  sys::write_all(outlet.fd, outlet.defuser.feed(masked));
}

std::string Log::as_text(std::string_view text) const {
  return Defuser().feed(sys::printable(outlets_[kOut].masker.mask(text)));
}

std::string Log::gitlab_marker(std::string_view kind, std::string_view options) const {
  const std::string name = "cordon_" + std::to_string(::getpid()) + '_' + std::to_string(sections_);
  return "\x1b[0Ksection_" + std::string(kind) + ':' + std::to_string(std::time(nullptr)) + ':' +
         name + std::string(options) + "\r\x1b[0K";
}

}  // namespace cordon::job
