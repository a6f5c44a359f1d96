#include "questions.hpp"

#include <vector>

namespace cordon::supervisor {

io::Task<std::optional<egress::Attempt>> Questions::ask(policy::Destination destination) {
  std::string why;
  const bool askable = !ended_ && judge_.asks(destination) &&
                       request_.ceiling_against(destination, policy::Reason::kNotListed).empty();
  const std::shared_ptr<Open> open = askable ? join(destination) : nullptr;
  if (open) {
    const Question& question = open->question;
    journal_.waits(question);
    if (!question.answer) co_await open->answered.wait(open->deadline);
    close(question.id, Answer::kTimedOut);
    if (question.answer == Answer::kRefused) why = "the answer was no";
    if (question.answer == Answer::kEnded) why = "the run ended before an answer";
    if (question.answer == Answer::kTimedOut) {
      why = "no answer in " + policy::duration_text(question.timeout);
    }
  } else if (askable) {
    why = "too many questions are open";
  }
  const policy::Decision decision = judge_.decide(destination);
  std::optional<egress::Attempt> refusal;
  if (!decision.allowed()) refusal = egress::Attempt{destination, decision.reason, why};
  co_return refusal;
}

std::shared_ptr<Questions::Open> Questions::join(const policy::Destination& destination) {
  if (const auto known = ids_.find(destination); known != ids_.end()) {
    const std::shared_ptr<Open>& open = open_.at(known->second);
    ++open->question.count;
    return open;
  }
  if (open_.size() == kMaxOpen) return nullptr;
  const std::chrono::milliseconds timeout =
      judge_.policy().ask_timeout.value_or(policy::NetworkPolicy::kDefaultAskTimeout);
  const auto open = std::make_shared<Open>(Open{
      {.id = ++last_id_, .destination = destination, .time = journal_.now(), .timeout = timeout},
      io::after(timeout)});
  ids_.emplace(destination, last_id_);
  open_.emplace(last_id_, open);
  journal_.asked(open->question);
  return open;
}

void Questions::close(std::uint64_t id, Answer answer) {
  const auto entry = open_.extract(id);
  if (!entry) return;
  Open& open = *entry.mapped();
  ids_.erase(open.question.destination);
  open.question.answer = answer;
  journal_.answered(open.question);
  open.answered.notify();
}

void Questions::reconsider() {
  for (auto next = open_.begin(); next != open_.end();) {
    const Question& question = (next++)->second->question;
    if (judge_.asks(question.destination)) continue;
    const bool allowed = judge_.decide(question.destination).allowed();
    close(question.id, allowed ? Answer::kAllowed : Answer::kDenied);
  }
}

void Questions::end() {
  ended_ = true;
  while (!open_.empty()) close(open_.begin()->first, Answer::kEnded);
}

}  // namespace cordon::supervisor
