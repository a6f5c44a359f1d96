// What was written for commit db0dca6 goes on working. The outputs and reports in stored/db0dca6
// are that commit's own, so don't make them anew. tests/node/released.test.mjs runs its program.

#include <algorithm>

#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Json = nlohmann::json;

class Released : public Lab {
 protected:
  Released() { must("cp " + source_dir() + "/tests/e2e/stored/db0dca6/* ."); }

  /// Each value of the stored report is at its place in the new one, which may have more. Of those
  /// that depend on the machine or the moment, only the type counts.
  void expect_all_of(const std::string& stored) {
    const Args varying = {
        "/durationMs",        "/bytes",    "/count",    "/usage",       "/gaps",
        "/enforcedBy",        "/landlock", "/steering", "/hostSockets", "/report/limits/memory",
        "/report/limits/pids"};
    const Json old = Json::parse(read_file(stored));
    const Json now = Json::parse(read_file(scratch() + "/report.json"));
    const Json values = old.flatten();
    for (const auto& item : values.items()) {
      const Json::json_pointer place(item.key());
      ASSERT_TRUE(now.contains(place)) << item.key() << " is missing from " << now.dump(2);
      const bool varies = std::ranges::any_of(
          varying, [&](const std::string& part) { return contains(item.key(), part); });
      EXPECT_STREQ(now[place].type_name(), old[place].type_name()) << item.key();
      EXPECT_TRUE(varies || now[place] == old[place]) << item.key() << " is " << now[place];
    }
  }

  const Options with_variables_{
      .env = {{"BUILD_ID", "7"}, {"OTHER", "x"}, {"NPM_TOKEN", "npm_0123456789"}}};
};

TEST_F(Released, AProfileGrantsTheSameAndItsReportHasEveryField) {
  must("mkdir vendor; echo secret >.env");
  const Result result = cordon(
      {"run", "--profile", "profile.json", "--report", scratch() + "/report.json", "sh", "work"},
      with_variables_);
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_EQ(result.out, read_file("work.out"));
  expect_all_of("work.report.json");
}

TEST_F(Released, AJobRunsTheSameStepsAndItsReportHasEveryField) {
  const Result result =
      cordon({"job", "--report", scratch() + "/report.json", "job.json"}, with_variables_);
  EXPECT_EQ(result.status, 4) << result;
  EXPECT_EQ(result.out, read_file("job.out"));
  expect_all_of("job.report.json");
}

}  // namespace
}  // namespace cordon::lab
