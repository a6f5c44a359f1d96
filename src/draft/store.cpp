#include "store.hpp"

#include <fcntl.h>
#include <sha1.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "cordon/draft/session.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/state/remove_tree.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::draft {
namespace {

constexpr int kFormat = 1;
constexpr std::size_t kHashDigits = 16;
constexpr std::string_view kRemovedPrefix = ".removed-";
constexpr time_t kIdleSeconds = time_t{14} * 24 * 60 * 60;

std::string key_of(const std::string& workspace, const std::string& name) {
  char digits[SHA1_DIGEST_STRING_LENGTH];
  ::SHA1Data(reinterpret_cast<const std::uint8_t*>(workspace.data()), workspace.size(), digits);
  return std::string(digits, kHashDigits) + '-' + name;
}

bool is_gone(const std::string& path) {
  return ::access(path.c_str(), F_OK) != 0 && errno == ENOENT;
}

/// A copy without changes only saves the next launch some time, and this one won't come soon.
void remove_idle(const state::Directory& drafts) {
  finish_removals(drafts);
  for (const std::unique_ptr<Draft>& draft : Draft::all(drafts)) {
    struct stat status = {};
    if (::fstat(draft->directory().fd.get(), &status) != 0) continue;
    if (status.st_mtime + kIdleSeconds > ::time(nullptr) && !is_gone(draft->workspace())) continue;
    try {
      state::check_format(draft->directory(), kFormat, draft->title());
      draft->lock("remove");
      if (draft->is_known_to_be_empty()) draft->remove();
    } catch (const sys::SetupError&) {  // NOLINT(bugprone-empty-catch): it stays
    }
  }
}

}  // namespace

state::Directory open_drafts(const policy::Environment& caller, const hostfs::HostFiles& files,
                             bool create) {
  return state::open_state_directory(caller, files, create).child("drafts", create);
}

void finish_removals(const state::Directory& drafts) {
  for (const std::string& name : names_in(drafts.child(".", false).fd.get(), drafts.path)) {
    if (!name.starts_with(kRemovedPrefix)) continue;
    // Whoever is removing one holds this lock.
    const sys::Fd removed = sys::open_at(drafts.fd.get(), name, O_RDONLY | O_DIRECTORY);
    if (::flock(removed.get(), LOCK_EX | LOCK_NB) == 0) state::remove_tree(name, drafts.fd.get());
  }
}

Draft::Draft(const state::Directory& drafts, std::string key, state::Directory directory)
    : drafts_(sys::duplicate(drafts.fd.get())),
      key_(std::move(key)),
      directory_(std::move(directory)),
      workspace_(read("workspace").value_or("")) {}

std::unique_ptr<Draft> Draft::open_or_make(const state::Directory& drafts,
                                           const std::string& workspace, const std::string& name) {
  const std::string key = key_of(workspace, name);
  if (!drafts.child(key, false)) remove_idle(drafts);
  auto draft = std::make_unique<Draft>(drafts, key, drafts.child(key, true));
  state::check_format(draft->directory_, kFormat, draft->title());
  draft->workspace_ = state::keep_first(draft->directory_, "workspace", workspace);
  if (draft->workspace_ != workspace) {
    throw sys::SetupError("use " + draft->directory_.path, "it belongs to " + draft->workspace_,
                          "name another with --draft");
  }
  return draft;
}

std::unique_ptr<Draft> Draft::find(const state::Directory& drafts, std::string directory,
                                   const std::string& name) {
  for (; directory != "/"; directory = policy::parent_of(directory)) {
    const std::string key = key_of(directory, name);
    state::Directory found = drafts.child(key, false);
    if (!found) continue;
    auto draft = std::make_unique<Draft>(drafts, key, std::move(found));
    if (draft->workspace_ == directory) return draft;
  }
  return nullptr;
}

std::vector<std::unique_ptr<Draft>> Draft::all(const state::Directory& drafts) {
  std::vector<std::unique_ptr<Draft>> found;
  if (!drafts) return found;
  for (const std::string& key : names_in(drafts.child(".", false).fd.get(), drafts.path)) {
    if (key.find('-') != kHashDigits) continue;
    auto draft = std::make_unique<Draft>(drafts, key, drafts.child(key, false));
    if (!draft->workspace_.empty()) found.push_back(std::move(draft));
  }
  return found;
}

std::unique_ptr<Draft> Draft::nearest_above_with_changes() const try {
  const state::Directory drafts{.fd = sys::duplicate(drafts_.get()),
                                .path = policy::parent_of(directory_.path)};
  std::unique_ptr<Draft> above = find(drafts, policy::parent_of(workspace_), name());
  return above && !above->is_known_to_be_empty() ? std::move(above) : nullptr;
} catch (const sys::SetupError&) {
  return nullptr;
}

