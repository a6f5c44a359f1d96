#include "model.hpp"

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <tuple>

#include "cordon/sys/message.hpp"

namespace cordon::watch {
namespace {

using control::Json;
using std::chrono::milliseconds;

std::uint64_t number(const Json& record, const char* key) {
  return control::number_at(record, key, UINT64_MAX).value_or(0);
}

std::string text(const Json& record, const char* key) {
  const Json* value = control::find(record, key);
  return value == nullptr ? "" : sys::printable(control::bytes_of(*value, key));
}

}  // namespace

std::string destination_in(const Json& record) {
  const std::string host = text(record, "host");
  const std::uint64_t port = number(record, "port");
  const std::string bracketed = host.find(':') == std::string::npos ? host : '[' + host + ']';
  return port == 0 ? bracketed : bracketed + ':' + std::to_string(port);
}

std::string bytes_text(std::uint64_t bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (amount >= 999.5) {
    amount /= 1024;
    ++unit;
  }
  char figure[32];
  std::snprintf(figure, sizeof figure, "%.*f %s", unit > 0 && amount < 9.95 ? 1 : 0, amount,
                kUnits[unit]);
  return figure;
}

void Sandbox::take_status(const Json& status) {
  for (const std::string& word : control::strings_at(status, "command")) {
    command += (command.empty() ? "" : " ") + sys::printable(word.substr(0, 200));
  }
  workspace = text(status, "workspace");
  network = text(status, "network");
}

void Sandbox::take_activity(const Json& activity) {
  constexpr milliseconds kShortestMeasure{900};
  age = milliseconds(number(activity, "timeMs"));
  if (age - cpu_measured_at_ >= kShortestMeasure) {
    const milliseconds used(number(activity, "cpuTimeMs"));
    cpus = std::chrono::duration<double>(std::max(used, cpu_time) - cpu_time) /
           (age - cpu_measured_at_);
    cpu_time = used;
    cpu_measured_at_ = age;
  }
  memory = number(activity, "memoryBytes");
  processes = number(activity, "processes");
  omitted = number(activity, "destinationsOmitted");
  traffic.clear();
  for (const Json& row : activity.at("destinations")) {
    traffic.push_back({destination_in(row), text(row, "verdict"), text(row, "reason"),
                       number(row, "count"), number(row, "open"), number(row, "bytesOut"),
                       number(row, "bytesIn")});
  }
  std::ranges::sort(traffic, {}, [](const Traffic& row) {
    return std::tie(row.verdict, row.destination, row.reason);
  });
  questions.clear();
  for (const Json& row : activity.at("questions")) {
    questions.push_back({number(row, "id"), destination_in(row), number(row, "count"),
                         milliseconds(number(row, "remainingMs"))});
  }
}

std::vector<Target> targets_in(const Sandboxes& sandboxes) {
  std::vector<Target> questions;
  std::vector<Target> traffic;
  for (const auto& [name, box] : sandboxes) {
    for (const Question& question : box.questions) {
      questions.push_back({name, box.pid, question.id, question.destination});
    }
    for (const Traffic& row : box.traffic) {
      traffic.push_back({name, box.pid, 0, row.destination, row.reason});
    }
  }
  std::ranges::move(traffic, std::back_inserter(questions));
  return questions;
}

}  // namespace cordon::watch
