#include "cordon/git/user_settings.hpp"

#include <unistd.h>

#include <algorithm>

#include "cordon/git/config.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "keys.hpp"

namespace cordon::git {
namespace {

using policy::join;
using Setting = Config::Setting;

constexpr std::size_t kMaxFiles = 64;
constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
/// Few names are as long as this, and few tokens are shorter.
constexpr std::size_t kTokenLength = 20;
constexpr std::string_view kNoSigning =
    "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n\tforcesignannotated = "
    "false\n[push]\n\tgpgsign = false\n";

std::string variable(const User& user, std::string_view name) {
  const auto found = user.environment.find(name);
  return found == user.environment.end() ? "" : found->second;
}

std::string xdg_file(const User& user, std::string_view name) {
  const std::string named = variable(user, "XDG_CONFIG_HOME");
  return join(join(named.starts_with('/') ? named : join(user.home, ".config"), "git"), name);
}

/// In the order in which git reads them.
std::vector<std::string> user_config_files(const User& user) {
  if (user.environment.contains("GIT_CONFIG_GLOBAL")) return {variable(user, "GIT_CONFIG_GLOBAL")};
  return {xdg_file(user, "config"), join(user.home, ".gitconfig")};
}

/// Takes passwords out of each URL in `text`. An HTTP user name is often a token, so it goes too
/// unless `keep_names`.
std::string without_credentials(std::string text, bool keep_names = false) {
  for (std::size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    const bool is_ssh = std::string_view(text).substr(0, at).ends_with("ssh");
    at += 3;
    const std::string_view host =
        std::string_view(text).substr(at, text.find_first_of("/ ", at) - at);
    const std::size_t end = host.rfind('@');
    if (end == std::string_view::npos) continue;
    const bool is_name = end < kTokenLength && !policy::has(host.substr(0, end), ':');
    if (!is_name || !(is_ssh || keep_names)) text.erase(at, end + 1);
  }
  return text;
}

/// For a command line, which may hold anything.
bool may_hold_secret(const std::string& value) {
  const std::string lower = policy::lower_case(value);
  for (const char* word :
       {"token", "passw", "secret=", "authorization", "bearer", "key=", "-key:"}) {
    if (lower.find(word) != std::string::npos) return true;
  }
  std::size_t run = 0;
  bool has_digit = false;
  for (const char c : value) {
    run = policy::is_letter(c) || policy::is_digit(c) ? run + 1 : 0;
    has_digit = run > 0 && (has_digit || policy::is_digit(c));
    if (run >= kTokenLength && has_digit) return true;
  }
  return false;
}

bool is_true(const Setting& setting) {
  const std::string value = policy::lower_case(setting.value);
  return !setting.has_value || value == "true" || value == "yes" || value == "on" || value == "1";
}

class Carrier {
 public:
  Carrier(const User& user, hostfs::HostFiles& files, const std::string& directory)
      : user_(user), files_(files), directory_(directory) {}

  UserSettings carry() {
    // The files that git reads where no setting names another.
    std::vector<Setting> settings;
    for (const auto& [name, file] :
         {std::pair{"excludesfile", "ignore"}, {"attributesfile", "attributes"}}) {
      if (const auto copy = copy_in(xdg_file(user_, file)))
        settings.push_back({"core", "", name, *copy});
    }
    for (const std::string& file : user_config_files(user_)) {
      std::ranges::move(translate(file), std::back_inserter(settings));
    }
    for (Setting& setting : settings_in_variables()) {
      if (translate(setting, {})) settings.push_back(std::move(setting));
    }
    result_.config = config_text(settings);
    result_.drops_signing = signs_ && !(user_.has_ssh_agent && signs_with_ssh_);
    if (result_.drops_signing) result_.overrides = kNoSigning;
    return std::move(result_);
  }

 private:
  std::optional<std::string> read(const std::string& path) {
    if (path == "/dev/null" || ::access(path.c_str(), F_OK) != 0 || user_.hides(path))
      return std::nullopt;
    const std::string step = "carry git's " + path + " in";
    try {
      if (++files_read_ > kMaxFiles)
        throw sys::SetupError(step, "the settings name too many files");
      return files_.read(path, hostfs::HostFiles::Use::kInput, step, kMaxFileBytes);
    } catch (const sys::SetupError& error) {
      if (files_read_ <= kMaxFiles + 1) result_.notes.emplace_back(error.what());
      return std::nullopt;
    }
  }

  std::string add_file(std::string text) {
    std::string path = join(directory_, "user-" + std::to_string(result_.files.size()));
    result_.files[path] = std::move(text);
    return path;
  }

  std::optional<std::string> copy_in(const std::string& path) {
    std::optional<std::string> text = read(path);
    return text ? std::optional(add_file(std::move(*text))) : std::nullopt;
  }

  std::vector<Setting> translate(const std::string& file) {
    std::vector<Setting> carried;
    const Config config = Config::parse(read(file).value_or(""));
    for (Setting setting : config.settings()) {
      if (translate(setting, file)) carried.push_back(std::move(setting));
    }
    return carried;
  }

