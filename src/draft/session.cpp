#include "cordon/draft/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "cordon/policy/path_rules.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"
#include "cordon/sys/split.hpp"
#include "refresh.hpp"
#include "review.hpp"
#include "store.hpp"
#include "wording.hpp"

namespace cordon::draft {
namespace {

using policy::is_within;
using policy::Mount;

constexpr std::size_t kMaxFoldsSaid = 3;

/// Runs `work` in a child, which may use threads and a user namespace, and whose heap isn't
/// inherited by init. The child's lines, or its failure, come back between NULs.
std::vector<std::string> in_child(const std::function<std::vector<std::string>()>& work) {
  sys::Pipe pipe = sys::make_pipe();
  sys::Child child = sys::Child::start([&] {
    std::vector<std::string> lines;
    int status = 0;
    try {
      override_own_modes();
      sys::die_with_parent();
      lines = work();
    } catch (const sys::SetupError& error) {
      lines = {error.step(), error.cause(), error.remedy()};
      status = 1;
    }
    for (const std::string& line : lines) sys::write_all(pipe.write.get(), line + '\0');
    return status;
  });
  pipe.write.reset();
  const std::string answer = sys::read_all(pipe.read.get()).value_or("");
  const std::vector<std::string_view> pieces = sys::split(answer, '\0');
  std::vector<std::string> lines(pieces.begin(), pieces.end());
  if (child.wait() == 0) return lines;
  if (lines.size() < 2)
    throw sys::SetupError("copy the workspace to the draft", "that process died");
  lines.resize(3);
  throw sys::SetupError(lines[0], lines[1], lines[2]);
}

bool lies_in(const Mount& mount, const Part& part) {
  return mount.path != part.host.path() && is_within(mount.path, part.host.path());
}

std::string relative(const Mount& mount, const Part& part) {
  return mount.path.substr(part.host.path().size() + 1);
}

/// Whether the mount shows something other than the copy.
bool replaces_content(const Mount& mount, const Part& part) {
  return mount.kind != Mount::Kind::kRebind && !is_within(mount.source, part.copy.path());
}

/// The plan was made for the host's tree, and a command may have put anything in the copy.
void fit_to_copy(policy::MountPlan& plan, const Part& part, const std::string& flags) {
  std::string replaced;
  std::erase_if(plan, [&](const Mount& mount) {
    if (!lies_in(mount, part) || (!replaced.empty() && is_within(mount.path, replaced)))
      return false;
    const std::string path = relative(mount, part);
    const Kind kind = part.copy.status(path).kind;
    const bool shares = mount.kind == Mount::Kind::kHost || mount.kind == Mount::Kind::kDiscard;
    if (kind == Kind::kAbsent && !(shares && replaces_content(mount, part))) return true;
    if (kind == Kind::kAbsent || (kind == Kind::kDirectory) != mount.directory) {
      throw sys::SetupError("share, hide or protect " + mount.path,
                            "the draft has deleted or replaced it",
                            "run `cordon discard" + flags + ' ' + mount.path + "`, or apply that");
    }
    if (replaces_content(mount, part)) replaced = mount.path;
    return false;
  });
}

std::vector<std::string> lines_by_verb(const std::vector<Change>& changes) {
  std::map<std::string_view, std::vector<std::string>> by_verb;
  std::map<std::string_view, std::vector<Change>> by_fold;
  for (const Change& change : changes) {
    const std::string_view fold = fold_of(change.path);
    if (fold.empty()) by_verb[change.verb()].push_back(change.path);
    if (!fold.empty()) by_fold[fold].push_back(change);
  }
  std::vector<std::string> lines;
  for (const std::string verb : {"added", "modified", "deleted"}) {
    if (by_verb.contains(verb)) lines.push_back("  " + verb + ": " + first_of(by_verb[verb], 5));
  }
  std::vector<std::string> folds;
  for (const auto& [fold, inside] : by_fold)
    folds.push_back(std::string(fold) + "/ (" + counted(inside.size(), "change") + ')');
  if (!folds.empty())
    lines.push_back((lines.empty() ? "  in " : "  and in ") + first_of(folds, kMaxFoldsSaid));
  return lines;
}

}  // namespace

Session::Session(const policy::FilePolicy& files, policy::Environment caller,
                 const hostfs::HostFiles& host, const policy::Defaults& defaults)
    : caller_(std::move(caller)), defaults_(defaults) {
  const std::string home = policy::expand_default("$HOME", "", caller_).value_or("/");
  if (policy::is_too_wide(files.directory, sys::real_path(home).value_or("/"), defaults)) {
    throw sys::SetupError("keep a draft of " + files.directory, "it is too wide to be a workspace",
                          "start in a project's directory");
  }
  const state::Directory drafts = open_drafts(caller_, host, true);
  draft_ =
      Draft::open_or_make(drafts, files.directory, files.draft.value_or(std::string(kDefaultName)));
  draft_->lock("use");
  if (files.repository) draft_->cover_repository(*files.repository);
  draft_->open_parts();
  for (const Part& part : draft_->parts) {
    if (files.repository || !part.is_git_directory()) copies_[part.host.path()] = part.copy.path();
  }
  const auto nearest = Draft::find(drafts, sys::real_path(".").value_or("/"), draft_->name());
  is_found_from_here_ = nearest && nearest->workspace() == files.directory;
}

Session::~Session() = default;

std::string Session::flags() const {
  return flags_for(is_found_from_here_ ? "" : draft_->workspace(), draft_->name());
}

std::vector<std::string> Session::prepare(policy::MountPlan& plan, bool quiet) {
  std::vector<std::string> notes = in_child([&] {
    std::vector<std::string> lines;
    draft_->remove_staged();
    if (const auto above = draft_->nearest_above_with_changes()) {
      lines.push_back("this run doesn't see the changes in " + above->title() + " of " +
                      above->workspace() + "; to go on from those, add -C " +
                      shell_word(above->workspace()));
    }
    for (Part& part : draft_->parts) {
      if (!copies_.contains(part.host.path())) continue;
      std::set<std::string> mount_points;
      for (const Mount& mount : plan) {
        if (lies_in(mount, part) && mount.directory && replaces_content(mount, part))
          mount_points.insert(relative(mount, part));
      }
      part.load();
      part.forget_changes();
      for (std::string& line : refresh(part, mount_points, !quiet))
        lines.push_back(std::move(line));
    }
    return lines;
  });
  for (const Part& part : draft_->parts) {
    if (copies_.contains(part.host.path())) fit_to_copy(plan, part, flags());
  }
  return notes;
}

Session::Outcome Session::finish() {
  bool is_whole = true;
  for (Part& part : draft_->parts) {
    part.load();
    is_whole = is_whole && part.closed.empty();
    try {
      part.save();
    } catch (const sys::SetupError&) {  // NOLINT(bugprone-empty-catch): the next command looks anew
    }
  }
  const std::vector<Item> items = review(*draft_, defaults_, caller_);
  std::vector<Change> changes = changes_of(items);
  if (changes.empty() && is_whole) return {{draft_->name()}, {draft_->title() + " has no changes"}};

  std::vector<std::string> lines = lines_by_verb(changes);
  lines.insert(lines.begin(), draft_->title() + " has " + counted(changes.size(), "change") +
                                  (is_whole ? ":" : ", and perhaps more in closed directories:"));
  if (const std::vector<std::string> names = protected_names(items); !names.empty())
    lines.push_back("  protected, since programs outside may run them: " + first_of(names, 5));
  std::vector<std::string> conflicts;
  for (const Change& change : changes) {
    if (change.conflicts) conflicts.push_back(change.path);
  }
  if (!conflicts.empty()) lines.push_back("  changed outside too: " + first_of(conflicts));
  lines.push_back("see them with `cordon diff" + flags() + "`, then `cordon apply" + flags() +
                  "` or `cordon discard" + flags() + '`');
  return {bounded_list(draft_->name(), std::move(changes)), std::move(lines)};
}

}  // namespace cordon::draft
