#include <gtest/gtest.h>

#include "job/job.hpp"

namespace cordon::job {
namespace {

using Texts = std::vector<std::string>;

Job read(const std::string& text) {
  return Job::from(config::JsonValue::parse(text, "ci.json"), {.directory = "/"});
}

std::string complaint_about(const std::string& text) {
  try {
    read(text);
  } catch (const policy::Invalid& invalid) {
    return invalid.what();
  }
  return "accepted";
}

TEST(JobFile, AStringRunsInAShellAndAListWithout) {
  const Job job = read(R"({"steps": [{"run": "a && b"}, {"name": "x", "run": ["a", "&&"]}]})");
  EXPECT_EQ(job.steps.at(0).name, "step 1");
  EXPECT_EQ(job.steps.at(0).command, (Texts{"/bin/sh", "-e", "-c", "a && b"}));
  EXPECT_EQ(job.steps.at(1).command, (Texts{"a", "&&"}));
}

TEST(JobFile, ACacheWithinAnotherIsPartOfIt) {
  const Job job = read(R"({"caches": ["~/.cache/pip", "~/go/pkg/", "~/go/pkg/mod", "~/go/pkg-2"],
                           "steps": [{"run": "true"}]})");
  EXPECT_EQ(job.caches, (Texts{".cache", ".npm", "go/pkg", "go/pkg-2"}));
}

TEST(JobFile, AMistakeIsNamedWithItsPlace) {
  const std::string steps = R"("steps": [{"run": "true"}]})";
  std::string many = R"({"run": "true"})";
  for (int i = 0; i < 200; ++i) many += R"(, {"run": "true"})";
  const std::pair<std::string, std::string> cases[] = {
      {R"({"version": 2, )" + steps, "version 1"},
      {R"({"name": "ci"})", "steps"},
      {R"({"steps": []})", "a job needs a step"},
      {R"({"steps": [)" + many + "]}", "more than 200"},
      {R"({"steps": [{"name": "a"}]})", "run"},
      {R"({"steps": [{"run": " "}]})", "is empty"},
      {R"({"steps": [{"run": []}]})", "is empty"},
      {R"({"steps": [{"run": "a\u0000b"}]})", "u0000"},
      {R"({"steps": [{"run": "a", "continueOnErorr": true}]})", "continueOnError"},
      {R"({"steps": [{"run": "a", "always": "yes"}]})", "always"},
      {R"({"steps": [{"run": "a", "secrets": ["A=b"]}]})", "not a variable's name"},
      {R"({"steps": [{"run": "a", "policy": {"netwrok": {}}}]})", "network"},
      {R"({"steps": [{"name": "a", "run": "a"}, {"name": "a", "run": "b"}]})", "also named"},
      {R"({"steps": [{"run": "a", "service": {}}]})", "name"},
      {R"({"steps": [{"name": "my db", "run": "a", "service": {}}]})", "host name too"},
      {R"({"steps": [{"name": "npmjs.org", "run": "a", "service": {}}]})", "host name too"},
      {R"({"steps": [{"name": "Localhost", "run": "a", "service": {}}]})", "another name"},
      {R"({"steps": [{"name": "a", "run": "a", "service": {"ports": [0]}}]})", "not a port"},
      {R"({"steps": [{"name": "a", "run": "a", "service": {"ports": ["80:80"]}}]})", "listens on"},
      {R"({"steps": [{"name": "a", "run": "a", "service": {"port": 80}}]})", "ports"},
      {R"({"steps": [{"name": "a", "run": "a", "service": {"ready": {"timeout": 0}}}]})",
       "timeout"},
      {R"({"steps": [{"name": "a", "run": "a", "service": {}, "services": ["a"]}]})", "no earlier"},
      {R"({"steps": [{"name": "a", "run": "a"}, {"run": "b", "services": ["a"]}]})", "no earlier"},
      {R"({"steps": [{"name": "db", "run": "a", "service": {}}, {"run": "b", "services": ["pg"]}]})",
       "there is db"},
      {R"({"caches": ["~"], )" + steps, "beneath HOME"},
      {R"({"caches": ["~/a/../.."], )" + steps, "beneath HOME"},
      {R"({"caches": ["/etc"], )" + steps, "beneath HOME"},
  };
  for (const auto& [text, part] : cases) {
    const std::string complaint = complaint_about(text);
    EXPECT_TRUE(complaint.starts_with("ci.json:1:")) << text << '\n' << complaint;
    EXPECT_NE(complaint.find(part), std::string::npos) << text << '\n' << complaint;
  }
}

}  // namespace
}  // namespace cordon::job
