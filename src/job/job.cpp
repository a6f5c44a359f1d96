#include "job.hpp"

#include <algorithm>
#include <set>

#include "cordon/config/profile.hpp"
#include "cordon/config/secrets.hpp"
#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::job {
namespace {

using config::JsonValue;

constexpr std::size_t kMaxSteps = 200;
constexpr std::size_t kMaxCaches = 64;
constexpr std::size_t kMaxExpectedDenials = 256;
constexpr std::size_t kMaxNameBytes = 200;

bool blank(std::string_view text) { return policy::trimmed(text).empty(); }

std::string name_in(const JsonValue& object, const std::string& otherwise) {
  const JsonValue* name = object.find("name");
  if (name == nullptr) return otherwise;
  if (blank(name->string())) name->fail("is empty");
  if (name->string().size() > kMaxNameBytes) {
    name->fail("is longer than " + std::to_string(kMaxNameBytes) + " bytes");
  }
  return name->string();
}

bool switch_in(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value != nullptr && value->boolean();
}

const std::vector<JsonValue>& at_most(std::size_t most, const JsonValue& list) {
  if (list.items().size() > most) list.fail("has more than " + std::to_string(most) + " entries");
  return list.items();
}

std::vector<std::string> command_of(const JsonValue& run) {
  std::vector<std::string> command;
  if (run.type() == JsonValue::Type::kArray) {
    command = run.strings();
  } else if (!blank(run.string())) {
    command = {"/bin/sh", "-e", "-c", run.string()};
  }
  if (command.empty()) run.fail("is empty; give a shell command, or a program and its arguments");
  return command;
}

/// "~/.cargo/registry/" becomes ".cargo/registry".
std::string cache_of(const JsonValue& value) {
  const std::string& text = value.string();
  const std::string path = text.substr(0, text.find_last_not_of('/') + 1) + '/';
  const auto has = [&](std::string_view part) { return path.find(part) != std::string::npos; };
  if (!path.starts_with("~/") || path == "~/" || has("/../") || has("/./") || has("//")) {
    value.fail('"' + text +
               R"(" is not a directory beneath HOME; write it like "~/.m2/repository")");
  }
  return path.substr(2, path.size() - 3);
}

std::vector<std::string> caches_in(const JsonValue& document) {
  std::set<std::string> named = {".cache", ".npm"};
  if (const JsonValue* list = document.find("caches")) {
    for (const JsonValue& item : at_most(kMaxCaches, *list)) named.insert(cache_of(item));
  }
  std::vector<std::string> outermost;
  for (const std::string& path : named) {
    const auto holds = [&](const std::string& outer) { return policy::is_within(path, outer); };
    if (std::ranges::none_of(outermost, holds)) outermost.push_back(path);
  }
  return outermost;
}

config::Layers policy_in(const JsonValue& object, const config::Surroundings& surroundings) {
  const JsonValue* policy = object.find("policy");
  return policy != nullptr ? config::read_profile(*policy, surroundings) : config::Layers();
}

/// As a layer, so that a ceiling judges them like any variable that is passed in.
void add_secrets(const JsonValue& list, Step& step) {
  config::Layer& layer = step.layers.emplace_back();
  for (const JsonValue& item : list.items()) {
    if (item.type() == JsonValue::Type::kObject || policy::has(item.string(), '@')) {
      config::add_secret(layer, item, item.origin());
      continue;
    }
    const std::string& name = item.string();
    // What stands here by mistake may be the secret itself, so the message leaves it out.
    if (name.empty() || name.find_first_of("=*$ ") != std::string::npos) {
      item.fail(
          R"(is not a variable's name; write it like "NPM_TOKEN", or "NPM_TOKEN@registry.npmjs.org")");
    }
    step.secrets.push_back(name);
    layer.pass.push_back({name, item.origin()});
  }
}

Step step_of(const JsonValue& object, std::size_t number, const config::Layers& shared,
             const config::Surroundings& surroundings) {
  object.allow_keys(
      {"name", "run", "policy", "secrets", "expectDenied", "continueOnError", "always"});
  Step step{.name = name_in(object, "step " + std::to_string(number)),
            .command = command_of(object.at("run")),
            .layers = shared,
            .continue_on_error = switch_in(object, "continueOnError"),
            .always = switch_in(object, "always")};
  if (const config::Layers own = policy_in(object, surroundings); !own.empty()) {
    for (const auto& variable : own.back().pass) step.own_variables.push_back(variable.value);
    step.layers.insert(step.layers.end(), own.begin(), own.end());
  }
  if (const JsonValue* secrets = object.find("secrets")) add_secrets(*secrets, step);
  if (const JsonValue* expected = object.find("expectDenied")) {
    for (const JsonValue& item : at_most(kMaxExpectedDenials, *expected)) {
      const std::string& text = item.string();
      step.expected_denials.push_back(item.placed(
          [&] { return policy::Rule::parse(text, policy::RuleKind::kDeny, item.origin()); }));
    }
  }
  return step;
}

}  // namespace

Job Job::from(const JsonValue& document, const config::Surroundings& surroundings) {
  document.allow_keys({"version", "name", "policy", "caches", "steps"});
  if (const JsonValue* version = document.find("version");
      version && version->whole_number() != 1) {
    version->fail("this cordon reads version 1 only");
  }
  Job job{.name = name_in(document, std::string(policy::name_of(document.file()))),
          .caches = caches_in(document)};
  const config::Layers shared = policy_in(document, surroundings);
  const JsonValue& steps = document.at("steps");
  std::set<std::string> names;
  for (const JsonValue& item : at_most(kMaxSteps, steps)) {
    job.steps.push_back(step_of(item, job.steps.size() + 1, shared, surroundings));
    const std::string& name = job.steps.back().name;
    if (!names.insert(name).second) item.fail("an earlier step is also named \"" + name + '"');
  }
  if (job.steps.empty()) steps.fail("is empty; a job needs a step");
  return job;
}

void Job::select(const std::vector<std::string>& names) {
  for (const std::string& wanted : names) {
    if (std::ranges::count(steps, wanted, &Step::name) > 0) continue;
    std::string known;
    for (const Step& step : steps) known += (known.empty() ? "" : ", ") + step.name;
    throw policy::Invalid("--step " + wanted + ": the job has no such step; it has " + known);
  }
  for (Step& step : steps)
    step.selected = names.empty() || std::ranges::count(names, step.name) > 0;
}

}  // namespace cordon::job
