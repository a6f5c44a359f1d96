#include "part.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "content.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "git_files.hpp"

namespace cordon::draft {
namespace {

/// git overwrites these without a look, and an editor's background fetch does so all day.
constexpr std::string_view kGitsScratch[] = {"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG",
                                             "AUTO_MERGE", "gc.log",    "gc.pid"};

std::string made_directory(const state::Directory& draft, const std::string& name) {
  const std::string path = policy::join(draft.path, name);
  if (::mkdirat(draft.fd.get(), name.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    sys::fail("make " + path);
  return path;
}

/// Whether the file system ignores letter case, and found another name than the one asked for.
bool is_other_spelling(const Tree& tree, const std::string& path, const Status& found) {
  const std::string_view name = policy::name_of(path);
  std::string flipped(name);
  for (char& c : flipped) c = static_cast<char>(policy::is_letter(c) ? c ^ 0x20 : c);
  const std::string directory = directory_of(path);
  if (flipped == name || tree.status(beneath(directory, flipped)).stamp != found.stamp)
    return false;
  const sys::Fd opened = tree.open(directory, O_RDONLY | O_DIRECTORY);
  return !std::ranges::binary_search(names_in(opened.get(), tree.path_of(directory)), name);
}

}  // namespace

Part::Part(const state::Directory& draft, std::string name, std::string host_path)
    : host(std::move(host_path)),
      copy(made_directory(draft, name)),
      draft_(draft),
      name_(std::move(name)) {}

bool Part::is_in_git(const std::string& path) const {
  return is_git_directory() || ('/' + path + '/').find("/.git/") != std::string::npos;
}

bool Part::is_gits_scratch(const std::string& path) const {
  if (!is_in_git(path)) return false;
  // An object's name is its content, however it was compressed.
  const bool is_object = ('/' + path).find("/objects/") != std::string::npos &&
                         ('/' + path).find("/refs/") == std::string::npos;
  return is_object || std::ranges::count(kGitsScratch, policy::name_of(path)) > 0;
}

std::uint64_t Part::digest(const Tree& tree, const std::string& path, const Status& status) const {
  return digest_of(tree, path, status, policy::name_of(path) == "index" && is_in_git(path));
}

Entry Part::agreed(const std::string& path, const Status& in_host, const Status& in_copy) const {
  return {.kind = in_copy.kind,
          .mode = in_copy.mode,
          .has_other_names = in_host.kind == Kind::kFile && in_host.whole.st_nlink > 1,
          .host = in_host.stamp,
          .copy = in_copy.stamp,
          .digest = digest(copy, path, in_copy)};
}

bool Part::has_manifest() const {
  return ::faccessat(draft_.fd.get(), (name_ + ".manifest").c_str(), F_OK, 0) == 0 ||
         errno != ENOENT;
}

bool Part::knows(const std::string& path) const {
  if (host.status(path).kind != Kind::kAbsent || copy.status(path).kind != Kind::kAbsent)
    return true;
  const std::optional<Manifest> stored = Manifest::load(draft_, name_ + ".manifest");
  return stored && stored->contains(path);
}

void Part::recall_changes() {
  std::optional<Manifest> listed = Manifest::load(draft_, name_ + ".changes");
  if (!listed) return load();
  manifest = *listed;
  look_again(*listed);
}

void Part::load() {
  changes.clear();
  std::optional<Manifest> stored = Manifest::load(draft_, name_ + ".manifest");
  // No command has run on a copy that was never finished.
  if (!stored) return;
  manifest = std::move(*stored);
  if (const std::optional<Manifest> listed = Manifest::load(draft_, name_ + ".changes")) {
    look_again(*listed);
  } else {
    scan_copy();
  }
}

void Part::look_again(const Manifest& listed) {
  listed.for_each("", [&](const std::string& path, const Entry&) {
    if (const Status now = copy.status(path); now.kind == Kind::kUnreadable) {
      closed.insert(directory_of(path));
    } else {
      judge(path, now);
    }
  });
  std::ranges::sort(changes, {}, &Pending::path);
}

void Part::scan_copy() {
  Scan found = scan(copy, manifest, &Entry::copy);
  closed = std::move(found.closed);
  for (const auto& [path, now] : found.differences) judge(path, now);
  for (const std::string& path : found.too_deep) {
    const auto place = std::ranges::lower_bound(changes, path, {}, &Pending::path);
    if (place != changes.end() && place->path == path) {
      place->is_too_deep = true;
    } else if (const sys::Fd fd = copy.open(path, O_RDONLY); !names_in(fd.get(), path).empty()) {
      changes.insert(place, {path, manifest.at(path), copy.status(path), true});
    }
  }
}

/// Adds the path to the changes, unless it turns out to be none.
void Part::judge(const std::string& path, const Status& now) {
  const Entry base = manifest.at(path);
  // With no stamp for the host's file, the next launch copies that over this one.
  const auto let_host_win = [&] {
    manifest.set(path, {.kind = now.kind, .mode = now.mode, .copy = now.stamp});
  };
  const bool is_like_base = now.kind == base.kind && now.mode == base.mode;
  if (is_like_base && (now.kind == Kind::kDirectory || now.stamp == base.copy)) return;
  // Only a power cut changes a file's size and leaves its time of change.
  Stamp but_for_size = now.stamp;
  but_for_size.size = base.copy.size;
  if (is_like_base && but_for_size == base.copy) return let_host_win();

  const Status in_host = host.settled_status(path);
  const bool both_made_a_directory = now.kind == Kind::kDirectory &&
                                     in_host.kind == Kind::kDirectory &&
                                     base.kind != Kind::kDirectory;
  const bool is_new = base.kind == Kind::kAbsent && now.kind != Kind::kAbsent;
  if ((both_made_a_directory || is_same(host, in_host, copy, now, path)) &&
      !(is_new && is_other_spelling(host, path, in_host))) {
    if (now.kind == Kind::kAbsent) return manifest.erase(path);
    return manifest.set(path, agreed(path, in_host, now));
  }
  if (is_like_base && base.digest != 0 && digest(copy, path, now) == base.digest)
    return let_host_win();

  Pending change{path, base, now};
  if (now.kind == Kind::kFile && in_host.kind == Kind::kFile && is_gits_scratch(path) &&
      !host_is_unchanged(change, in_host)) {
    return let_host_win();
  }
  // The command's git only packed this ref, and the host's newer file overrides that.
  if (now.kind == Kind::kAbsent && is_in_git(path) && !host_is_unchanged(change, in_host) &&
      is_packed(*this, copy, path, base)) {
    return manifest.erase(path);
  }
  changes.push_back(std::move(change));
}

bool Part::host_is_unchanged(const Pending& change, const Status& in_host) const {
  const Entry& base = change.base;
  // Both removed it. An apply that was cut short leaves this too, on its way to another kind.
  if (in_host.kind == Kind::kAbsent && change.now.kind != base.kind) return true;
  if (in_host.kind == Kind::kAbsent) return is_packed(*this, host, change.path, base);
  if (in_host.kind != base.kind || in_host.mode != base.mode) return false;
  if (base.kind == Kind::kDirectory || in_host.stamp == base.host) return true;
  if (base.digest != 0) return digest(host, change.path, in_host) == base.digest;
  Stamp but_for_names = in_host.stamp;
  but_for_names.changed = base.host.changed;
  return base.has_other_names && but_for_names == base.host;
}

void Part::forget_changes() const {
  const int draft = draft_.fd.get();
  if (::unlinkat(draft, (name_ + ".changes").c_str(), 0) != 0 && errno != ENOENT)
    sys::fail("write to " + draft_.path);
}

void Part::save() {
  forget_changes();
  if (!has_manifest()) return;
  save_manifest();
  if (!closed.empty() || std::ranges::any_of(changes, &Pending::is_too_deep)) return;
  Manifest listed;
  for (const Pending& change : changes) listed.set(change.path, change.base);
  listed.save(draft_, name_ + ".changes");
}

}  // namespace cordon::draft
