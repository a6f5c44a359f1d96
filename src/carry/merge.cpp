#include "cordon/carry/merge.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "cordon/policy/text.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::carry {
namespace {

using policy::trimmed;

/// A section's header, and a key in it. A comment is a key without a value.
using Key = std::pair<std::string_view, std::string_view>;

struct Line {
  Key key;  ///< A header's has no second part.
  std::string_view text;
};

struct File {
  const std::vector<std::string_view>& values_of(const Key& key) const {
    const auto found = values.find(key);
    return found == values.end() ? none : found->second;
  }

  std::vector<Line> lines;
  std::map<Key, std::vector<std::string_view>> values;
  std::vector<std::string_view> none;
};

/// False for a line of JSON, XML or YAML, and for a value that goes on in the next line.
bool is_whole_setting(std::string_view key, std::string_view value) {
  const auto is_open = [&](char opening, char closing) {
    return std::ranges::count(value, opening) > std::ranges::count(value, closing);
  };
  return !key.empty() && key.find_first_of("<{ \t") == key.npos && !value.ends_with('\\') &&
         !is_open('[', ']') && !is_open('{', '}') && !value.starts_with(R"(""")") &&
         !value.starts_with("'''");
}

std::optional<File> parse(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  File file;
  std::string_view section;
  for (const std::string_view whole : sys::split(text, '\n')) {
    const std::string_view line = trimmed(whole);
    if (line.empty()) continue;
    if (line.starts_with('[')) {
      // TOML's [[tables]] repeat a header without being one section.
      if (line.starts_with("[[") || !line.ends_with(']')) return std::nullopt;
      file.lines.push_back({{section = line, {}}, whole});
      continue;
    }
    const bool is_comment = line.starts_with('#') || line.starts_with(';');
    const std::size_t equals = is_comment ? line.size() : std::min(line.find('='), line.size());
    const Key key{section, trimmed(line.substr(0, equals))};
    const std::string_view value = trimmed(line.substr(std::min(equals + 1, line.size())));
    // git takes a name alone for "true".
    const bool is_switch = !section.empty() && std::ranges::all_of(line, policy::is_letter);
    if (!is_comment && !is_switch &&
        (equals == line.size() || !is_whole_setting(key.second, value)))
      return std::nullopt;
    file.lines.push_back({key, whole});
    file.values[key].push_back(value);
  }
  return file;
}

}  // namespace

std::optional<std::string> merge_edits(std::string_view base, std::string_view edited,
                                       std::string_view current) {
  const std::optional<File> before = parse(base);
  const std::optional<File> inside = parse(edited);
  const std::optional<File> outside = parse(current);
  if (!before || !inside || !outside) return std::nullopt;
  const auto takes_edit = [&](const Key& key) {
    const auto& now = outside->values_of(key);
    return (now.empty() || now == before->values_of(key)) &&
           inside->values_of(key) != before->values_of(key);
  };

  std::map<std::string_view, std::string> edits;
  for (const auto& [key, text] : inside->lines) {
    if (takes_edit(key)) edits[key.first].append(text).append("\n");
  }
  // A section's edits go at the end of its last part, where they have the last word.
  std::map<std::string_view, const Line*> last_line;
  for (const Line& line : outside->lines) last_line[line.key.first] = &line;

  std::string merged = last_line.contains("") ? "" : edits[""];
  for (const Line& line : outside->lines) {
    if (!takes_edit(line.key)) merged.append(line.text).append("\n");
    if (last_line.at(line.key.first) == &line) merged += edits[line.key.first];
  }
  std::set<std::string_view> added = {""};
  for (const auto& [key, text] : inside->lines) {
    const std::string_view section = key.first;
    if (last_line.contains(section) || edits[section].empty() || !added.insert(section).second)
      continue;
    merged.append(section).append("\n").append(edits[section]);
  }
  return merged;
}

}  // namespace cordon::carry
