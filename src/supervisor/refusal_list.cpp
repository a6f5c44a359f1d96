#include "refusal_list.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include <tuple>
#include "cordon/sys/message.hpp"

namespace cordon::supervisor {
namespace {

constexpr std::size_t kMaxListed = 50;
constexpr std::size_t kMaxSummedUp = 6;

void add_once(std::vector<std::string>& words, const std::string& word) {
  if (!word.empty() && std::ranges::count(words, word) == 0) words.push_back(word);
}

std::string joined(const std::vector<std::string>& words, const std::string& separator) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : separator) + word;
  return text;
}

}  // namespace

void RefusalList::add(Refusal refusal) {
  refusal.line = sys::printable(refusal.line);
  if (!empty() && latest_.back().line == refusal.line) return;
  std::erase_if(latest_, [&](const Refusal& listed) { return listed.line == refusal.line; });
  if (latest_.size() == kMaxListed) latest_.pop_front();
  latest_.push_back(std::move(refusal));
  write_file();
}

void RefusalList::show_in(sys::Fd file) {
  file_ = std::move(file);
  if (!empty() || !waiting_.empty()) write_file();
}

void RefusalList::add_waiting(std::uint64_t id, const std::string& line) {
  if (waiting_.size() == kMaxListed) return;
  waiting_.emplace(id, sys::printable(line));
  write_file();
}

void RefusalList::remove_waiting(std::uint64_t id) {
  if (waiting_.erase(id) > 0) write_file();
}

void RefusalList::write_file() const {
  if (!file_) return;
  std::string text;
  for (const Refusal& refusal : latest_) text += refusal.line + '\n';
  for (const auto& [id, line] : waiting_) text += line + '\n';
  // It fails only where the command has filled its own tmpfs. The report is the record.
  const ssize_t written = ::pwrite(file_.get(), text.data(), text.size(), 0);
  std::ignore = ::ftruncate(file_.get(), std::max<ssize_t>(written, 0));
}

std::vector<std::string> RefusalList::summary() const {
  const std::size_t shown = std::min(latest_.size(), kMaxSummedUp);
  std::vector<std::string> destinations;
  std::vector<std::string> flags;
  for (std::size_t i = latest_.size() - shown; i < latest_.size(); ++i) {
    add_once(destinations, latest_[i].destination);
    add_once(flags, latest_[i].flag);
  }
  std::vector<std::string> lines = {"refused during the run: " + joined(destinations, ", ")};
  if (shown < latest_.size()) lines.back() += " and more, which --report FILE lists";
  if (!flags.empty()) lines.push_back("if the command needs that, add " + joined(flags, " "));
  return lines;
}

}  // namespace cordon::supervisor
