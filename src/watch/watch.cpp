#include "cordon/watch/watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <set>

#include "cordon/config/paths.hpp"
#include "cordon/learn/save_rules.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "cursor.hpp"
#include "feed.hpp"
#include "monitor.hpp"
#include "screen.hpp"

namespace cordon::watch {
namespace {

namespace fs = std::filesystem;
using control::Json;

constexpr int kTickMs = 100;
constexpr std::size_t kLongestPath = 4096;
constexpr char kEraseLine = 'U' & 0x1f;

/// Returns what to tell the user. Throws if nothing was saved.
Span save_profile(const std::string& typed, const Json& answer, const std::string& workspace) {
  std::map<std::string, std::set<std::string>> rules;
  for (const Json& rule : answer.at("rules")) {
    rules[rule.at("kind").get<std::string>()].insert(rule.at("rule").get<std::string>());
  }
  const config::Surroundings here = config::Surroundings::current();
  if (!workspace.empty()) here.distrust_workspace(workspace);
  const fs::path path = config::absolute_path(typed, here.directory, here.home);
  const bool has_name =
      path.parent_path() == here.user_config + "/profiles" && path.extension() == ".json";
  if (has_name) fs::create_directories(path.parent_path());
  const std::size_t added = learn::save_rules(path, std::move(rules), here);
  const std::string saved =
      "Saved " + std::to_string(added) + (added == 1 ? " new rule" : " new rules");
  if (!workspace.empty() && path.string().starts_with(workspace + '/')) {
    return {saved + " in the workspace, which the sandbox can change: read it before use",
            Style::kWaiting};
  }
  return {saved + "; run with --profile " + (has_name ? path.stem() : path).string(), Style::kGood};
}

class Console {
 public:
  Console(Screen& screen, const std::optional<std::string>& only)
      : screen_(screen), monitor_(only), view_{.only = only} {}

  void run() {
    while (true) {
      // Before the update, so that a key meets the screen that its user saw.
      const Clock::time_point before_keys = Clock::now();
      while (const std::optional<int> key = screen_.read_key()) {
        if (!view_.path && *key == 'q') return;
        view_.path ? edit_path(*key) : obey(*key);
      }
      cursor_.keyboard_is_idle(before_keys);
      monitor_.update();
      draw();
      std::vector<pollfd> descriptors = monitor_.descriptors();
      descriptors.push_back({.fd = STDIN_FILENO, .events = POLLIN});
      ::poll(descriptors.data(), descriptors.size(), kTickMs);
      if ((descriptors.back().revents & (POLLHUP | POLLERR)) != 0) return;
    }
  }

 private:
  void draw() {
    targets_ = targets_in(monitor_.sandboxes());
    cursor_.follow(targets_);
    screen_.describe(view_);
    view_.target = cursor_.target();
    view_.armed = cursor_.is_armed();
    const std::vector<Line> lines = lay_out(monitor_.sandboxes(), view_);
    screen_.draw(lines);
    const auto selected = std::ranges::find(lines, true, &Line::selected);
    const auto row = static_cast<int>(selected - lines.begin());
    cursor_.shown(selected == lines.end() ? std::nullopt : std::optional(row), Clock::now());

    const bool is_asked = !targets_.empty() && targets_.front().question != 0;
    if (is_asked && !was_asked_) screen_.ring();
    was_asked_ = is_asked;
  }

  void tell(const std::string& text, Style style) { view_.message = {sys::printable(text), style}; }

  void obey(int key) {
    if (key == kUp || key == 'k') return cursor_.move(targets_, -1);
    if (key == kDown || key == 'j') return cursor_.move(targets_, 1);
    if (key == kPageUp) return cursor_.move(targets_, -view_.rows / 2);
    if (key == kPageDown) return cursor_.move(targets_, view_.rows / 2);
    const std::optional<Target> target = cursor_.press(Clock::now());
    if (key == kEscape || key == '\t') return cursor_.release();
    if (key == 's') return ask_for_path();
    if (key != 'a' && key != 'd' && key != 'n') return;
    if (target) return decide(*target, key);
    tell(cursor_.target() ? "That key came too soon, so nothing was done. Look, and press it again"
                          : "No question is waiting. The arrow keys select a destination",
         Style::kWaiting);
  }

