// `cordon diff`.

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "cordon/sys/process.hpp"
#include "patch.hpp"
#include "request.hpp"
#include "wording.hpp"

namespace cordon::draft {
namespace {

constexpr int kExitIncomplete = 1;

/// Standard output, through the user's pager if that is a terminal.
class Output {
 public:
  Output() {
    ::signal(SIGPIPE, SIG_IGN);
    if (!is_terminal) return;
    sys::Pipe pipe = sys::make_pipe();
    pager_.emplace(sys::Child::start([&] {
      ::signal(SIGPIPE, SIG_DFL);
      ::dup2(pipe.read.get(), STDIN_FILENO);
      // Colours pass, a short diff needs no key, and the text stays on the screen.
      ::setenv("LESS", "FRX", 0);
      const char* chosen = std::getenv("PAGER");
      ::execl("/bin/sh", "sh", "-c",
              chosen == nullptr || *chosen == '\0'
                  ? "command -v less >/dev/null && exec less -R; exec cat"
                  : chosen,
              nullptr);
      return EXIT_FAILURE;
    }));
    // Ctrl-C is the pager's, which must be left to restore the terminal.
    ::signal(SIGINT, SIG_IGN);
    to_pager_ = std::move(pipe.write);
  }

  ~Output() { finish(); }

  /// False once the reader has gone.
  bool write(std::string_view text) const {
    if (sys::write_all(pager_ ? to_pager_.get() : STDOUT_FILENO, text)) return true;
    if (errno != EPIPE) sys::fail("write to standard output");
    return false;
  }

  /// Returns the pager's status.
  int finish() {
    to_pager_.reset();
    return pager_ ? sys::exit_code_of(pager_->wait()) : 0;
  }

  const bool is_terminal = ::isatty(STDOUT_FILENO) == 1;
  const bool in_colour = sys::wants_colour(STDOUT_FILENO);

