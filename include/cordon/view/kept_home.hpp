#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "cordon/state/home.hpp"
#include "cordon/view/generated_files.hpp"
#include "cordon/view/view.hpp"

namespace cordon::view {

class HomeFiles;

/// The home of --home, as a view uses it. Its directories are mounts of the kind kPrivate whose
/// source lies in the home's files. Everything here throws SetupError.
class KeptHome {
 public:
  KeptHome(const ViewRequest& request, const confine::Identity& identity, View& view);

  const std::string& name() const { return home_.name(); }
  /// False in a job, where only the caches are the home's.
  bool is_whole() const { return is_whole_; }

  /// The host's path of a directory in the home, such as ".cache", which is made if need be.
  std::string directory(const std::string& path, View& view) const;
  /// Notes that the file of View::files at `path` holds the caller's settings, which may last.
  void add_settings(const std::string& path) { settings_.insert(path); }

  /// With the final plan: makes the mount points that it needs in the home, and brings the caller's
  /// settings there up to date. Those leave `view` and `files`; what stays lasts for one run.
  void prepare(View& view, GeneratedFiles& files) const;

 private:
  /// Where in the home's files the command's `path` lies, if it does.
  std::optional<std::string> locate(const policy::Mount& holder, const std::string& path) const;
  /// Each path in the home that something is mounted on, and whether that is a directory.
  std::map<std::string, bool> mount_points(const View& view, const GeneratedFiles& files) const;
  std::map<std::string, std::string> take_settings(View& view, GeneratedFiles& files) const;

  state::Home home_;
  std::string files_;
  bool is_whole_;
  std::optional<policy::UserIds> owner_;
  std::set<std::string> settings_;
};

}  // namespace cordon::view
