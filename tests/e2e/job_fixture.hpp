#pragma once

#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {

/// Runs job files, with a report in the workspace.
template <typename Base>
class WithJobs : public Base {
 protected:
  using Json = nlohmann::json;

  Process spawn_job(const std::string& text, const Args& flags = {}, const Options& options = {}) {
    this->write_file("ci.json", text);
    return this->spawn_cordon(Args{"job", "--report", "report.json"} + flags + Args{"ci.json"},
                              options);
  }

  Result job(const std::string& text, const Args& flags = {}, const Options& options = {}) {
    return spawn_job(text, flags, options).wait();
  }

  /// A job file of just these steps.
  static std::string steps(const std::string& list) { return R"({"steps": [)" + list + "]}"; }

  Json report() const { return Json::parse(this->read_file("report.json")); }

  /// Each step's status in the report, joined by spaces.
  std::string statuses() const {
    std::string words;
    const Json whole = report();
    for (const Json& step : whole.at("steps")) {
      words += (words.empty() ? "" : " ") + step.at("status").get<std::string>();
    }
    return words;
  }
};

}  // namespace cordon::lab