  void decide(const Target& target, int key) {
    const std::string& to = target.destination;
    Json request = {{"request", key == 'a' ? "allow" : "deny"}, {"rules", Json::array({to})}};
    if (target.question != 0) {
      request = {{"request", "answer"},
                 {"id", target.question},
                 {"allow", key == 'a'},
                 {"remember", key == 'd'}};
    } else if (key == 'n') {
      return;
    } else if (key == 'a' && target.reason == "private-address") {
      return tell(
          "It is private. If you mean it: cordon allow " + target.sandbox + " --private " + to,
          Style::kWaiting);
    } else if (key == 'a' && target.reason != "not-listed" && target.reason != "port-not-listed") {
      return tell("An allow rule would change nothing there", Style::kWaiting);
    }
    cursor_.release();
    const std::string done = (key == 'a'   ? "Allowed "
                              : key == 'd' ? "Denied "
                                           : "Refused ") +
                             to + " in " + target.sandbox + (key == 'n' ? ", this time" : "");
    monitor_.send(target.sandbox, target.pid, request,
                  [this, done](const Json* answer, const std::string& error) {
                    if (answer == nullptr) return tell(error, Style::kBad);
                    const std::vector<std::string> notes = control::strings_at(*answer, "notes");
                    notes.empty() ? tell(done, Style::kGood) : tell(notes.front(), Style::kWaiting);
                  });
  }

  /// The default lies where no sandbox can write, under a name that hides no shipped profile.
  void ask_for_path() {
    const Sandboxes& boxes = monitor_.sandboxes();
    const std::optional<Target>& target = cursor_.target();
    const auto box = target              ? boxes.find(target->sandbox)
                     : boxes.size() == 1 ? boxes.begin()
                                         : boxes.end();
    if (box == boxes.end()) {
      return tell("First select a line of the sandbox, with the arrow keys", Style::kWaiting);
    }
    saving_ = box->second;
    const config::Surroundings here = config::Surroundings::current();
    std::string path = here.user_config + "/profiles/" + saving_.name + "-rules.json";
    if (!here.home.empty() && path.starts_with(here.home + '/'))
      path.replace(0, here.home.size(), "~");
    view_.path = path;
  }

  void edit_path(int key) {
    cursor_.press(Clock::now());
    std::string& path = *view_.path;
    if (key == kEscape) return view_.path.reset();
    if (key == kEraseLine) return path.clear();
    if (key == kErase) {
      while (path.size() > 1 && (path.back() & 0xc0) == 0x80) path.pop_back();
      if (!path.empty()) path.pop_back();
    }
    if (key >= ' ' && key < kUp && path.size() < kLongestPath) path += static_cast<char>(key);
    if (key != '\n' || path.empty()) return;
    const auto save = [this, path, workspace = saving_.workspace](const Json* answer,
                                                                  const std::string& error) {
      if (answer == nullptr) return tell(error, Style::kBad);
      try {
        const Span outcome = save_profile(path, *answer, workspace);
        tell(outcome.text, outcome.style);
      } catch (const std::exception& failure) {
        tell(failure.what(), Style::kBad);
      }
    };
    monitor_.send(saving_.name, saving_.pid, {{"request", "rules"}}, save);
    view_.path.reset();
  }

  Screen& screen_;
  Monitor monitor_;
  View view_;
  Cursor cursor_;
  std::vector<Target> targets_;  ///< As on the screen.
  Sandbox saving_;
  bool was_asked_ = false;
};

}  // namespace

void watch(const std::optional<std::string>& name, bool as_json) {
  if (name) control::Client::connect(*name);
  if (control::seems_sandboxed() && control::list_names().empty()) {
    throw sys::SetupError("watch your sandboxes", "none can be seen from inside a sandbox",
                          "run this command in a terminal outside");
  }
  const std::unique_ptr<Screen> screen = as_json ? nullptr : Screen::open();
  screen ? Console(*screen, name).run() : print_feed(name, as_json);
}

}  // namespace cordon::watch
