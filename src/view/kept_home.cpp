#include "cordon/view/kept_home.hpp"

#include <unistd.h>

#include <cstdio>
#include <ranges>
#include <span>

#include "cordon/carry/merge.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "home_files.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::join;
using policy::Mount;

constexpr std::size_t kMaxRecordSize = std::size_t{64} << 20;

/// One of cordon's files beside the home: paths in the home, each with a text. On disk, each of the
/// two ends in a NUL.
class Record {
 public:
  Record(const state::Home& home, std::string name)
      : directory_(home.records()), name_(std::move(name)) {
    std::optional<std::string> text = sys::read_file(name_, directory_.fd.get(), kMaxRecordSize);
    if (!text && errno != ENOENT) sys::fail("read " + join(directory_.path, name_));
    saved_ = std::move(text).value_or("");
    for (std::size_t start = 0;;) {
      const std::size_t middle = saved_.find('\0', start);
      const std::size_t end = middle == saved_.npos ? middle : saved_.find('\0', middle + 1);
      if (end == saved_.npos) break;
      entries[saved_.substr(start, middle - start)] = saved_.substr(middle + 1, end - middle - 1);
      start = end + 1;
    }
  }

  void save() const {
    std::string text;
    for (const auto& [path, content] : entries) text += path + '\0' + content.c_str() + '\0';
    if (text == saved_) return;
    const int base = directory_.fd.get();
    const std::string draft = name_ + ".new";
    const sys::Fd file =
        sys::open_at(base, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0, S_IRUSR | S_IWUSR);
    if (!file || !sys::write_all(file.get(), text) ||
        ::renameat(base, draft.c_str(), base, name_.c_str()) != 0) {
      sys::fail("write " + join(directory_.path, name_));
    }
  }

  std::map<std::string, std::string> entries;

 private:
  const state::Directory& directory_;
  std::string name_;
  std::string saved_;
};

/// The caller's settings were `before` when they were last carried into the home. Returns false if
/// they are gone now, but can't be taken out of a file that the command has edited.
bool update_settings(HomeFiles& home, const std::string& path, const std::string& before,
                     const std::string& now) {
  const std::optional<std::string> found = home.read(path);
  const bool is_edited = found && !found->empty() && *found != before;
  if (found == now || (is_edited && before == now)) return true;
  const std::optional<std::string> merged =
      is_edited ? carry::merge_edits(before, *found, now) : now;
  if (merged && !merged->empty()) {
    home.write(path, *merged, !found);
  } else if (merged && found) {
    home.remove(path, false);
  } else if (!now.empty()) {
    home.write(path, now, true);
  }
  return merged || !now.empty();
}

}  // namespace

KeptHome::KeptHome(const ViewRequest& request, const confine::Identity& identity, View& view)
    : home_(request.policy.home.value(), request.caller, request.files),
      files_(join(home_.records().path, state::kHomeFiles)),
      is_whole_(request.home_directories.empty()) {
  // Root's files are id-mapped where that works, unless --user names the ids.
  if (identity.switches_ids() && request.policy.user) owner_ = identity.host;
  const bool is_mapped = identity.switches_ids() && !owner_;
  const policy::HomeName& wanted = *request.policy.home;
  home_.exclusively([&](bool /*alone*/) {
    if (!wanted.project.empty() && ::access(files_.c_str(), F_OK) != 0) {
      view.notes.push_back("a file in " + wanted.project + " asks for the home " + wanted.name +
                           ", so that project gets one of its own, " + name() +
                           "; to lend it yours, with its logins, add --home " + wanted.name);
    }
    const uid_t owner = HomeFiles(home_, owner_, view.notes).owner();
    if (is_mapped || owner == identity.host.uid) return;
    throw sys::SetupError("use the home " + name(),
                          "its files belong to uid " + std::to_string(owner) +
                              ", and the command runs as " + std::to_string(identity.host.uid),
                          "give each --user a home of its own");
  });
}

std::string KeptHome::directory(const std::string& path, View& view) const {
  if (path.empty()) return files_;
  home_.exclusively([&](bool) { HomeFiles(home_, owner_, view.notes).make_directory(path); });
  return join(files_, path);
}

std::optional<std::string> KeptHome::locate(const Mount& holder, const std::string& path) const {
  if (!is_kept(holder) || path == holder.path) return std::nullopt;
  return (holder.source + path.substr(holder.path.size())).substr(files_.size() + 1);
}

std::map<std::string, bool> KeptHome::mount_points(const View& view,
                                                   const GeneratedFiles& files) const {
  std::map<std::string, bool> points;
  const auto add = [&](const Mount& holder, const std::string& path, bool directory) {
    if (const auto place = locate(holder, path)) points.emplace(*place, directory);
  };
  for (const Mount& mount : view.plan) {
    if (mount.make_point && mount.path != "/")
      add(holder_of(view.plan, policy::parent_of(mount.path)), mount.path, mount.directory);
  }
  for (const auto& [path, text] : view.files) add(holder_of(view.plan, path), path, false);
  for (const auto& [name, text] : files.home) {
    if (const auto path = own_place(view.plan, join(view.real_home, name)))
      add(holder_of(view.plan, *path), *path, false);
  }
  // A file gives way to a directory that something else lies in.
  for (auto& [path, directory] : points) {
    const auto beneath = points.lower_bound(path + '/');
    directory = directory || (beneath != points.end() && beneath->first.starts_with(path + '/'));
  }
  return points;
}

std::map<std::string, std::string> KeptHome::take_settings(View& view,
                                                           GeneratedFiles& files) const {
  std::map<std::string, std::string> settings;
  const auto take = [&](const std::string& path, auto& from, const std::string& key) {
    const auto place = locate(holder_of(view.plan, path), path);
    if (place && from.contains(key)) settings[*place] = std::move(from.extract(key).mapped());
  };
  take(join(view.real_home, ".gitconfig"), files.home, ".gitconfig");
  for (const std::string& path : settings_) take(path, view.files, path);
  return settings;
}

void KeptHome::prepare(View& view, GeneratedFiles& files) const {
  const std::map<std::string, std::string> settings = take_settings(view, files);
  const std::map<std::string, bool> points = mount_points(view, files);
  home_.exclusively([&](bool alone) {
    HomeFiles home(home_, owner_, view.notes);
    Record carried(home_, "carried");
    Record made(home_, "mount-points");
    // What this run has no use for, one that is still running may have.
    if (alone && is_whole_) {
      std::erase_if(carried.entries, [&](const auto& entry) {
        return !settings.contains(entry.first) &&
               update_settings(home, entry.first, entry.second, "");
      });
      std::map<std::string, std::string> needed;
      for (const auto& [path, nothing] : std::views::reverse(made.entries)) {
        const auto beneath = points.lower_bound(path + '/');
        if (points.contains(path) ||
            (beneath != points.end() && beneath->first.starts_with(path + '/'))) {
          needed[path];
        } else {
          home.remove(path, true);
        }
      }
      made.entries = std::move(needed);
    }
    for (const auto& [path, text] : settings) {
      update_settings(home, path, carried.entries[path], text);
      carried.entries[path] = text;
    }
    carried.save();
    for (const auto& [path, directory] : points) {
      directory ? static_cast<void>(home.make_directory(path)) : home.make_file(path);
    }
    for (const std::string& path : home.made()) made.entries[path];
    made.save();
  });
}

}  // namespace cordon::view
