// The Journal's record of a named sandbox's commands, rule changes and questions.

#include <algorithm>

#include "events.hpp"
#include "journal.hpp"

namespace cordon::supervisor {
namespace {

constexpr std::size_t kMaxQuestionLines = 20;
constexpr std::size_t kMaxQuestionsKept = 4096;

}  // namespace

std::string Journal::command_for(std::string flag) const {
  if (audience_.name.empty() || flag.empty()) return "";
  const bool is_private = flag.starts_with("--allow-private ");
  return "cordon allow " + audience_.name + (is_private ? " --private" : "") +
         flag.substr(flag.find(' '));
}

std::string Journal::describe(const egress::Attempt& attempt) const {
  const policy::Destination& destination = attempt.destination;
  const std::string ceiling = ceiling_against_ ? ceiling_against_(destination, attempt.reason) : "";
  const std::string line = policy::describe(destination, attempt.reason, attempt.detail, ceiling);
  const auto denies_it = [&](const RuleChange& change) {
    const policy::Rule& rule = change.rule;
    // A look-up has no port.
    return rule.kind == policy::RuleKind::kDeny &&
           rule.matches({destination.host,
                         destination.port != 0 ? destination.port : rule.ports.front().first});
  };
  if (attempt.reason == policy::Reason::kDeniedByRule && std::ranges::any_of(changes_, denies_it)) {
    return line.substr(0, line.rfind(';')) +
           "; it was denied while the sandbox ran, which lasts until you start that again";
  }
  const std::string command =
      ceiling.empty() ? command_for(policy::allowing_flag(destination, attempt.reason)) : "";
  return command.empty() ? line : line + ", or now with `" + command + '`';
}

void Journal::changed(const RuleChange& change) {
  changes_.push_back(change);
  emit([&](std::chrono::milliseconds) { return rule_event(change); });
  detail("added " + change.rule.flag());
}

void Journal::exec_started(std::uint64_t id, const std::vector<std::string>& command,
                           bool is_file_call) {
  emit([&](std::chrono::milliseconds time) { return exec_event(time, id, command, is_file_call); });
}

void Journal::exec_ended(std::uint64_t id, std::string_view outcome, int exit_code) {
  emit([&](std::chrono::milliseconds time) { return exit_event(time, id, outcome, exit_code); });
}

std::string Journal::waiting_line(const Question& question) const {
  return question.destination.text() +
         " waits for an answer; in another terminal, run `cordon watch " + audience_.name +
         "` or `" +
         command_for(policy::allowing_flag(question.destination, policy::Reason::kNotListed)) + '`';
}

void Journal::waits(const Question& question) const {
  if (on_waiting) on_waiting(question, waiting_line(question));
}

// The line only tells. Nothing that is typed on this terminal, which the command reads and can
// draw on, answers anything.
void Journal::asked(const Question& question) {
  emit([&](std::chrono::milliseconds) { return question_event(question); });
  const std::string line = waiting_line(question);
  refusals_.add_waiting(question.id, line);
  if (verbosity_ == Verbosity::kQuiet || screen_is_taken()) return;
  if (++questions_said_ <= kMaxQuestionLines) say(line);
  if (questions_said_ == kMaxQuestionLines) say("further questions are shown only by cordon watch");
}

void Journal::answered(const Question& question) {
  emit([&](std::chrono::milliseconds time) { return answer_event(time, question); });
  refusals_.remove_waiting(question.id);
  // An answer that became a rule is among the changes too, so a flood hides none of those.
  if (questions_.size() < kMaxQuestionsKept) return questions_.push_back(question);
  ++questions_omitted_;
}

}  // namespace cordon::supervisor
