#include "workflow_command.hpp"

#include <algorithm>
#include <optional>

#include "cordon/policy/text.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::job {
namespace {

using policy::lower_case;

constexpr std::string_view kOldMask = "##[add-mask]";
constexpr std::string_view kProperties[] = {"title", "file", "line", "endLine", "col", "endColumn"};

// The characters that each part of a command writes as %XX.
constexpr std::string_view kInData = "%\r\n";
constexpr std::string_view kInProperty = "%\r\n:,";
constexpr std::string_view kInOldData = "%\r\n;]";

std::string code_of(char c) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'%', kDigits[c / 16], kDigits[c % 16]};
}

std::string encoded(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) result += policy::has(special, c) ? code_of(c) : std::string(1, c);
  return result;
}

std::string decoded(std::string_view text, std::string_view special) {
  std::string result;
  while (!text.empty()) {
    const auto* const meant =
        std::ranges::find_if(special, [&](char c) { return text.starts_with(code_of(c)); });
    result += meant != special.end() ? *meant : text.front();
    text.remove_prefix(meant != special.end() ? 3 : 1);
  }
  return result;
}

std::optional<WorkflowCommand> parse(std::string_view line) {
  if (line.starts_with('#')) {
    return WorkflowCommand{.name = std::string(WorkflowCommand::kAddMask),
                           .data = decoded(line.substr(kOldMask.size()), kInOldData)};
  }
  const std::size_t end = line.find("::", 2);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view head = line.substr(2, end - 2);
  const std::size_t space = std::min(head.find(' '), head.size());
  WorkflowCommand command{.name = lower_case(head.substr(0, space)),
                          .data = decoded(line.substr(end + 2), kInData)};
  for (const std::string_view pair : sys::split(policy::trimmed(head.substr(space)), ',')) {
    for (const std::string_view key : kProperties) {
      if (lower_case(pair).starts_with(lower_case(key) + '=')) {
        command.properties.emplace_back(key, decoded(pair.substr(key.size() + 1), kInProperty));
      }
    }
  }
  return command;
}

}  // namespace

std::string WorkflowCommand::line() const {
  std::string text = "::" + name;
  char separator = ' ';
  for (const auto& [key, value] : properties) {
    text += std::exchange(separator, ',') + key + '=' + encoded(value, kInProperty);
  }
  return text + "::" + encoded(data, kInData) + '\n';
}

CommandReader::CommandReader(const std::vector<std::string_view>& others)
    : openings_{std::string(kOldMask)} {
  std::vector<std::string_view> names = others;
  names.push_back(WorkflowCommand::kAddMask);
  for (const std::string_view name : names) {
    for (const char* after : {"::", " "}) openings_.push_back("::" + std::string(name) + after);
  }
}

std::vector<CommandReader::Piece> CommandReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    std::size_t taken = 1;
    if (state_ == State::kLineStart) {
      start_line(bytes.front());
    } else {
      // The runner ends a line at either.
      taken = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; }) -
              bytes.begin();
      continue_line(bytes.substr(0, taken), bytes.substr(taken, 1));
      taken = std::min(taken + 1, bytes.size());
    }
    bytes.remove_prefix(taken);
  }
  return std::exchange(pieces_, {});
}

std::vector<CommandReader::Piece> CommandReader::finish() {
  if (state_ == State::kCommand) end_command("");
  add_text(std::exchange(held_, {}));
  state_ = State::kLineStart;
  return std::exchange(pieces_, {});
}

void CommandReader::start_line(char next) {
  if (std::exchange(skips_line_feed_, false) && next == '\n') return;
  if (held_.empty() && (next == ' ' || next == '\t')) return add_text({&next, 1});
  held_ += next;
  const std::string start = lower_case(held_);
  const auto opening = std::ranges::find_if(
      openings_, [&](const std::string& one) { return one.starts_with(start); });
  if (opening == openings_.end()) {
    add_text(std::exchange(held_, {}));
    if (next != '\n' && next != '\r') state_ = State::kText;
  } else if (opening->size() == start.size()) {
    state_ = State::kCommand;
  }
}

void CommandReader::continue_line(std::string_view part, std::string_view line_end) {
  if (state_ == State::kText) add_text(part);
  if (state_ == State::kCommand) held_ += part;
  if (held_.size() > kMaxLineBytes) {
    const std::string line = std::exchange(held_, {});
    const std::string mask(WorkflowCommand::kAddMask);
    const bool is_secret = line.starts_with('#') || lower_case(line).starts_with("::" + mask);
    state_ = is_secret ? State::kDropping : State::kText;
    if (is_secret) pieces_.emplace_back(WorkflowCommand{.name = mask, .too_long = true});
    if (!is_secret) add_text(line);
  }
  if (line_end.empty()) return;
  if (state_ == State::kText) add_text(line_end);
  if (state_ == State::kCommand) end_command(line_end);
  state_ = State::kLineStart;
}

void CommandReader::end_command(std::string_view line_end) {
  const std::string line = std::exchange(held_, {});
  std::optional<WorkflowCommand> command = parse(line);
  if (!command) return add_text(line + std::string(line_end));
  pieces_.emplace_back(std::move(*command));
  skips_line_feed_ = line_end == "\r";
}

void CommandReader::add_text(std::string_view text) {
  if (text.empty()) return;
  if (pieces_.empty() || !std::holds_alternative<std::string>(pieces_.back())) {
    pieces_.emplace_back();
  }
  std::get<std::string>(pieces_.back()) += text;
}

}  // namespace cordon::job