 private:
  std::optional<sys::Child> pager_;
  sys::Fd to_pager_;
};

std::string octal(mode_t mode) {
  char digits[8];
  std::snprintf(digits, sizeof digits, "%03o", mode & ACCESSPERMS);
  return digits;
}

std::string stat_line(const Item& item, const Patch& patch) {
  std::string line(item.change.verb());
  line.resize(std::string_view("modified  ").size(), ' ');
  line += item.change.path + (item.change.type() == "directory" ? "/" : "");
  if (patch.is_binary || !patch.omission.empty()) {
    line += "  " + counted(item.change.size, "byte");
  } else if (patch.added_lines + patch.removed_lines > 0) {
    line += "  +" + std::to_string(patch.added_lines) + " -" + std::to_string(patch.removed_lines);
  }
  const Pending& pending = *item.pending;
  if (item.before() == item.after() && pending.base.mode != pending.now.mode)
    line += "  mode " + octal(pending.base.mode) + " to " + octal(pending.now.mode);
  if (item.after() == Kind::kSpecial) line += "  (a socket or FIFO)";
  if (item.change.is_protected) line += "  (protected)";
  if (item.change.conflicts) line += "  (changed outside too)";
  return sys::printable(line) + '\n';
}

/// The bulk of a repository that comes or goes, which would bury its config and hooks.
bool is_bulk(const Item& item) {
  const std::string& path = item.path();
  return item.part->is_in_git(path) && item.protected_as != item.change.path &&
         (::fnmatch("*/hooks/*.sample", path.c_str(), 0) == 0 ||
          ::fnmatch("*.git/objects/[0-9a-f][0-9a-f]/*", path.c_str(), 0) == 0);
}

void write_stat(const std::vector<Item>& items, bool folds, const Output& output) {
  PatchWriter writer(false);
  std::map<std::string_view, std::vector<Change>> by_fold;
  for (const Item& item : items) {
    const Change& change = item.change;
    if (item.is_implied && !change.conflicts) continue;
    const std::string_view fold = fold_of(change.path);
    if (folds && !fold.empty() && (!change.is_protected || is_bulk(item)) && !change.conflicts) {
      by_fold[fold].push_back(change);
    } else if (!output.write(stat_line(item, writer.write(item)))) {
      return;
    }
  }
  for (const auto& [fold, changes] : by_fold)
    output.write("within    " + sys::printable(fold) + "/  " + tally(changes) + '\n');
  const std::vector<Change> all = changes_of(items);
  output.write(counted(all.size(), "change") + ": " + tally(all) + '\n');
}

struct Remarks {
  std::vector<std::string> lines;
  bool is_complete = true;
};

/// `git apply` refuses a path in .git, so those are only for a reader.
bool is_in_patch(const Item& item, const Request& request, const Output& output) {
  if (!item.part->is_in_git(item.path())) return true;
  const auto names_git = [&](const std::string& path) {
    return is_named(item, {path}) &&
           item.part->is_in_git(path.substr(std::min(path.size(), item.part->host.path().size())));
  };
  return std::ranges::any_of(request.paths, names_git) ||
         (output.is_terminal && item.change.is_protected && !item.path().ends_with(".sample"));
}

Remarks write_patch(std::vector<Item>& items, const Request& request, const Output& output) {
  std::ranges::sort(items, {}, [](const Item& item) { return reading_order(item.change); });
  PatchWriter writer(!output.is_terminal);
  Remarks remarks;
  std::size_t left_out = 0;
  std::vector<std::string> conflicts;
  for (const Item& item : items) {
    if (item.change.conflicts) conflicts.push_back(item.change.path);
    const Patch patch = is_in_patch(item, request, output) ? writer.write(item) : Patch{};
    if (patch.text.empty() && !item.is_implied) ++left_out;
    if (!patch.omission.empty()) {
      remarks.lines.push_back("the patch only names " + item.change.path + ": " + patch.omission);
      remarks.is_complete = false;
    }
    if (!output.write(output.is_terminal ? for_terminal(patch.text, output.in_colour) : patch.text))
      return {};
  }
  if (left_out > 0) {
    remarks.lines.push_back("the patch leaves out " + counted(left_out, "change") +
                            " to .git, directories or modes; " +
                            suggested(request, "diff", "--stat") + " shows where");
  }
  if (const std::vector<std::string> names = protected_names(items); !names.empty())
    remarks.lines.push_back("protected, and applied only with --protected: " + first_of(names, 10));
  if (!conflicts.empty()) {
    remarks.lines.push_back("changed outside too, so the patch would undo your changes: " +
                            first_of(conflicts, 10));
  }
  return remarks;
}

}  // namespace

int diff(const Request& request, bool stat) {
  // Before anything can have moved this process to another user namespace.
  std::optional<Output> output;
  if (!request.json) output.emplace();

  const std::unique_ptr<Draft> draft = open_requested(request);
  const bool running = draft && draft->is_in_use();
  std::vector<Item> items;
  if (draft) {
    for (Part& part : draft->parts) part.recall_changes();
    require_whole(*draft);
    items = review(*draft, request.here.defaults, request.here.environment);
    std::erase_if(items, [&](const Item& item) { return !is_named(item, request.paths); });
  }
  if (!output) {
    print_json(request, draft.get(), {{"changes", changes_of(items)}}, running);
    return status_of(request, draft.get());
  }

  Remarks remarks;
  if (items.empty()) {
    remarks.lines.push_back(why_nothing(request, draft.get()));
  } else if (stat) {
    write_stat(items, request.paths.empty(), *output);
  } else {
    remarks = write_patch(items, request, *output);
  }
  if (running) remarks.lines.emplace_back("the draft is in use, so it may still change");
  if (const int status = output->finish(); status != 0 && status < 128) {
    throw sys::SetupError("show the diff", "the pager ended with status " + std::to_string(status),
                          "mend PAGER, or set it to cat");
  }
  for (const std::string& line : remarks.lines) sys::say(line);
  return remarks.is_complete ? status_of(request, draft.get()) : kExitIncomplete;
}

}  // namespace cordon::draft
