#include <gtest/gtest.h>

#include "cordon/policy/invalid.hpp"
#include "job/github.hpp"
#include "job/gitlab.hpp"

namespace cordon::job {
namespace {

using namespace std::string_view_literals;

TEST(GitHub, DeclaredVariablesAreThoseThatTheRunnerAdded) {
  const policy::Environment step = {
      {"ACTIONS_RUNTIME_TOKEN", "t"}, {"CHANGED", "new"}, {"DECLARED", "1"}, {"MACHINE_KEY", "k"}};
  EXPECT_EQ(declared_variables(step, "MACHINE_KEY=k\0CHANGED=old\0"sv),
            (std::vector<std::string>{"CHANGED", "DECLARED"}));
}

TEST(GitHub, TheRunnersDescriptionPassesThoughItsOwnProcessHasIt) {
  const policy::Environment step = {{"GITHUB_ACTIONS", "true"},
                                    {"GITHUB_TOKEN", "t"},
                                    {"RUNNER_TOKEN", "t"},
                                    {"RUNNER_TOOL_CACHE", "/c"}};
  const std::vector<std::string> want = {"GITHUB_ACTIONS", "RUNNER_TOOL_CACHE"};
  EXPECT_EQ(
      declared_variables(
          step, "GITHUB_ACTIONS=true\0GITHUB_TOKEN=t\0RUNNER_TOKEN=t\0RUNNER_TOOL_CACHE=/c\0"sv),
      want);
  EXPECT_EQ(declared_variables(step, std::nullopt), want);
}

TEST(GitHub, OutputsThatTheRunnerRefusesAreRefused) {
  for (const char* text : {"a=1\nnoise", "a<<E\nnever closed\n", "=1", "<<E\nE", "a<<\n\n"}) {
    EXPECT_THROW(parse_outputs(text), policy::Invalid) << text;
  }
  EXPECT_EQ(parse_outputs("\xef\xbb\xbf"
                          "a<<E\nx\r\ny\nE")
                .at("a"),
            "x\r\ny");
}

TEST(GitHub, OutputsComeInBothForms) {
  const std::map<std::string, std::string> want = {
      {"a", "1<<2"}, {"b", "x=1\n\nlast"}, {"c", "later"}, {"d", ""}};
  EXPECT_EQ(parse_outputs("a=1<<2\r\n\nb<<E=\nx=1\n\nlast\nE=\nc=first\nd<<E\nE\nc=later"), want);
}

std::string response_with(const std::string& url) {
  return R"({"id": 7, "job_info": {"project_id": 3}, "git_info": {"repo_url": ")" + url + "\"}}";
}

TEST(GitLab, TheServerIsWhereTheRepositoryIs) {
  const std::pair<const char*, const char*> cases[] = {
      {"https://gitlab-ci-token:t@Git.Test/a/b@c.git", "git.test:443"},
      {"http://git.test/a.git", "git.test:80"},
      {"https://u:p@[2001:db8::1]:8443/a.git", "[2001:db8::1]:8443"},
  };
  for (const auto& [url, server] : cases) {
    EXPECT_EQ(GitLabJob::parse(response_with(url)).server.text(), server);
  }
  EXPECT_THROW(GitLabJob::parse(response_with("https://../a.git")), policy::Invalid);
  EXPECT_THROW(GitLabJob::parse(R"({"id": "../1"})"), policy::Invalid);
}

}  // namespace
}  // namespace cordon::job
