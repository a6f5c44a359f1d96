#include "cordon/git/config.hpp"

#include <algorithm>
#include <cctype>

#include <cerrno>
#include "cordon/policy/path.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::git {
namespace {

/// Includes may form a loop, or name thousands of files.
constexpr std::size_t kMaxFilesRead = 32;
/// Each setting holds a copy of its section's name, so a short file could fill the memory.
constexpr std::size_t kMaxMemory = std::size_t{8} << 20;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/// Takes a section's or a setting's name off the front.
std::string take_name(std::string_view& text) {
  std::string name;
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto c = static_cast<unsigned char>(text.front());
    if (std::isalnum(c) == 0 && c != '-' && c != '.') break;
    name += static_cast<char>(std::tolower(c));
  }
  return name;
}

/// Takes text off the front, up to an unquoted `stop` or comment, undoing quotes and escapes.
std::string take_value(std::string_view& text, char stop) {
  std::string value;
  std::size_t kept = 0;  // The length without trailing blanks.
  for (bool quoted = false; !text.empty(); text.remove_prefix(1)) {
    char c = text.front();
    if (c == '\n' || (!quoted && (c == stop || c == '#' || c == ';'))) break;
    if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && is_blank(c)) {
      if (!value.empty()) value += c;
    } else {
      if (c == '\\' && text.size() > 1) {
        text.remove_prefix(text.starts_with("\\\r\n") ? 2 : 1);
        if (text.front() == '\n') continue;
        c = text.front() == 'n' ? '\n' : text.front() == 't' ? '\t' : text.front();
      }
      value += c;
      kept = value.size();
    }
  }
  return value.substr(0, kept);
}

std::string in_quotes(std::string_view value) {
  std::string text = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

}  // namespace

std::string Config::Setting::key() const {
  return section + '.' + subsection + (subsection.empty() ? "" : ".") + name;
}

Config Config::parse(std::string_view text) {
  Config config;
  Setting setting;
  std::size_t memory = 0;
  const auto offset = [&, size = text.size()] { return size - text.size(); };
  while (!text.empty()) {
    const std::size_t start = offset();
    if (text.front() == '[') {
      text.remove_prefix(1);
      setting.section = take_name(text);
      setting.subsection = take_value(text, ']');
      if (text.starts_with(']')) text.remove_prefix(1);
      setting.header = {start, offset()};
    } else if (text.front() == '#' || text.front() == ';') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (setting.name = take_name(text); !setting.name.empty()) {
      take_value(text, '=');
      setting.has_value = text.starts_with('=');
      if (setting.has_value) text.remove_prefix(1);
      setting.value = take_value(text, '\n');
      setting.place = {start, offset()};
      memory += sizeof setting + setting.section.size() + setting.subsection.size();
      config.is_whole_ = memory <= kMaxMemory;
      if (!config.is_whole_) break;
      config.settings_.push_back(setting);
    } else {
      text.remove_prefix(1);
    }
  }
  return config;
}

std::optional<std::string> Config::get(std::string_view section, std::string_view name) const {
  std::optional<std::string> value;
  for (const Setting& setting : settings_) {
    if (setting.section == section && setting.subsection.empty() && setting.name == name) {
      value = setting.value;
    }
  }
  return value;
}

std::string config_path(std::string_view value, std::string_view base, std::string_view home) {
  if (value.starts_with("~/")) return policy::join(home, value.substr(2));
  return value.starts_with('/') ? std::string(value) : policy::join(base, value);
}

std::string config_text(std::span<const Config::Setting> settings) {
  std::string text;
  const Config::Setting* last = nullptr;
  for (const Config::Setting& setting : settings) {
    if (last == nullptr || !last->in_section_of(setting)) {
      text += '[' + setting.section +
              (setting.subsection.empty() ? "" : ' ' + in_quotes(setting.subsection)) + "]\n";
    }
    const std::string& value = setting.value;
    const bool plain = value.find_first_of("\"\\#;\n\r\t") == std::string::npos &&
                       !value.starts_with(' ') && !value.ends_with(' ');
    text += '\t' + setting.name +
            (!setting.has_value ? "" : " = " + (plain ? value : in_quotes(value))) + '\n';
    last = &setting;
  }
  return text;
}

References references_of(sys::Tracer& tracer, std::vector<std::string> files,
                         const std::string& home) {
  References found;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::optional<std::string> text = tracer.read(files[i]);
    if (i == kMaxFilesRead ||
        (!text && (errno == EFBIG || errno == EREMOTE || errno == ENAMETOOLONG)))
      found.unread = files[i];
    if (i == kMaxFilesRead) break;
    const Config config = Config::parse(text.value_or(""));
    if (!config.is_whole()) found.unread = files[i];
    for (const Config::Setting& setting : config.settings()) {
      const std::string& value = setting.value;
      if (value.empty()) continue;
      if (setting.section.starts_with("include") && setting.name == "path") {
        const std::string included = config_path(value, policy::parent_of(files[i]), home);
        found.includes.push_back(included);
        if (files.size() <= kMaxFilesRead && std::ranges::count(files, included) == 0)
          files.push_back(included);
      } else if (setting.key() == "core.hookspath") {
        found.hook_directories.push_back(value);
      }
    }
  }
  return found;
}

}  // namespace cordon::git
