#include "github.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::job {
namespace {

/// What describes the run and the runner. The runner's own process may have some of these too. No
/// prefix would do: a runner in a container has GITHUB_TOKEN and RUNNER_TOKEN as well.
constexpr std::string_view kDescription =
    " CI GITHUB_ACTIONS GITHUB_ACTION GITHUB_ACTION_PATH GITHUB_ACTION_REF GITHUB_ACTION_REPOSITORY"
    " GITHUB_ACTOR GITHUB_ACTOR_ID GITHUB_API_URL GITHUB_BASE_REF GITHUB_EVENT_NAME"
    " GITHUB_EVENT_PATH GITHUB_GRAPHQL_URL GITHUB_HEAD_REF GITHUB_JOB GITHUB_REF GITHUB_REF_NAME"
    " GITHUB_REF_PROTECTED GITHUB_REF_TYPE GITHUB_REPOSITORY GITHUB_REPOSITORY_ID"
    " GITHUB_REPOSITORY_OWNER GITHUB_REPOSITORY_OWNER_ID GITHUB_RETENTION_DAYS GITHUB_RUN_ATTEMPT"
    " GITHUB_RUN_ID GITHUB_RUN_NUMBER GITHUB_SERVER_URL GITHUB_SHA GITHUB_TRIGGERING_ACTOR"
    " GITHUB_WORKFLOW GITHUB_WORKFLOW_REF GITHUB_WORKFLOW_SHA GITHUB_WORKSPACE RUNNER_ARCH"
    " RUNNER_DEBUG RUNNER_ENVIRONMENT RUNNER_NAME RUNNER_OS RUNNER_TOOL_CACHE RUNNER_WORKSPACE"
    " AGENT_TOOLSDIRECTORY ImageOS ImageVersion ";

/// Takes what comes before the next `separator` off the front of `text`.
std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = take_until('\n', text);
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

/// The value keeps the line ends within it as they are.
std::string take_document(std::string_view delimiter, std::string_view& text) {
  const char* const start = text.data();
  for (const char* end = start; !text.empty();) {
    const std::string_view line = take_line(text);
    if (line == delimiter) return {start, end};
    end = line.data() + line.size();
  }
  throw policy::Invalid("no line holds the closing " + policy::in_quotes(delimiter));
}

bool has_digest(std::string_view reference) {
  const std::string_view digest = reference.substr(reference.rfind('@') + 1);
  for (const std::size_t bits : {256, 384, 512}) {
    const std::string label = "sha" + std::to_string(bits) + ':';
    if (digest.size() + 1 < reference.size() && digest.starts_with(label) &&
        digest.size() == label.size() + bits / 4 &&
        digest.find_first_not_of("0123456789abcdefABCDEF", label.size()) == digest.npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> declared_variables(const policy::Environment& step,
                                            std::optional<std::string_view> runner) {
  std::set<std::string, std::less<>> inherited;
  while (runner && !runner->empty()) inherited.emplace(take_until('\0', *runner));
  std::vector<std::string> names;
  for (const auto& [name, value] : step) {
    const bool describes =
        !policy::has(name, ' ') && kDescription.find(' ' + name + ' ') != kDescription.npos;
    const bool added = runner && !inherited.contains(name + '=' + value);
    // ACTIONS_* holds the tokens for OIDC, the cache and artifacts.
    if (describes || (added && !name.starts_with("ACTIONS_"))) names.push_back(name);
  }
  return names;
}

std::map<std::string, std::string> parse_outputs(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::map<std::string, std::string> outputs;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (line.empty()) continue;
    const std::size_t equals = line.find('=');
    const std::size_t document = line.find("<<");
    const std::string name(line.substr(0, std::min(equals, document)));
    if (name.empty() || equals == document || (document < equals && document + 2 == line.size())) {
      // The line itself may be part of a secret.
      throw policy::Invalid(
          "a line is neither NAME=VALUE nor NAME<<END, as a value of several lines needs");
    }
    outputs[name] = equals < document ? std::string(line.substr(equals + 1))
                                      : take_document(line.substr(document + 2), text);
  }
  return outputs;
}

std::vector<Artifact> parse_artifacts(std::string_view text) {
  std::vector<Artifact> artifacts;
  while (!text.empty()) {
    std::string_view line = policy::trimmed(take_line(text));
    if (line.empty() || line.starts_with('#')) continue;
    const std::string start = policy::lower_case(line.substr(0, 7));
    const bool is_file = start == "file://";
    if (is_file || start.starts_with("oci://")) line.remove_prefix(line.find('/') + 2);
    artifacts.push_back({!is_file && has_digest(line), std::string(line)});
  }
  return artifacts;
}

std::string output_entry(const std::string& name, const std::string& value) {
  std::string delimiter = "cordon";
  for (int i = 0; i < 4; ++i) delimiter += '_' + std::to_string(::arc4random());
  return name + "<<" + delimiter + '\n' + value + '\n' + delimiter + '\n';
}

}  // namespace cordon::job