  /// Makes a setting of `file` fit for the sandbox, or returns false.
  bool translate(Setting& setting, const std::string& file) {
    const std::string key = setting.key();
    if (key == "include.path" || (setting.section == "includeif" && setting.name == "path")) {
      return translate_include(setting, file);
    }
    if (is_listed(KeyList::kSigning, key)) {
      signs_ = signs_ || is_true(setting);
      return true;
    }
    if (key == "gpg.format") {
      signs_with_ssh_ = signs_with_ssh_ || setting.value == "ssh";
      return true;
    }
    if (key == "user.signingkey") {
      // Only the public half of an ssh key that is named by its file.
      if (!is_hosts_path(setting.value)) return true;
      if (!setting.value.ends_with(".pub")) setting.value += ".pub";
      return translate_path(setting, file, false);
    }
    setting.subsection = without_credentials(setting.subsection);
    if (is_listed(KeyList::kFiles, key)) return translate_path(setting, file, false);
    if (is_listed(KeyList::kDirectories, key)) return translate_path(setting, file, true);
    if (!is_listed(KeyList::kCarried, key)) {
      if (!is_listed(KeyList::kUnmissed, key))
        result_.unknown_keys.insert(setting.section + '.' + setting.name);
      return false;
    }

    setting.value = without_credentials(setting.value);
    const bool is_identity = setting.name == "name" || setting.name == "email";
    if (is_identity || setting.section == "safe" ||
        !may_hold_secret(setting.subsection + ' ' + setting.value))
      return true;
    if (setting.section != "alias" && setting.section != "filter") {
      result_.notes.push_back("git's " + setting.section + '.' + setting.name +
                              " isn't set inside: it may hold a secret");
      return false;
    }
    // These say so themselves, if they are used. A filter that fails must stop the commit.
    if (setting.name == "required") return true;
    setting.value = (setting.section == "alias" ? "!" : "") +
                    ("echo 'cordon: this git " + setting.section +
                     " may hold a secret, so it works only outside' >&2; false");
    return true;
  }

  static bool is_hosts_path(const std::string& value) {
    return value.starts_with('/') || value.starts_with("~/");
  }

  /// A file that a sandbox may have written gets to name no file but others of that kind.
  bool may_name(const std::string& file, const std::string& path) {
    const auto is_distrusted = [&](const std::string& name) {
      return files_.is_distrusted(sys::real_path(name).value_or("/"));
    };
    if (!is_distrusted(file) || is_distrusted(path) || ::access(path.c_str(), F_OK) != 0)
      return true;
    result_.notes.push_back("git's " + path +
                            " isn't carried in: a sandboxed command could have written " + file +
                            ", which names it; add --ro " + path);
    return false;
  }

  /// A relative path is the checkout's, and stays as it is. So does one that can't be carried.
  bool translate_path(Setting& setting, const std::string& file, bool is_directory) {
    const std::string path = config_path(setting.value, "/", user_.home);
    if (!is_hosts_path(setting.value) || !may_name(file, path)) return true;
    if (is_directory) {
      result_.directories.push_back(path);
    } else if (const auto copy = copy_in(path)) {
      setting.value = *copy;
    }
    return true;
  }

  bool translate_include(Setting& setting, const std::string& file) {
    const std::string base = policy::parent_of(file);
    const std::string path = config_path(setting.value, base, user_.home);
    setting.value = may_name(file, path) ? add_file(config_text(translate(path))) : path;

    std::string& condition = setting.subsection;
    condition = without_credentials(condition, true);
    if (condition.starts_with("gitdir")) {
      const std::size_t start = condition.find(':') + 1;
      condition = condition.substr(0, start) + directory_pattern(condition.substr(start), file);
    }
    return true;
  }

  std::string directory_pattern(const std::string& pattern, const std::string& file) const {
    if (pattern.starts_with("./")) {
      return policy::parent_of(sys::real_path(file).value_or(file)) + pattern.substr(1);
    }
    if (!is_hosts_path(pattern)) return pattern;
    // git also tries the path by which the user came, whose links aren't there inside.
    const std::string whole = config_path(pattern, "/", user_.home);
    const std::string literal = whole.substr(0, whole.rfind('/', whole.find_first_of("*?[")));
    if (literal.empty() || !policy::is_within(variable(user_, "PWD"), literal)) return pattern;
    return sys::real_path(literal).value_or(literal) + whole.substr(literal.size());
  }

  std::vector<Setting> settings_in_variables() const {
    std::vector<Setting> settings;
    const auto count = policy::whole_number<unsigned char>(variable(user_, "GIT_CONFIG_COUNT"));
    for (int i = 0; i < count.value_or(0); ++i) {
      const std::string key = variable(user_, "GIT_CONFIG_KEY_" + std::to_string(i));
      const std::size_t first = key.find('.');
      const std::size_t last = key.rfind('.');
      if (first == std::string::npos || first == 0) continue;
      settings.push_back({policy::lower_case(key.substr(0, first)),
                          first == last ? "" : key.substr(first + 1, last - first - 1),
                          policy::lower_case(key.substr(last + 1)),
                          variable(user_, "GIT_CONFIG_VALUE_" + std::to_string(i))});
    }
    return settings;
  }

  const User& user_;
  hostfs::HostFiles& files_;
  const std::string& directory_;
  UserSettings result_;
  std::size_t files_read_ = 0;
  bool signs_ = false;
  bool signs_with_ssh_ = false;
};

}  // namespace

UserSettings carry_user_settings(const User& user, hostfs::HostFiles& files,
                                 const std::string& directory) {
  return Carrier(user, files, directory).carry();
}

}  // namespace cordon::git
