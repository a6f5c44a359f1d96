// `cordon apply` and `cordon discard`: which changes they take, and what they say.

#include <algorithm>
#include <csignal>
#include <ranges>
#include <set>
#include <utility>

#include "apply.hpp"
#include "cordon/draft/session.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "git_files.hpp"
#include "request.hpp"
#include "wording.hpp"

namespace cordon::draft {
namespace {

constexpr int kExitConflict = 1;
constexpr std::size_t kMaxNamed = 20;

std::vector<Item> take_over(Draft& draft, const Request& request, const std::string& action) {
  draft.lock(action);
  draft.remove_staged();
  for (Part& part : draft.parts) part.load();
  require_whole(draft);
  return review(draft, request.here.defaults, request.here.environment);
}

std::vector<bool> named(const std::vector<Item>& items, const Request& request) {
  std::vector<bool> chosen;
  chosen.reserve(items.size());
  for (const Item& item : items) chosen.push_back(is_named(item, request.paths));
  return chosen;
}

std::vector<Item> those(const std::vector<Item>& items, const std::vector<bool>& chosen) {
  std::vector<Item> found;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (chosen[i]) found.push_back(items[i]);
  }
  return found;
}

/// Records that the `settled` are no changes any more, which ends the life of every item. An empty
/// default draft stays, since its copy makes the next launch quick.
void close(Draft& draft, const std::vector<Item>& settled) {
  std::set<std::pair<const Part*, std::string>> paths;
  for (const Item& item : settled) paths.emplace(item.part, item.path());
  bool is_empty = true;
  for (Part& part : draft.parts) {
    std::erase_if(part.changes,
                  [&](const Pending& one) { return paths.contains({&part, one.path}); });
    is_empty = is_empty && part.changes.empty();
  }
  try {
    if (is_empty && draft.name() != kDefaultName) return draft.remove();
    for (Part& part : draft.parts) part.save();
  } catch (const sys::SetupError& error) {
    // The next command sees for itself that the two trees agree.
    sys::say(error.what());
  }
}

bool is_unfit(const Item& item) {
  return item.after() == Kind::kSpecial || item.pending->is_too_deep;
}

/// The chosen changes that must stay in the draft, and those that can't go without them.
std::vector<bool> held_back(const std::vector<Item>& items, bool with_protected) {
  std::vector<bool> held;
  std::set<std::pair<const Part*, std::string>> unmade;
  for (const Item& item : items) {
    held.push_back(is_unfit(item) || (item.change.is_protected && !with_protected) ||
                   unmade.contains({item.part, directory_of(item.path())}));
    if (held.back() && item.adds_directory()) unmade.emplace(item.part, item.path());
  }
  choose_ancestors(items, held, &Item::removes_directory);
  return held;
}

void say_each(const std::vector<std::string>& lines) {
  for (std::size_t i = 0; i < std::min(lines.size(), kMaxNamed); ++i) sys::say("  " + lines[i]);
  if (lines.size() > kMaxNamed)
    sys::say("  and " + std::to_string(lines.size() - kMaxNamed) + " more; --json lists them");
}

void say_held(const Request& request, const std::vector<Item>& held, bool with_protected) {
  if (const auto names = protected_names(held); !with_protected && !names.empty()) {
    sys::say("these stay in the draft, since programs outside the sandbox may run what they hold:");
    say_each(names);
    sys::say("read them with " + suggested(request, "diff", "PATH") +
             ", then add --protected, or discard them");
  }
  std::vector<std::string> unfit;
  for (const Item& item : held) {
    if (is_unfit(item)) unfit.push_back(item.change.path);
  }
  if (unfit.empty()) return;
  sys::say("a socket, a FIFO or a directory over " + std::to_string(kMaxDepth) +
           " levels deep is never applied; discard " + first_of(unfit));
}

/// The directory that holds all of a repository's state, as a PATH.
std::string repository_of(const Item& item, const Request& request) {
  const std::string path = item.part->host.path_of(item.path()) + '/';
  const std::string git = item.part->is_git_directory()
                              ? item.part->host.path()
                              : path.substr(0, path.rfind("/.git/")) + "/.git";
  return git.starts_with(request.directory + '/') ? git.substr(request.directory.size() + 1) : git;
}

void say_choices(const Request& request, const std::vector<Item>& conflicts) {
  std::set<std::string> repositories;
  bool has_files = false;
  bool force_helps = false;
  for (const Item& item : conflicts) {
    const bool is_state = item.part->is_in_git(item.path()) && !item.change.is_protected &&
                          !item.path().ends_with("config");
    if (is_state) repositories.insert(repository_of(item, request));
    has_files = has_files || !is_state;
    force_helps = force_helps || (!is_state && item.conflict == Conflict::kChanged);
  }
  if (has_files) {
    sys::say("keep yours with " + suggested(request, "discard", "PATH") +
             (force_helps
                  ? ", or take the draft's with " + suggested(request, "apply", "--force PATH")
                  : ""));
  }
  // A branch, its log and the index only make sense together.
  for (const std::string& git : repositories | std::views::take(kMaxNamed)) {
    sys::say("git was used on both sides; keep your repository with " +
             suggested(request, "discard", shell_word(git)) +
             " and apply only the files, or take the draft's commits in place of yours with " +
             suggested(request, "apply", "--force " + shell_word(git)));
  }
}

/// Their log is overwritten too, so nothing else would lead back to these commits.
void say_displaced(const std::vector<Item>& forced) {
  std::set<std::string> lines;
  for (const Item& item : forced) {
    for (const auto& [name, commit] : refs_only_on_host(*item.part, item.path()))
      lines.insert(name + " at " + commit);
  }
  if (lines.empty()) return;
  sys::say("--force replaces these refs of yours; to keep one, run `git branch NAME COMMIT`:");
  for (const std::string& line : lines) sys::say("  " + line);
}

void say_conflicts(const Request& request, const std::vector<Item>& conflicts, bool is_untouched) {
  constexpr const char* kWhy[] = {"", "", " (its directory is gone; make that again)",
                                  " (it is to go, but holds new files; move them)"};
  sys::say(std::string(is_untouched ? "nothing was applied" : "stopped before the end") +
           ", since these have changed outside the draft too:");
  std::vector<std::string> lines;
  lines.reserve(conflicts.size());
  for (const Item& item : conflicts)
    lines.push_back(item.change.path + kWhy[static_cast<int>(item.conflict)]);
  say_each(lines);
  say_choices(request, conflicts);
}

std::vector<Item> conflicts_among(const std::vector<Item>& items) {
  std::vector<Item> found;
  for (const Item& item : items) {
    if (item.conflict == Conflict::kNone) continue;
    found.push_back(item);
    found.back().change.conflicts = true;
  }
  return found;
}

}  // namespace

