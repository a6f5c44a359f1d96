#include "cordon/config/variables.hpp"

#include <algorithm>

#include "cordon/policy/invalid.hpp"

namespace cordon::config {
namespace {

using policy::Invalid;

void check_name(std::string_view name) {
  if (name.empty()) throw Invalid("a variable has no name; write NAME or NAME=VALUE");
  if (name.starts_with("export ")) throw Invalid("\"export\" is shell syntax; write NAME=VALUE");
  const auto is_odd = [](unsigned char c) { return c <= ' ' || c >= 0x7f || c == '=' || c == '*'; };
  if (const auto* odd = std::ranges::find_if(name, is_odd); odd != name.end()) {
    throw Invalid("the variable name that starts \"" + std::string(name.begin(), odd) +
                  "\" holds a space, =, * or a character outside ASCII; write NAME or NAME=VALUE");
  }
}

std::string_view without_final(std::string_view text, const char* characters) {
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Whether dotenv or a shell would read the value of this line otherwise than Docker does.
bool reads_otherwise(std::string_view line) {
  const std::string_view value = line.substr(line.find('=') + 1);
  const bool quoted =
      value.size() > 1 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return quoted || value.ends_with(' ') || value.ends_with('\t') ||
         value.find(" #") != std::string_view::npos;
}

}  // namespace

void pass_variable(Layer& layer, const std::string& name, const std::string& origin) {
  if (name != "*")
    check_name(std::string_view(name).substr(0, name.size() - (name.ends_with('*') ? 1 : 0)));
  layer.set.erase(name);
  layer.pass.push_back({name, origin});
}

void add_variable(Layer& layer, std::string_view entry, const std::string& origin,
                  const std::string& file) {
  const std::size_t equals = entry.find('=');
  const std::string name(entry.substr(0, equals));
  if (equals == std::string_view::npos) return pass_variable(layer, name, origin);
  check_name(name);
  layer.set.insert_or_assign(name, Variable{{std::string(entry.substr(equals + 1)), origin}, file});
}

Layer parse_env_file(std::string_view text, const std::string& file) {
  Layer layer;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = without_final(line, "\r");
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const std::string origin = file + ":" + std::to_string(number);
    try {
      if (line.find('\r') != std::string_view::npos) {
        throw Invalid("a line ends in a bare carriage return; save the file with LF or CRLF");
      }
      if (line.empty() || line.starts_with('#')) continue;
      const bool has_value = line.find('=') != std::string_view::npos;
      add_variable(layer, has_value ? line : without_final(line, " \t"), origin, file);
      if (has_value && layer.notes.empty() && reads_otherwise(line)) {
        layer.notes.push_back(origin +
                              ": as in Docker, quotes, final spaces and what follows a # are part "
                              "of a value; remove them if they aren't meant");
      }
    } catch (const Invalid& invalid) {
      throw Invalid(origin + ": " + invalid.what());
    }
  }
  return layer;
}

}  // namespace cordon::config
