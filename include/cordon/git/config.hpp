#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/sys/trace.hpp"

namespace cordon::git {

/// The settings of one git config file. Running git to read them would cost more than the launch,
/// and would run it unconfined on a hostile repository.
class Config {
 public:
  /// From one offset in the text to another.
  using Span = std::pair<std::size_t, std::size_t>;

  struct Setting {
    /// "core.bare", "remote.origin.url".
    std::string key() const;
    bool in_section_of(const Setting& other) const {
      return section == other.section && subsection == other.subsection;
    }

    std::string section;  ///< In lower case, as `name` is.
    std::string subsection;
    std::string name;
    std::string value;
    bool has_value = true;  ///< A name alone means true.
    Span header;
    Span place;
  };

  static Config parse(std::string_view text);

  const std::vector<Setting>& settings() const { return settings_; }
  /// False if the text had too many settings to hold.
  bool is_whole() const { return is_whole_; }
  /// The last value of a setting outside any subsection.
  std::optional<std::string> get(std::string_view section, std::string_view name) const;

 private:
  std::vector<Setting> settings_;
  bool is_whole_ = true;
};

/// A path from a config file, which is relative to `base` or starts with "~/".
std::string config_path(std::string_view value, std::string_view base, std::string_view home);

/// The settings as git would write them.
std::string config_text(std::span<const Config::Setting> settings);

/// What config files have git read or run, at any depth and whatever an include's condition.
struct References {
  std::vector<std::string> includes;
  std::vector<std::string> hook_directories;  ///< As written: each checkout resolves its own.
  std::string unread;  ///< A file that a limit or the tracer kept out, if any.
};
References references_of(sys::Tracer& tracer, std::vector<std::string> files,
                         const std::string& home);

}  // namespace cordon::git
