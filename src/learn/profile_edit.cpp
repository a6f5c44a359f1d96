// Edits a profile as text. Parsing and printing it again would lose its comments and its layout.

#include <functional>
#include <map>
#include <vector>

#include "cordon/config/json_value.hpp"
#include "cordon/learn/rules.hpp"

namespace cordon::learn {
namespace {

using config::JsonValue;
using config::skip_json;

constexpr char kBlanks[] = " \t\r\n";

// Neither a key nor a rule holds anything that JSON escapes.
std::string in_quotes(std::string_view text) { return '"' + std::string(text) + '"'; }

std::string indent_at(const std::string& text, std::size_t offset) {
  const std::size_t line = text.find_last_of("\r\n", offset) + 1;
  return text.substr(line, text.find_first_not_of(" \t", line) - line);
}

/// Adds `elements` to an array or object, after the element or opening bracket that ends at
/// `previous_end`. They get lines of their own if a line ends there. `closer` follows the last.
void insert(std::string& text, std::size_t previous_end, const std::vector<std::string>& elements,
            std::string_view closer = {}) {
  const bool is_first = text[previous_end - 1] == '[' || text[previous_end - 1] == '{';
  const std::size_t comma = skip_json(text, previous_end, kBlanks);
  const std::size_t gap = text[comma] == ',' ? comma + 1 : previous_end;
  const std::size_t next = skip_json(text, gap, kBlanks);
  const bool is_last = text[next] == ']' || text[next] == '}';
  const std::size_t line_end = skip_json(text, gap, " \t");
  const bool own_lines = line_end != next;

  std::string lead = " ";
  if (own_lines) {
    lead = text.compare(line_end, 2, "\r\n") == 0 ? "\r\n" : "\n";
    lead += indent_at(text, is_last ? previous_end - 1 : next) + (is_first && is_last ? "  " : "");
  }
  std::string added;
  for (const std::string& element : elements) added += (added.empty() ? "" : ",") + lead + element;
  if (!closer.empty()) added += (own_lines ? lead : "") + std::string(closer);
  if (!is_last) added += ',';
  if (is_first && !own_lines) added = added.substr(1) + (is_last ? "" : " ");
  text.insert(own_lines ? line_end : gap, added);
  if (is_last && !is_first) text.insert(previous_end, ",");
}

/// Adds `key` with an empty value, such as "[]", unless `object` has it.
void add_member(std::string& text, const JsonValue& object, std::string_view key,
                std::string_view empty) {
  if (object.find(key) != nullptr) return;
  insert(text, object.members().empty() ? object.begin() + 1 : object.members().back().end(),
         {in_quotes(key) + ": " + empty.front()}, empty.substr(1));
}

/// `root` finds the profile in `text` as that is when it is called.
void add_rules(std::string& text, const std::function<JsonValue()>& root, std::string_view key,
               const std::set<std::string>& rules) {
  add_member(text, root(), "network", "{}");
  add_member(text, root().at("network"), key, "[]");
  const JsonValue list = root().at("network").at(key);

  // Each rule goes before the first item that sorts after it. Inserting from the back keeps the
  // earlier offsets right.
  std::map<std::size_t, std::vector<std::string>, std::greater<>> by_offset;
  auto item = list.items().begin();
  std::size_t offset = list.begin() + 1;
  for (const std::string& rule : rules) {
    for (; item != list.items().end() && item->string() <= rule; ++item) offset = item->end();
    by_offset[offset].push_back(in_quotes(rule));
  }
  for (const auto& [previous_end, elements] : by_offset) insert(text, previous_end, elements);
}

}  // namespace

std::string with_rules(std::string text, std::string_view key, const std::set<std::string>& rules) {
  add_rules(text, [&] { return JsonValue::parse(text, "the profile"); }, key, rules);
  return text;
}

std::string with_step_rules(std::string text, std::size_t step, std::string_view key,
                            const std::set<std::string>& rules) {
  const auto object = [&]() -> JsonValue {
    return JsonValue::parse(text, "the job file").at("steps").items().at(step);
  };
  add_member(text, object(), "policy", "{}");
  add_rules(text, [&]() -> JsonValue { return object().at("policy"); }, key, rules);
  return text;
}

}  // namespace cordon::learn
