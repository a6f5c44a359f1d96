// The JSON of reports and events.

#include <nlohmann/json.hpp>

#include "cordon/config/keys.hpp"
#include "cordon/supervisor/report.hpp"
#include "events.hpp"

namespace cordon::supervisor {
namespace {

using Json = nlohmann::ordered_json;
using std::chrono::milliseconds;

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxCommandInEvent = 4096;

std::string text_of(const Json& json, int indent) {
  // ASCII only, so that nothing in it can steer a terminal; bytes that aren't UTF-8 become U+FFFD.
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string_view code_of(Outcome outcome) {
  constexpr std::string_view kCodes[] = {"exited", "signaled", "timeout", "oom", "setup-failed"};
  return kCodes[static_cast<int>(outcome)];
}

Json limit_json(Json value, limits::Enforcer enforcer) {
  constexpr std::string_view kCodes[] = {"cgroup2", "rlimit", "watchdog", "none"};
  return {{"value", std::move(value)}, {"enforcedBy", kCodes[static_cast<int>(enforcer)]}};
}

Json limits_json(const Report& report) {
  const auto [memory, cpus, pids] = report.limits;
  const bool timed = report.timeout.count() > 0;
  return {{"memory", limit_json(static_cast<std::uint64_t>(memory.value), memory.enforcer)},
          {"cpus", limit_json(cpus.value, cpus.enforcer)},
          {"pids", limit_json(static_cast<std::uint64_t>(pids.value), pids.enforcer)},
          {"timeoutMs", limit_json(report.timeout.count(),
                                   timed ? limits::Enforcer::kWatchdog : limits::Enforcer::kNone)}};
}

/// For an Attempt or a NetworkEntry.
template <typename Record>
Json destination_json(const Record& record) {
  Json json = {{"host", policy::host_text(record.destination.host)},
               {"port", record.destination.port},
               {"verdict", policy::code_of(policy::verdict_of(record.reason))},
               {"reason", policy::code_of(record.reason)}};
  if (!record.address.empty()) json["address"] = record.address;
  if (record.delegated) json["delegated"] = true;
  if (record.inspected) json["inspected"] = true;
  return json;
}

Json change_json(const RuleChange& change) {
  Json json = {{"timeMs", change.time.count()},
               {"kind", config::key_of(change.rule.kind)},
               {"rule", change.rule.text()}};
  if (!change.rule.grants()) json["ended"] = change.ended;
  return json;
}

Json question_json(const Question& question) {
  constexpr std::string_view kCodes[] = {"allowed", "denied", "refused", "timeout", "ended"};
  Json json = {{"id", question.id},
               {"host", policy::host_text(question.destination.host)},
               {"port", question.destination.port}};
  if (!question.answer) {
    json["timeoutMs"] = question.timeout.count();
  } else {
    json["count"] = question.count;
    json["answer"] = kCodes[static_cast<int>(*question.answer)];
  }
  return json;
}

void add_file_changes(const draft::ChangeList& list, Json& json) {
  if (!list.draft.empty()) json["draft"] = list.draft;
  Json& rows = json["fileChanges"] = Json::array();
  for (const draft::Change& change : list.changes) {
    rows.push_back({{"path", change.path}, {"change", change.verb()}, {"type", change.type()}});
    if (change.is_protected) rows.back()["protected"] = true;
  }
  json["fileChangesOmitted"] = list.omitted;
}

std::string event(std::string_view type, milliseconds time, const Json& fields) {
  Json json = {{"event", type}, {"timeMs", time.count()}};
  json.update(fields);
  return text_of(json, -1);
}

}  // namespace

std::string to_json(const Report& report) {
  Json json = {{"version", kFormatVersion},
               {"command", report.command},
               {"outcome", code_of(report.outcome)},
               {"exitCode", report.exit_code}};
  if (report.signal) json["signal"] = *report.signal;
  if (report.error) json["error"] = *report.error;
  json["durationMs"] = report.duration.count();
  json["network"] = Json::array();
  for (const NetworkEntry& entry : report.network) {
    Json row = destination_json(entry);
    row.update(
        {{"count", entry.count}, {"bytesOut", entry.bytes_out}, {"bytesIn", entry.bytes_in}});
    json["network"].push_back(std::move(row));
  }
  json["networkOmitted"] = report.network_omitted;
  for (const RuleChange& change : report.changes) json["changes"].push_back(change_json(change));
  for (const Question& question : report.questions) {
    json["questions"].push_back(question_json(question));
    json["questions"].back()["timeMs"] = question.time.count();
  }
  if (report.questions_omitted > 0) json["questionsOmitted"] = report.questions_omitted;
  json["secrets"] = Json::array();
  for (const auto& [name, uses] : report.secret_uses) {
    json["secrets"].push_back({{"name", name}, {"uses", uses}});
  }
  json["limits"] = limits_json(report);
  json["usage"] = {{"peakMemoryBytes", report.peak_memory}, {"cpuTimeMs", report.cpu_time.count()}};
  json["protections"] = report.protections;
  json["gaps"] = report.gaps;
  json["planted"] = report.planted;
  json["lost"] = report.lost;
  if (report.file_changes) add_file_changes(*report.file_changes, json);
  return text_of(json, 2);
}

std::string start_event(milliseconds time, const std::vector<std::string>& command) {
  return event("start", time, {{"version", kFormatVersion}, {"command", command}});
}

std::string note_event(milliseconds time, const std::string& text) {
  return event("note", time, {{"text", text}});
}

std::string network_event(milliseconds time, const egress::Attempt& attempt) {
  return event("network", time, destination_json(attempt));
}

std::string closed_event(milliseconds time, const egress::Attempt& attempt, std::uint64_t bytes_out,
                         std::uint64_t bytes_in) {
  return event("closed", time,
               {{"host", policy::host_text(attempt.destination.host)},
                {"port", attempt.destination.port},
                {"bytesOut", bytes_out},
                {"bytesIn", bytes_in}});
}

std::string exec_event(milliseconds time, std::uint64_t id, const std::vector<std::string>& command,
                       bool is_file_call) {
  Json fields = {{"id", id}, {"command", Json::array()}};
  // A command line can be longer than all that a reader may fall behind by.
  std::size_t room = kMaxCommandInEvent;
  for (const std::string& word : command) {
    fields["command"].push_back(word.substr(0, room));
    if (word.size() >= room) {
      fields["commandCut"] = true;
      break;
    }
    room -= word.size() + 1;
  }
  if (is_file_call) fields["builtin"] = true;
  return event("exec", time, fields);
}

std::string exit_event(milliseconds time, std::uint64_t id, std::string_view outcome,
                       int exit_code) {
  return event("exit", time, {{"id", id}, {"outcome", outcome}, {"exitCode", exit_code}});
}

std::string rule_event(const RuleChange& change) {
  return event("rule", change.time, change_json(change));
}

std::string question_event(const Question& question) {
  return event("question", question.time, question_json(question));
}

std::string answer_event(milliseconds time, const Question& question) {
  return event("answer", time, question_json(question));
}

std::string end_event(milliseconds time, const Report& report, std::uint64_t lost) {
  return event(
      "end", time,
      {{"outcome", code_of(report.outcome)}, {"exitCode", report.exit_code}, {"eventsLost", lost}});
}

}  // namespace cordon::supervisor