std::optional<std::string> Draft::read(const std::string& name) const {
  if (!directory_) return std::nullopt;
  std::optional<std::string> text = sys::read_file(name, directory_.fd.get(), SIZE_MAX - 1);
  if (!text && errno != ENOENT) sys::fail("read " + policy::join(directory_.path, name));
  return text;
}

std::string Draft::name() const { return key_.substr(kHashDigits + 1); }

std::string Draft::title() const {
  return name() == kDefaultName ? "the draft" : "the draft " + name();
}

void Draft::lock(const std::string& action) {
  const std::string step = action + ' ' + title() + " of " + workspace_;
  lock_ = sys::open_at(directory_.fd.get(), "lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0, 0600);
  if (!lock_) sys::fail(step);
  struct flock whole = {.l_type = F_WRLCK};
  if (::fcntl(lock_.get(), F_OFD_SETLK, &whole) != 0) {
    if (errno != EAGAIN && errno != EACCES) sys::fail(step);
    throw sys::SetupError(step, "another cordon is using it",
                          action == "use"
                              ? "wait for that to end, or name another with --draft NAME"
                              : "end that run first; `cordon diff` works meanwhile");
  }
  const sys::Fd named = sys::open_at(drafts_.get(), key_, O_PATH | O_NOFOLLOW);
  if (!sys::same_file(named.get(), directory_.fd.get()))
    throw sys::SetupError(step, "it was removed just now", "try again");
}

bool Draft::is_in_use() const {
  const sys::Fd file = sys::open_at(directory_.fd.get(), "lock", O_RDONLY | O_NOFOLLOW);
  struct flock whole = {.l_type = F_WRLCK};
  return file && ::fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

bool Draft::is_known_to_be_empty() const {
  for (const std::string part : {Part::kFiles, Part::kGit}) {
    if (is_gone(policy::join(directory_.path, part + ".manifest"))) continue;
    const std::optional<Manifest> listed = Manifest::load(directory_, part + ".changes");
    bool is_empty = listed.has_value();
    if (listed) listed->for_each("", [&](const std::string&, const Entry&) { is_empty = false; });
    if (!is_empty) return false;
  }
  return true;
}

void Draft::cover_repository(const std::string& path) {
  const std::optional<std::string> covered = read("repository");
  if (covered == path) return;
  if (covered && !is_known_to_be_empty()) {
    throw sys::SetupError("use " + title(), "it was made for the repository " + *covered,
                          "apply or discard it first, or name another with --draft NAME");
  }
  ::unlinkat(directory_.fd.get(), (std::string(Part::kGit) + ".manifest").c_str(), 0);
  ::unlinkat(directory_.fd.get(), (std::string(Part::kGit) + ".changes").c_str(), 0);
  replace_file(directory_, "repository", path);
}

void Draft::open_parts() {
  state::check_format(directory_, kFormat, title());
  const auto add = [&](const char* part, const std::string& path) {
    if (is_gone(path)) {
      throw sys::SetupError("use " + title(), path + " is gone",
                            "put it back, or take what you need from " + directory_.path +
                                " and run `cordon drafts rm " + name() + " -C " + workspace_ + "`");
    }
    parts.emplace_back(directory_, part, path);
  };
  add(Part::kFiles, workspace_);
  const std::optional<std::string> repository = read("repository");
  if (repository && !(is_gone(*repository) && is_known_to_be_empty())) add(Part::kGit, *repository);
}

void Draft::note_staged(const std::vector<std::string>& paths) const {
  std::string list;
  for (const std::string& path : paths) list.append(path).push_back('\0');
  replace_file(directory_, "staged", list);
}

void Draft::remove_staged() const {
  const std::optional<std::string> list = read("staged");
  if (!list) return;
  for (const std::string_view path : sys::split(*list, '\0')) {
    for (const Part& part : parts) {
      const std::string& top = part.host.path();
      if (policy::is_within(path, top) &&
          !part.host.remove(std::string(path.substr(top.size() + 1)), Kind::kFile) &&
          errno != EACCES && errno != EROFS) {
        sys::fail("remove " + std::string(path));
      }
    }
  }
  ::unlinkat(directory_.fd.get(), "staged", 0);
}

// Under another name first: with some of its files gone, it would seem to delete them. On a disk
// too full for that, a draft without manifests has no changes either.
void Draft::remove() {
  ::flock(directory_.fd.get(), LOCK_EX | LOCK_NB);
  std::string removed = std::string(kRemovedPrefix) + std::to_string(::arc4random());
  if (::renameat(drafts_.get(), key_.c_str(), drafts_.get(), removed.c_str()) != 0) {
    removed = key_;
    for (const std::string part : {Part::kFiles, Part::kGit}) {
      for (const char* suffix : {".changes", ".manifest"})
        ::unlinkat(directory_.fd.get(), (part + suffix).c_str(), 0);
    }
  }
  if (!state::remove_tree(removed, drafts_.get())) sys::fail("remove " + directory_.path);
}

}  // namespace cordon::draft
