#include "cordon/confine/apparmor.hpp"

#include <algorithm>
#include <functional>
#include <string_view>

#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::confine {
namespace {

constexpr std::string_view kShipped =
#include "shipped_apparmor.inc"
    ;

std::string own_path() { return sys::read_link("/proc/self/exe").value_or(""); }

void replace(std::string& text, std::string_view old, const std::string& with) {
  text.replace(text.find(old), old.size(), with);
}

}  // namespace

std::string apparmor_label() {
  const std::string text = sys::read_file("/proc/self/attr/apparmor/current")
                               .value_or(sys::read_file("/proc/self/attr/current").value_or(""));
  return text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
}

std::string apparmor_profile_name() {
  return "cordon-" + std::to_string(std::hash<std::string>()(own_path()) % 1'000'000'000);
}

std::string apparmor_profile() {
  const std::string path = own_path();
  if (path.empty() || path.find_first_of("\"\\*?[]{}^,") != std::string::npos ||
      std::ranges::any_of(path, policy::is_control)) {
    throw sys::SetupError("write an AppArmor profile for " + path,
                          "AppArmor would take its path for a pattern",
                          "move cordon to a plainer path, such as /usr/local/bin");
  }
  std::string profile(kShipped);
  replace(profile, "profile cordon @", "profile " + apparmor_profile_name() + " @");
  replace(profile, "-> cordon//", "-> " + apparmor_profile_name() + "//");
  replace(profile, "/usr/{,local/}bin/cordon", '"' + path + '"');
  return profile;
}

}  // namespace cordon::confine
