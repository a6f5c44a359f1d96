#include "live_network.hpp"

#include <algorithm>
#include <map>

#include "cordon/config/keys.hpp"
#include "cordon/policy/hint.hpp"
#include "events.hpp"

namespace cordon::supervisor {
namespace {

using control::Json;
using policy::Rule;
using policy::RuleKind;
using std::chrono::milliseconds;

constexpr std::size_t kMaxDestinations = 1000;
constexpr milliseconds kReadingLasts{250};

std::vector<Rule> rules_in(const Json& request, RuleKind kind) {
  std::vector<Rule> rules;
  const std::string origin = kind == RuleKind::kDeny ? "cordon deny" : "cordon allow";
  for (const std::string& text : control::strings_at(request, "rules")) {
    for (Rule& rule : Rule::parse_list(text, kind)) {
      rule.origin = origin;
      rules.push_back(std::move(rule));
    }
    if (rules.size() > LiveRules::kMaxAdded) break;  // LiveRules says so.
  }
  if (rules.empty()) control::refuse_field("rules", "a list of at least one rule");
  return rules;
}

/// A report's entry, and its connections that haven't ended.
struct Row {
  const NetworkEntry* entry = nullptr;
  std::uint64_t open = 0;
  std::uint64_t bytes_out = 0;
  std::uint64_t bytes_in = 0;
};

Json json_of(const Row& row) {
  const NetworkEntry& entry = *row.entry;
  Json json = {{"host", policy::host_text(entry.destination.host)},
               {"port", entry.destination.port},
               {"verdict", policy::code_of(policy::verdict_of(entry.reason))},
               {"reason", policy::code_of(entry.reason)},
               {"count", entry.count},
               {"open", row.open},
               {"bytesOut", entry.bytes_out + row.bytes_out},
               {"bytesIn", entry.bytes_in + row.bytes_in}};
  if (!entry.address.empty()) json["address"] = entry.address;
  return json;
}

/// Those with a connection open come first, so that the limit leaves none of them out.
std::vector<Row> latest_rows(const Journal::Destinations& entries,
                             const std::vector<egress::OpenConnection>& connections) {
  std::map<const NetworkEntry*, Row> open;
  for (const auto& [attempt, bytes_out, bytes_in] : connections) {
    const auto found = entries.find({attempt.destination, attempt.reason});
    if (found == entries.end()) continue;
    Row& row = open[&found->second];
    row = {&found->second, row.open + 1, row.bytes_out + bytes_out, row.bytes_in + bytes_in};
  }
  std::vector<Row> rows;
  for (const auto& [key, entry] : entries) {
    rows.push_back(open.contains(&entry) ? open.at(&entry) : Row{&entry});
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) {
    return std::pair(row.open > 0, row.entry->latest);
  });
  rows.resize(std::min(rows.size(), kMaxDestinations));
  return rows;
}

}  // namespace

LiveNetwork::LiveNetwork(asio::io_context& io, const std::string& name, const RunRequest& request,
                         Sandbox& box, Journal& journal)
    : box_(box),
      journal_(journal),
      questions_(request, *box.judge, journal),
      rules_(io, request, box, journal, questions_) {
  egress::Live& live = box.egress->live();
  live.keeps_sockets = true;
  live.ask = [this](policy::Destination wanted) { return questions_.ask(std::move(wanted)); };
  live.on_finish = [this] { questions_.end(); };
  journal.share({.name = name,
                 .is_read = [this] { return feed_.has_readers(); },
                 .publish = [this](std::string_view line) { feed_.publish(line); }});
}

LiveNetwork::~LiveNetwork() {
  questions_.end();
  journal_.share({});
}

io::Task<> LiveNetwork::add(control::Connection& client, std::vector<Rule> rules) {
  io::Task<LiveRules::Outcome> adding = rules_.add(std::move(rules));
  const LiveRules::Outcome outcome = co_await std::move(adding);
  Json answer = Json::object();
  answer["type"] = "ok";
  answer["added"] = outcome.added;
  answer["ended"] = outcome.ended;
  answer["notes"] = outcome.notes;
  client.queue(answer);
}

io::Task<> LiveNetwork::allow(control::Connection& client, const Json& request) {
  const bool is_private = control::is_true(request, "private");
  return add(client, rules_in(request, is_private ? RuleKind::kAllowPrivate : RuleKind::kAllow));
}

