// The settings files of package managers, which may lie where a sandbox could write.

#include "cordon/carry/merge.hpp"
#include "cordon/carry/settings.hpp"
#include "cordon/sys/split.hpp"
#include "targets.hpp"

namespace cordon::fuzz {

/// The first byte picks the tool.
void tool_settings(std::string_view input) {
  if (input.empty()) return;
  const carry::Tool& tool =
      carry::tools()[static_cast<unsigned char>(input[0]) % carry::tools().size()];
  for (const std::string_view file : sys::split(tool.files, '\n')) {
    try {
      const carry::Carried carried =
          carry::carry_file(tool, file.substr(0, file.find(' ')), input.substr(1));
      for (const std::string& path : carried.paths) {
        require(path.starts_with('/') || path.starts_with("~/"),
                "a path that is named is absolute");
      }
      require(carried.locked_hosts.empty() || carried.had_credentials,
              "only a credential locks a host");
    } catch (const carry::Unreadable& error) {
      require(*error.what() != '\0', "a refusal says why");
    }
  }
}

void home_settings(std::string_view input) {
  constexpr std::string_view kBefore = "a=1\n[x]\nb=1\n";
  const auto merged = carry::merge_edits(kBefore, input, "a=1\n[x]\nb=2\n");
  require(!merged || merged->find("\nb=2\n") != merged->npos, "the caller's change applies");
}

}  // namespace cordon::fuzz
