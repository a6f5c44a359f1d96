#include "request.hpp"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cordon/draft/session.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/exit_codes.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "review.hpp"
#include "wording.hpp"

namespace cordon::draft {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;

/// ASCII only, so that nothing in it can steer a terminal; bytes that aren't UTF-8 become U+FFFD.
void print_json(const Json& json) {
  print(json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n');
}

state::Directory drafts_of(const Request& request) {
  return open_drafts(request.here.environment, *request.here.files, false);
}

/// A draft that is missing may be one whose removal was cut short.
std::unique_ptr<Draft> find_requested(const Request& request) {
  const state::Directory drafts = drafts_of(request);
  std::unique_ptr<Draft> draft = Draft::find(drafts, request.directory, request.name);
  if (!draft && drafts) finish_removals(drafts);
  return draft;
}

/// One row of `cordon drafts`.
struct Row {
  std::size_t changes = 0;
  std::uint64_t bytes = 0;
  std::string error;
};

Row row_of(Draft& draft, const config::Surroundings& here) {
  Row row;
  try {
    draft.open_parts();
    for (Part& part : draft.parts) {
      part.load();
      part.manifest.for_each("", [&](const auto&, const Entry& entry) {
        row.bytes += entry.kind == Kind::kFile ? entry.copy.size : 0;
      });
      for (const Pending& change : part.changes) {
        row.bytes += change.now.kind == Kind::kFile ? change.now.stamp.size : 0;
        row.bytes -= change.base.kind == Kind::kFile ? change.base.copy.size : 0;
      }
    }
    row.changes = changes_of(review(draft, here.defaults, here.environment)).size();
  } catch (const sys::SetupError& error) {
    row.error = error.what();
  }
  draft.parts.clear();
  return row;
}

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(width, text.size() + 2), ' ');
  return text;
}

}  // namespace

void print(std::string_view text) {
  if (!sys::write_all(STDOUT_FILENO, text)) sys::fail("write to standard output");
}

std::unique_ptr<Draft> open_requested(const Request& request) {
  std::unique_ptr<Draft> draft = find_requested(request);
  if (!draft) return nullptr;
  draft->open_parts();
  for (const std::string& path : request.paths) {
    const auto part = std::ranges::find_if(
        draft->parts, [&](const Part& one) { return policy::is_within(path, one.host.path()); });
    if (part == draft->parts.end())
      throw policy::Invalid(path + " lies outside the workspace " + draft->workspace());
    if (!part->knows(path.substr(std::min(path.size(), part->host.path().size() + 1)))) {
      throw policy::Invalid("there is no " + path + ", in your files or in " + draft->title() +
                            "; " + suggested(request, "diff", "--stat") + " lists the changes");
    }
  }
  return draft;
}

std::string why_nothing(const Request& request, const Draft* draft) {
  std::string line = draft != nullptr ? draft->title() + " has no changes"
                     : request.name == kDefaultName
                         ? request.directory + " has no draft"
                         : request.directory + " has no draft " + request.name;
  if (draft != nullptr && !request.paths.empty()) return line + " in " + first_of(request.paths);
  for (const std::unique_ptr<Draft>& other : Draft::all(drafts_of(request))) {
    const bool is_same = draft != nullptr && other->directory().path == draft->directory().path;
    if (is_same || !policy::is_within(request.directory, other->workspace())) continue;
    try {
      if (other->is_known_to_be_empty()) continue;
    } catch (const sys::SetupError&) {  // NOLINT(bugprone-empty-catch): the list says what is wrong
    }
    if (draft == nullptr && request.name == kDefaultName) line += " called " + request.name;
    return line + "; `cordon drafts` lists the others, for --draft NAME and -C DIR";
  }
  const std::string flag =
      request.name == kDefaultName ? "--workspace review" : "--draft " + request.name;
  return draft != nullptr ? line : line + "; `cordon run " + flag + "` starts one";
}

int status_of(const Request& request, const Draft* draft) {
  if (draft != nullptr || request.name == kDefaultName) return 0;
  if (request.json) sys::say(why_nothing(request, draft));
  return sys::kExitFailure;
}

std::string suggested(const Request& request, const std::string& command,
                      const std::string& operands) {
  const bool is_here = request.directory == request.here.directory;
  return "`cordon " + command + flags_for(is_here ? "" : request.directory, request.name) +
         (operands.empty() ? "" : " " + operands) + '`';
}

void require_whole(const Draft& draft) {
  for (const Part& part : draft.parts) {
    if (part.closed.empty()) continue;
    throw sys::SetupError("list " + part.copy.path_of(*part.closed.begin()),
                          sys::error_text(EACCES), "run chmod u+rx on it");
  }
}

void print_json(const Request& request, const Draft* draft, const std::vector<NamedList>& lists,
                std::optional<bool> running) {
  Json json = {{"version", kJsonVersion},
               {"workspace", draft != nullptr ? draft->workspace() : request.directory},
               {"draft", request.name}};
  if (running) json["running"] = *running;
  for (const auto& [name, changes] : lists) {
    Json& list = json[name] = Json::array();
    for (const Change& change : changes) {
      list.push_back({{"path", change.path},
                      {"change", change.verb()},
                      {"type", change.type()},
                      {"size", change.size},
                      {"protected", change.is_protected},
                      {"conflict", change.conflicts}});
    }
  }
  print_json(json);
}

int list_drafts(const Request& request) {
  std::vector<std::unique_ptr<Draft>> drafts = Draft::all(drafts_of(request));
  std::ranges::sort(drafts, {},
                    [](const auto& draft) { return std::pair(draft->workspace(), draft->name()); });
  Json list = Json::array();
  if (!request.json && drafts.empty())
    sys::say("there are no drafts; `cordon run --workspace review` starts one");
  if (!request.json && !drafts.empty())
    print("NAME            CHANGES       SIZE        WORKSPACE\n");
  for (const std::unique_ptr<Draft>& draft : drafts) {
    const auto [changes, bytes, error] = row_of(*draft, request.here);
    const bool running = draft->is_in_use();
    list.push_back({{"name", draft->name()},
                    {"workspace", draft->workspace()},
                    {"path", draft->directory().path},
                    {"changes", changes},
                    {"bytes", bytes},
                    {"running", running}});
    if (!error.empty()) list.back()["error"] = error;
    if (request.json) continue;
    const std::string count = error.empty() ? std::to_string(changes) : "?";
    print(sys::printable(padded(draft->name(), 16) +
                         padded(count + (running ? ", in use" : ""), 14) +
                         padded(std::to_string((bytes + (1 << 20) - 1) >> 20) + " MiB", 12) +
                         draft->workspace()) +
          '\n');
    if (!error.empty()) sys::say(error);
  }
  if (request.json) print_json({{"version", kJsonVersion}, {"drafts", list}});
  return 0;
}

int remove_draft(const Request& request) {
  const std::unique_ptr<Draft> draft = find_requested(request);
  if (!draft) {
    throw policy::Invalid(request.directory + " has no draft " + request.name +
                          "; `cordon drafts` lists them, and -C DIR names a workspace");
  }
  draft->lock("remove");
  try {
    draft->open_parts();
    draft->remove_staged();
  } catch (const sys::SetupError&) {  // NOLINT(bugprone-empty-catch): a damaged one can go too
  }
  draft->remove();
  return 0;
}

}  // namespace cordon::draft