io::Task<> LiveNetwork::deny(control::Connection& client, const Json& request) {
  return add(client, rules_in(request, RuleKind::kDeny));
}

io::Task<> LiveNetwork::answer(control::Connection& client, const Json& request) {
  const std::optional<std::uint64_t> id = control::number_at(request, "id", UINT64_MAX);
  if (!id) control::refuse_field("id", "a question's number");
  if (control::find(request, "allow") == nullptr) control::refuse_field("allow", "true or false");
  const bool allows = control::is_true(request, "allow");
  const bool remembers = control::is_true(request, "remember");
  const auto open = questions_.open().find(*id);
  if (open == questions_.open().end()) {
    throw control::Refusal("failed", "that question has been answered, or has timed out");
  }
  if (!allows && !remembers) {
    questions_.refuse(*id);
    return add(client, {});
  }
  const policy::Destination& destination = open->second->question.destination;
  Rule rule = policy::allowing_rule(destination, policy::Reason::kNotListed).value();
  if (!allows) rule.kind = RuleKind::kDeny;
  rule.origin = "an answer";
  return add(client, {std::move(rule)});
}

void LiveNetwork::repeat_questions(EventFeed::Reader& reader) const {
  for (const auto& [id, open] : questions_.open()) {
    EventFeed::add(reader, question_event(open->question));
  }
}

io::Task<> LiveNetwork::events(control::Connection& client, const Json& request) {
  const std::shared_ptr<EventFeed::Reader> reader =
      feed_.subscribe(control::strings_at(request, "only"));
  client.queue(control::Channel::kMessage, R"({"type":"subscribed"})");
  repeat_questions(*reader);
  while (!feed_.has_ended() || !reader->waiting.empty() || reader->lost > 0) {
    if (reader->waiting.empty() && reader->lost > 0) {
      const std::string count = std::to_string(std::exchange(reader->lost, 0));
      client.queue(control::Channel::kMessage, R"({"type":"lost","count":)" + count + "}");
      repeat_questions(*reader);
    }
    const std::size_t sending = reader->bytes;
    for (const std::string& event : std::exchange(reader->waiting, {})) {
      client.queue(control::Channel::kMessage, event);
    }
    co_await client.flush();
    reader->bytes -= sending;
    const bool is_idle = reader->waiting.empty() && reader->lost == 0 && !feed_.has_ended();
    if (is_idle) co_await reader->changed.wait();
  }
  client.queue(control::Channel::kMessage, R"({"type":"ok"})");
}

Json LiveNetwork::activity(int proc) {
  const io::Deadline now = io::Clock::now();
  if (now >= reading_is_stale_) {
    reading_ = limits::take_reading(proc, box_.scratch.get());
    reading_is_stale_ = io::after(kReadingLasts);
  }
  Json destinations = Json::array();
  for (const Row& row : latest_rows(journal_.destinations(), box_.egress->live().connections())) {
    destinations.push_back(json_of(row));
  }
  Json questions = Json::array();
  for (const auto& [id, open] : questions_.open()) {
    const policy::Destination& destination = open->question.destination;
    const auto remaining = duration_cast<milliseconds>(std::max(open->deadline, now) - now);
    questions.push_back({{"id", id},
                         {"host", policy::host_text(destination.host)},
                         {"port", destination.port},
                         {"count", open->question.count},
                         {"remainingMs", remaining.count()}});
  }
  const std::size_t omitted = journal_.destinations().size() - destinations.size();
  return {{"type", "activity"},
          {"timeMs", journal_.now().count()},
          {"memoryBytes", reading_.memory},
          {"cpuTimeMs", duration_cast<milliseconds>(reading_.cpu_time).count()},
          {"processes", reading_.processes},
          {"destinations", std::move(destinations)},
          {"destinationsOmitted", omitted},
          {"asks", box_.judge->policy().ask},
          {"questions", std::move(questions)}};
}

Json LiveNetwork::rules() const {
  Json list = Json::array();
  std::size_t index = 0;
  for (const Rule& rule : box_.judge->policy().rules) {
    const bool live = index++ >= rules_.launched_with();
    if (!rule.secret.empty()) continue;
    list.push_back({{"kind", config::key_of(rule.kind)}, {"rule", rule.text()}, {"live", live}});
  }
  return {{"type", "rules"}, {"rules", std::move(list)}};
}

}  // namespace cordon::supervisor
