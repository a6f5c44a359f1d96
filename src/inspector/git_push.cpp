#include "git_push.hpp"

#include <algorithm>
#include <cstdio>

#include "cordon/policy/text.hpp"

namespace cordon::inspector::git {
namespace {

using wire::Progress;

constexpr std::size_t kLengthDigits = 4;
constexpr std::size_t kMaxLine = 65520;
constexpr std::string_view kFlush = "0000";

/// SHA-1 or SHA-256.
bool is_object_name(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool read_command(std::string_view line, Push& push) {
  constexpr std::string_view kShallow = "shallow ";
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.starts_with(kShallow)) return is_object_name(line.substr(kShallow.size()));
  // git reads capabilities from any line that has them.
  if (const std::size_t nul = line.find('\0'); nul != line.npos) {
    const std::string_view capabilities = line.substr(nul);
    push.reports |= capabilities.find("report-status") != line.npos;
    push.sideband |= capabilities.find("side-band-64k") != line.npos;
    push.has_options |= capabilities.find("push-options") != line.npos;
    line = line.substr(0, nul);
  }
  const std::size_t size = line.find(' ');
  if (size == line.npos || line.size() < 2 * size + 3 || line[2 * size + 1] != ' ') return false;
  const std::string_view wanted = line.substr(size + 1, size);
  const std::string_view ref = line.substr(2 * size + 2);
  if (!is_object_name(line.substr(0, size)) || !is_object_name(wanted) || policy::has(ref, ' ') ||
      std::ranges::any_of(ref, policy::is_control)) {
    return false;
  }
  push.updates.push_back({std::string(ref), wanted.find_first_not_of('0') == wanted.npos});
  return true;
}

std::string packet(std::string_view text) {
  text = text.substr(0, kMaxLine - kLengthDigits);
  char length[16];
  std::snprintf(length, sizeof length, "%04x", static_cast<unsigned>(text.size() + kLengthDigits));
  return std::string(length).append(text);
}

}  // namespace

wire::Parsed<Push> parse_push(std::string_view bytes) {
  wire::Parsed<Push> parsed;
  while (parsed.size < kMaxCommands) {
    const std::string_view rest = bytes.substr(parsed.size);
    if (rest.size() < kLengthDigits) return {};
    if (rest.starts_with(kFlush)) {
      return {Progress::kDone, std::move(parsed.value), parsed.size + kLengthDigits};
    }
    const std::size_t size =
        policy::whole_number<std::size_t>(rest.substr(0, kLengthDigits), 16).value_or(0);
    if (size <= kLengthDigits || size > kMaxLine) break;
    if (rest.size() < size) return {};
    if (!read_command(rest.substr(kLengthDigits, size - kLengthDigits), parsed.value)) break;
    parsed.size += size;
  }
  return {Progress::kInvalid};
}

std::string rejection(const Push& push, const std::vector<std::string>& reasons) {
  std::string report = packet("unpack ok\n");
  for (std::size_t i = 0; i < push.updates.size(); ++i) {
    report += packet("ng " + push.updates[i].ref + " " + reasons.at(i) + "\n");
  }
  report += kFlush;
  if (!push.sideband) return report;
  constexpr std::size_t kPiece = kMaxLine - kLengthDigits - 1;
  std::string banded;
  for (std::size_t at = 0; at < report.size(); at += kPiece) {
    banded += packet("\1" + report.substr(at, kPiece));
  }
  return banded.append(kFlush);
}

// JSON's parsers differ over repeated keys and over case, so this looks for the word itself.
bool is_lfs_download(std::string_view json) {
  const std::string text = policy::lower_case(json);
  const auto holds = [&](std::string_view word) { return text.find(word) != text.npos; };
  constexpr std::string_view kEscapedLetters[] = {"\\u004", "\\u005", "\\u006", "\\u007"};
  return holds("\"download\"") && !holds("\"upload\"") &&
         std::ranges::none_of(kEscapedLetters, holds) && !policy::has(text, '\0');
}

}  // namespace cordon::inspector::git
