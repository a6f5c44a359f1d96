#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {

/// A sandbox named "work" that runs until finish(), with a report and events.
class LiveLab : public Lab {
 protected:
  explicit LiveLab(Caller caller = Caller::kUser) : Lab(caller) {}

  void start(const Args& flags, Options options = {}) {
    options.keep_stdin = true;
    box_ = spawn_sandboxed(Args{"--name", "work", "--report", scratch() + "/report.json",
                                "--events", scratch() + "/events.jsonl"} +
                               flags,
                           "echo ready; cat", options);
    ASSERT_TRUE(box_->wait_for_out("ready")) << box_->err();
  }

  Process& box() { return box_.value(); }
  Result inside(const std::string& script) { return spawn_inside(script).wait(); }
  Process spawn_inside(const std::string& script) {
    return spawn_cordon({"exec", "work", "--", "sh", "-c", script});
  }
  Result allow(const Args& words) { return cordon(Args{"allow", "work"} + words); }
  Result deny(const Args& words) { return cordon(Args{"deny", "work"} + words); }

  std::string events() const { return read_file(scratch() + "/events.jsonl"); }
  bool wait_for_questions(int count) const {
    return wait_until([&] { return count_of(events(), R"("event":"question")") >= count; });
  }

  pid_t gateway() {
    const std::vector<ProcessInfo> all = descendants_of(box().pid());
    const auto found = std::ranges::find(all, "cordon-gateway", &ProcessInfo::name);
    return all.at(found - all.begin()).pid;
  }

  /// Returns the report.
  nlohmann::json finish() {
    box().close_stdin();
    const Result result = box().wait();
    EXPECT_EQ(result.status, 0) << result;
    return nlohmann::json::parse(read_file(scratch() + "/report.json"));
  }

 private:
  std::optional<Process> box_;
};

}  // namespace cordon::lab
