#include "masker.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "cordon/policy/text.hpp"

namespace cordon::job {
namespace {

using policy::trimmed;

constexpr std::string_view kMask = "***";
/// The shorter lines of a secret, such as a JSON key file's braces, would mask ordinary output.
constexpr std::size_t kShortestLine = 4;

/// The length of the longest ending of `text` that starts `pattern` without completing it.
std::size_t unfinished_length(std::string_view text, std::string_view pattern) {
  std::size_t length = std::min(text.size(), pattern.size() - 1);
  while (!text.ends_with(pattern.substr(0, length))) --length;
  return length;
}

}  // namespace

Masker::Masker(std::span<const std::string> secrets) {
  for (const std::string& secret : secrets) add(secret);
}

void Masker::add(std::string_view secret) {
  std::string_view rest = trimmed(secret);
  if (!rest.empty()) patterns_->emplace(rest);
  while (!rest.empty()) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::string line(trimmed(rest.substr(0, end)));
    if (line.size() >= kShortestLine) patterns_->insert({line, policy::lower_case(line)});
    rest = trimmed(rest.substr(end));
  }
}

std::string Masker::feed(std::string_view bytes) {
  held_ += bytes;
  std::size_t undecided = 0;
  for (const std::string& pattern : *patterns_) {
    undecided = std::max(undecided, unfinished_length(held_, pattern));
  }
  return release(held_.size() - undecided);
}

std::string Masker::finish() { return release(held_.size()); }

std::string Masker::mask(std::string_view text) const {
  Masker whole;
  whole.patterns_ = patterns_;
  whole.held_ = text;
  return whole.finish();
}

std::string Masker::release(std::size_t count) {
  // Secrets that overlap are masked as one, or the first would uncover the rest of the second.
  std::vector<std::pair<std::size_t, std::size_t>> matches;
  for (const std::string& pattern : *patterns_) {
    for (std::size_t at = held_.find(pattern); at < count; at = held_.find(pattern, at + 1)) {
      // A step chooses both the text and its ::add-mask:: values, so runs are joined as they come.
      if (!matches.empty() && matches.back().first <= at && at < matches.back().second) {
        matches.back().second = std::max(matches.back().second, at + pattern.size());
      } else {
        matches.emplace_back(at, at + pattern.size());
      }
    }
  }
  std::ranges::sort(matches);

  std::string shown;
  std::size_t done = covered_;
  for (const auto& [start, end] : matches) {
    if (start >= done) shown.append(held_, done, start - done).append(kMask);
    done = std::max(done, end);
  }
  if (done < count) shown.append(held_, done, count - done);
  covered_ = std::max(done, count) - count;
  held_.erase(0, count);
  return shown;
}

}  // namespace cordon::job
