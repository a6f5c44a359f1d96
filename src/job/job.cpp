#include "job.hpp"

#include <algorithm>
#include <ranges>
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
constexpr std::size_t kMaxServices = 16;
/// So that one step can have every service's ports on its loopback.
constexpr std::size_t kMaxServicePorts = 16;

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

std::vector<std::uint16_t> ports_in(const JsonValue& service) {
  std::vector<std::uint16_t> ports;
  const JsonValue* list = service.find("ports");
  if (list == nullptr) return ports;
  for (const JsonValue& item : at_most(kMaxServicePorts, *list)) {
    const std::optional<std::uint16_t> port = policy::parse_port(policy::trimmed(item.scalar()));
    if (port.value_or(0) == 0) {
      item.fail(
          "is not a port from 1 to 65535; give the one that the service listens on, like 5432");
    }
    if (std::ranges::count(ports, *port) == 0) ports.push_back(*port);
  }
  return ports;
}

Service service_of(const JsonValue& object) {
  object.allow_keys({"ports", "ready"});
  Service service{.ports = ports_in(object)};
  const JsonValue& ready = object.object_at("ready");
  ready.allow_keys({"run", "timeout"});
  if (const JsonValue* run = ready.find("run")) service.ready = command_of(*run);
  if (const JsonValue* timeout = ready.find("timeout")) {
    service.ready_timeout =
        timeout->placed([&] { return policy::parse_duration(timeout->scalar()); });
    if (service.ready_timeout.count() == 0) timeout->fail("is zero; give a time, like \"30s\"");
  }
  return service;
}

/// Later steps use a service's name as a host's. One label can't pass for a host on the internet.
void check_service(const JsonValue& object, const Step& step, const std::vector<Step>& earlier) {
  const JsonValue& name = object.at("name");
  const std::string host = policy::lower_case(step.name);
  if (!policy::HostName::parse(host) || policy::has(host, '.')) {
    name.fail(R"(is the service's host name too, so write it like "db" or "mock-api")");
  }
  if (host == "localhost" || host == "cordon") {
    name.fail("is what every sandbox calls itself; give the service another name");
  }
  std::size_t services = 1;
  for (const Step& other : earlier) {
    if (!other.service) continue;
    if (policy::lower_case(other.name) == host) name.fail("is an earlier service's host name too");
    if (++services > kMaxServices) {
      object.fail("a job has at most " + std::to_string(kMaxServices) + " services");
    }
  }
}

std::vector<std::string> services_in(const JsonValue& object, const std::vector<Step>& earlier) {
  std::vector<std::string> names;
  for (const JsonValue& item : object.items_at("services")) {
    const std::string wanted = policy::lower_case(policy::trimmed(item.string()));
    std::string known;
    const auto service = std::ranges::find_if(earlier, [&](const Step& step) {
      if (step.service) known += (known.empty() ? "; there is " : ", ") + step.name;
      return step.service && policy::lower_case(step.name) == wanted;
    });
    if (service == earlier.end()) {
      item.fail("no earlier step with a \"service\" key is named " +
                policy::in_quotes(item.string()) + known);
    }
    if (std::ranges::count(names, service->name) == 0) names.push_back(service->name);
  }
  return names;
}

Step step_of(const JsonValue& object, const std::vector<Step>& earlier,
             const config::Layers& shared, const config::Surroundings& surroundings) {
  object.allow_keys({"name", "run", "policy", "secrets", "expectDenied", "continueOnError",
                     "always", "service", "services"});
  Step step{.name = name_in(object, "step " + std::to_string(earlier.size() + 1)),
            .command = command_of(object.at("run")),
            .layers = shared,
            .continue_on_error = switch_in(object, "continueOnError"),
            .always = switch_in(object, "always"),
            .services = services_in(object, earlier)};
  if (const JsonValue* service = object.find("service")) {
    step.service = service_of(*service);
    check_service(object, step, earlier);
  }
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
    job.steps.push_back(step_of(item, job.steps, shared, surroundings));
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
  std::set<std::string> needed(names.begin(), names.end());
  for (Step& step : std::views::reverse(steps)) {
    step.selected = names.empty() || needed.contains(step.name);
    if (step.selected) needed.insert(step.services.begin(), step.services.end());
  }
}

const Step& Job::step(const std::string& wanted) const {
  return *std::ranges::find(steps, wanted, &Step::name);
}

}  // namespace cordon::job
