#include "feed.hpp"

#include <unistd.h>

#include <map>
#include <utility>
#include <vector>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "monitor.hpp"

namespace cordon::watch {
namespace {

using control::Json;

constexpr std::chrono::milliseconds kBetweenSearches{400};
constexpr int kMessagesPerTurn = 256;

std::string verdict_text(const std::string& verdict, const std::string& destination,
                         const std::string& reason) {
  if (verdict == "allowed") return "allowed " + destination;
  return (verdict == "denied" ? "blocked " : "failed ") + destination + " (" + reason + ')';
}

std::string bytes_both_ways(std::uint64_t out, std::uint64_t in) {
  return bytes_text(out) + " sent, " + bytes_text(in) + " received";
}

std::vector<std::string> activity_lines(const Json& activity) {
  Sandbox box;
  box.take_activity(activity);
  std::vector<std::string> lines = {"running, with " + bytes_text(box.memory) + " of memory and " +
                                    std::to_string(activity.value("cpuTimeMs", 0L)) + " ms of CPU"};
  for (const Traffic& row : box.traffic) {
    lines.push_back(verdict_text(row.verdict, row.destination, row.reason) + " so far: " +
                    std::to_string(row.count) + (row.count == 1 ? " time" : " times"));
    if (row.verdict == "allowed")
      lines.back() += ", " + bytes_both_ways(row.bytes_out, row.bytes_in);
  }
  return lines;
}

/// None for an event that means nothing to this version.
std::vector<std::string> lines_for(const std::string& name, const Json& event) {
  const auto text = [&](const char* key) { return control::string_at(event, key).value_or(""); };
  const auto number = [&](const char* key) { return event.value(key, std::uint64_t{0}); };
  const std::string kind = text("event");
  const std::string to = destination_in(event);
  if (kind == "activity") return activity_lines(event);
  if (kind == "network") return {verdict_text(text("verdict"), to, text("reason"))};
  if (kind == "closed") {
    return {"closed " + to + ": " + bytes_both_ways(number("bytesOut"), number("bytesIn"))};
  }
  if (kind == "question") {
    const std::string word = to.starts_with('[') ? '\'' + to + '\'' : to;
    return {"asks for " + to + "; answer with `cordon allow " + name + ' ' + word + "` or deny"};
  }
  if (kind == "answer") return {"answer for " + to + ": " + text("answer")};
  if (kind == "rule") return {"new rule: " + text("kind") + ' ' + text("rule")};
  if (kind == "exec") {
    std::string line = "exec " + std::to_string(number("id")) + ':';
    for (const std::string& word : control::strings_at(event, "command")) line += ' ' + word;
    return {event.contains("commandCut") ? line + "..." : line};
  }
  if (kind == "exit") {
    return {"exec " + std::to_string(number("id")) + " ended with status " +
            std::to_string(number("exitCode"))};
  }
  if (kind == "note") return {text("text")};
  if (kind == "lost") return {std::to_string(number("count")) + " events were lost: read faster"};
  if (kind == "gone") return {"ended"};
  return {};
}

class Feed {
 public:
  Feed(const std::optional<std::string>& only, bool as_json) : only_(only), as_json_(as_json) {}

  void run() {
    if (only_) subscribe(*only_);
    while (!only_ || !readers_.empty()) {
      if (!only_ && Clock::now() >= next_search_) search();
      // Standard output is there for its POLLERR, so `cordon watch | head` ends with head.
      std::vector<pollfd> sockets = {{.fd = STDOUT_FILENO}};
      bool has_more = false;
      for (auto& [name, reader] : readers_) {
        control::Client& client = reader.activity ? *reader.activity : reader.events;
        sockets.push_back({.fd = client.link().socket.get(), .events = POLLIN});
        has_more |= client.has_frame();
      }
      ::poll(sockets.data(), sockets.size(), has_more ? 0 : kBetweenSearches.count());
      if (sockets.front().revents != 0) return;
      for (auto at = readers_.begin(); at != readers_.end();) {
        const bool goes_on = read(at->first, at->second);
        if (!goes_on) print(at->first, {{"event", "gone"}});
        at = goes_on ? std::next(at) : readers_.erase(at);
      }
    }
  }

 private:
  struct Reader {
    control::Client events;
    std::optional<control::Client> activity;  ///< Until it has answered.
  };

  void search() {
    next_search_ = Clock::now() + kBetweenSearches;
    for (const std::string& name : control::list_names()) {
      if (!readers_.contains(name)) subscribe(name);
    }
  }

  void subscribe(const std::string& name) {
    std::optional<control::Link> link = try_to_connect(name);
    if (!link) return;
    Reader& reader =
        readers_.emplace(name, Reader{control::Client(std::move(*link))}).first->second;
    reader.events.request({{"request", "events"}});
  }

  /// False once the sandbox has gone.
  bool read(const std::string& name, Reader& reader) const {
    for (int turn = 0; turn < kMessagesPerTurn; ++turn) {
      control::Client& client = reader.activity ? *reader.activity : reader.events;
      if (!client.wait({})) break;
      std::optional<Json> message = client.receive();
      if (!message && !reader.activity) return false;
      reader.activity.reset();
      if (!message) continue;
      const std::string type = message->at("type");
      if (type == "ok") return false;
      // Asked for only now, so that nothing falls between the two.
      if (type == "subscribed") {
        if (auto link = try_to_connect(name)) {
          reader.activity.emplace(std::move(*link)).request({{"request", "activity"}});
        }
        continue;
      }
      if (type != "event") (*message)["event"] = type;
      message->erase("type");
      print(name, std::move(*message));
    }
    return true;
  }

  void print(const std::string& name, Json event) const {
    event["sandbox"] = name;
    std::string text = as_json_ ? control::text_of(event) + '\n' : "";
    for (const std::string& line : as_json_ ? std::vector<std::string>() : lines_for(name, event)) {
      text += name + ": " + sys::printable(line) + '\n';
    }
    if (!sys::write_all(STDOUT_FILENO, text)) sys::fail("write to standard output");
  }

  const std::optional<std::string>& only_;
  bool as_json_;
  std::map<std::string, Reader> readers_;
  Clock::time_point next_search_;
};

}  // namespace

void print_feed(const std::optional<std::string>& only, bool as_json) { Feed(only, as_json).run(); }

}  // namespace cordon::watch
