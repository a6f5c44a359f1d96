#include "wording.hpp"

#include <algorithm>
#include <utility>

#include "cordon/draft/session.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::draft {
namespace {

constexpr std::string_view kFolded[] = {".git", "node_modules", ".venv", "__pycache__"};
constexpr std::size_t kMaxReported = 1000;
constexpr std::size_t kMaxNameLength = 200;

std::string grouped(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

}  // namespace

std::string_view Change::verb() const {
  if (before == Kind::kAbsent) return "added";
  return after == Kind::kAbsent ? "deleted" : "modified";
}

std::string_view Change::type() const {
  constexpr std::string_view kTypes[] = {"", "file", "directory", "link", "special", "file"};
  return kTypes[static_cast<int>(after == Kind::kAbsent ? before : after)];
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return (grouped(count) + ' ').append(noun).append(count == 1 ? "" : "s");
}

std::string first_of(const std::vector<std::string>& names, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    text += (i == 0 ? "" : ", ") + names[i].substr(0, kMaxNameLength) +
            (names[i].size() > kMaxNameLength ? "..." : "");
  }
  return names.size() <= most ? text : text + " and " + grouped(names.size() - most) + " more";
}

std::string tally(const std::vector<Change>& changes) {
  std::string text;
  for (const std::string_view verb : {"added", "modified", "deleted"}) {
    if (const auto count = std::ranges::count(changes, verb, &Change::verb); count > 0)
      text.append(text.empty() ? "" : ", ").append(grouped(count)).append(" ").append(verb);
  }
  return text;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char c) {
    return policy::is_letter(c) || policy::is_digit(c) || policy::has("/._-+", c);
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

std::string flags_for(const std::string& directory, const std::string& name) {
  return (directory.empty() ? "" : " -C " + shell_word(directory)) +
         (name == kDefaultName ? "" : " --draft " + name);
}

std::string_view fold_of(std::string_view path) {
  for (std::size_t start = 0, end = 0; (end = path.find('/', start)) != std::string_view::npos;
       start = end + 1) {
    const std::string_view name = path.substr(start, end - start);
    const bool is_git_outside =
        path.starts_with('/') && (name.ends_with(".git") || name == ".bare");
    if (is_git_outside || std::ranges::count(kFolded, name) > 0) return path.substr(0, end);
  }
  return {};
}

std::pair<bool, std::string_view> reading_order(const Change& change) {
  return {!change.is_protected && !fold_of(change.path).empty(), change.path};
}

ChangeList bounded_list(std::string draft, std::vector<Change> changes) {
  std::ranges::sort(changes, {}, reading_order);
  const std::size_t omitted = changes.size() - std::min(changes.size(), kMaxReported);
  changes.resize(changes.size() - omitted);
  return {std::move(draft), std::move(changes), omitted};
}

}  // namespace cordon::draft
