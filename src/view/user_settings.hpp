#pragma once

#include <string>
#include <vector>

#include "cordon/carry/settings.hpp"
#include "cordon/view/view.hpp"
#include "survey.hpp"

namespace cordon::view {

/// Brings the harmless part of the user's tool settings into the view.
class UserSettings {
 public:
  UserSettings(const ViewRequest& request, Survey& survey, View& view)
      : request_(request), survey_(survey), view_(view) {}

  /// Before the mounts are planned: reads the files, and hides those that hold credentials.
  void read();
  /// After: adds files, variables and caveats to the view. `inside` is the command's environment.
  void place(const policy::Environment& inside);

 private:
  struct File {
    const carry::Tool* tool;
    std::string_view format;
    std::vector<std::string_view> places;
    sys::Trace source;
    std::string original;
    std::optional<carry::Carried> carried;
    std::string fault;  ///< Why nothing is carried.
  };

  std::optional<std::string> locate(const File& file, const policy::Environment& variables) const;
  void read_file(const carry::Tool& tool, std::string_view entry);
  void place_file(const File& file, const policy::Environment& inside);
  void add_caveats(const carry::Tool& tool, const carry::Carried& carried, const std::string& name,
                   const std::string& flag, const policy::Environment& inside);

  const ViewRequest& request_;
  Survey& survey_;
  View& view_;
  std::vector<File> files_;
};

}  // namespace cordon::view