int apply(const Request& request, ApplyOptions options) {
  // Past a limit on the size of files, a write then fails like one to a full disk.
  ::signal(SIGXFSZ, SIG_IGN);
  const std::unique_ptr<Draft> draft = open_requested(request);
  const std::vector<Item> items = draft ? take_over(*draft, request, "apply") : std::vector<Item>{};
  std::vector<bool> chosen = named(items, request);
  std::vector<bool> stays = held_back(items, options.with_protected);
  for (std::size_t i = 0; i < items.size(); ++i) {
    stays[i] = stays[i] && chosen[i];
    chosen[i] = chosen[i] && !stays[i];
  }
  choose_ancestors(items, chosen, &Item::adds_directory);
  const std::vector<Item> held = those(items, stays);
  std::vector<Item> wanted = those(items, chosen);
  std::vector<Item> forced;
  for (Item& item : wanted) {
    if (!options.force || item.conflict != Conflict::kChanged) continue;
    item.conflict = Conflict::kNone;
    forced.push_back(item);
  }

  const bool is_blocked = !conflicts_among(wanted).empty();
  if (!is_blocked) say_displaced(forced);
  const bool is_done = !is_blocked && (wanted.empty() || carry_out(*draft, wanted));
  const std::vector<Change> applied = is_done ? changes_of(wanted) : std::vector<Change>{};
  const std::vector<Item> conflicts = conflicts_among(wanted);
  const std::vector<Change> left = changes_of(held);
  const std::vector<Change> conflicting = changes_of(conflicts);
  if (!is_done) {
    say_conflicts(request, conflicts, is_blocked);
  } else if (!request.json) {
    if (!applied.empty())
      sys::say("applied " + counted(applied.size(), "change") + ": " + tally(applied));
    if (wanted.empty() && held.empty()) sys::say(why_nothing(request, draft.get()));
    say_held(request, held, options.with_protected);
  }
  if (draft && is_done) close(*draft, wanted);
  if (request.json)
    print_json(request, draft.get(),
               {{"applied", applied}, {"held", left}, {"conflicts", conflicting}});
  return is_done ? status_of(request, draft.get()) : kExitConflict;
}

int discard(const Request& request) {
  const std::unique_ptr<Draft> draft = open_requested(request);
  const std::vector<Item> items =
      draft ? take_over(*draft, request, "discard") : std::vector<Item>{};
  std::vector<bool> chosen = named(items, request);
  choose_ancestors(items, chosen, &Item::removes_directory);
  const std::vector<Item> unwanted = those(items, chosen);
  const std::vector<Change> dropped = changes_of(unwanted);
  if (draft) {
    try {
      drop(*draft, unwanted);
      close(*draft, unwanted);
    } catch (const sys::SetupError&) {
      // As on a full disk. The copy is worth keeping only for the sake of other changes.
      if (unwanted.size() < items.size()) throw;
      draft->remove();
    }
  }
  if (request.json) {
    print_json(request, draft.get(), {{"discarded", dropped}});
  } else {
    sys::say(unwanted.empty() ? why_nothing(request, draft.get())
                              : "discarded " + counted(dropped.size(), "change"));
  }
  return status_of(request, draft.get());
}

}  // namespace cordon::draft
