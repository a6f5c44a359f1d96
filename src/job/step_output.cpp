#include "step_output.hpp"

#include <algorithm>
#include <utility>

#include "cordon/policy/text.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::job {
namespace {

constexpr std::size_t kTailSize = 16 << 10;
/// A service's longer lines are broken.
constexpr std::size_t kMaxLineBytes = 16 << 10;

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t start = 0; (start = text.find("\x1b[")) != std::string_view::npos;) {
    const std::size_t end = text.find_first_not_of("0123456789;", start + 2);
    const bool colour = end != std::string_view::npos && text[end] == 'm';
    plain += text.substr(0, colour ? start : start + 1);
    text.remove_prefix((colour ? end : start) + 1);
  }
  return plain.append(text);
}

}  // namespace

StepOutput::StepOutput(Log& log, Shown shown, std::string_view label)
    : log_(log), shown_(shown), label_('[' + sys::printable(log.masker().mask(label)) + "] ") {
  const CommandReader commands(shown == Shown::kAsItComes ? log.annotations()
                                                          : std::vector<std::string_view>());
  filters_.fill({commands, log.masker()});
}

void StepOutput::write(Log::Stream stream, std::string_view bytes) {
  if (log_.merged()) return take(Log::kOut, filters_[Log::kOut].commands.feed(bytes));
  Filter& filter = filters_.at(stream);
  for (CommandReader::Piece& piece : filter.commands.feed(bytes)) {
    const auto* command = std::get_if<WorkflowCommand>(&piece);
    if (command == nullptr || command->name != WorkflowCommand::kAddMask) {
      filter.held.push_back(std::move(piece));
    } else if (!withheld()) {
      obey(*command);
    }
  }
  const Log::Stream other = stream == Log::kOut ? Log::kErr : Log::kOut;
  take(other, std::exchange(filters_.at(other).held, {}));
}

void StepOutput::flush() {
  for (const Log::Stream stream : {Log::kOut, Log::kErr}) {
    Filter& filter = filters_.at(stream);
    take(stream, std::exchange(filter.held, {}));
    take(stream, filter.commands.finish());
    show(stream, filter.masker.finish());
    if (filter.mid_line) show(stream, "\n");
  }
}

std::string StepOutput::tail() const {
  const std::string tail = log_.masker().mask(without_colours(tail_));
  return tail.substr(tail.size() - std::min(tail.size(), kTailSize));
}

void StepOutput::take(Log::Stream stream, std::vector<CommandReader::Piece> pieces) {
  for (CommandReader::Piece& piece : pieces) {
    if (withheld()) return;
    if (const std::string* text = std::get_if<std::string>(&piece)) {
      show(stream, filters_.at(stream).masker.feed(*text));
    } else {
      WorkflowCommand& command = std::get<WorkflowCommand>(piece);
      // What the masker holds back came first.
      if (command.name != WorkflowCommand::kAddMask)
        show(stream, filters_.at(stream).masker.finish());
      obey(std::move(command));
    }
  }
}

void StepOutput::obey(WorkflowCommand command) {
  if (command.name != WorkflowCommand::kAddMask) {
    command.data = log_.masker().mask(command.data);
    for (auto& [key, value] : command.properties) value = log_.masker().mask(value);
    add_to_tail(command.name + ": " + command.data + '\n');
    return log_.annotate(std::move(command));
  }
  if (!command.too_long && log_.add_mask(command.data)) return;
  log_.withhold_output();
  log_.say_masked(
      "cannot mask a value, so the rest of the job's output is withheld: " +
      std::string(command.too_long
                      ? "an ::add-mask:: line may have 16 KiB"
                      : "a job's ::add-mask:: values may have 1,000 lines and 128 KiB"));
}

void StepOutput::add_to_tail(std::string_view masked) {
  if (tail_.size() > 2 * kTailSize) tail_.erase(0, tail_.size() - kTailSize);
  tail_ += masked;
}

void StepOutput::show(Log::Stream stream, std::string_view masked) {
  if (masked.empty()) return;
  add_to_tail(masked);
  Filter& filter = filters_.at(stream);
  filter.mid_line = masked.back() != '\n';
  if (shown_ == Shown::kAsItComes) log_.write(stream, masked);
  if (shown_ == Shown::kByLine) show_lines(filter.line += masked);
}

/// A carriage return would go back over the label, so it ends a line too.
void StepOutput::show_lines(std::string& pending) {
  std::string lines;
  std::string_view rest = pending;
  while (true) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), kMaxLineBytes);
    if (end >= rest.size() || rest.substr(end) == "\r") break;
    lines.append(label_).append(rest.substr(0, end)) += '\n';
    rest.remove_prefix(end);
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
  }
  pending.erase(0, pending.size() - rest.size());
  if (!lines.empty()) log_.write_between_lines(lines);
}

}  // namespace cordon::job
