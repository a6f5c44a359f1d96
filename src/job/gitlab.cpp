#include "gitlab.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::job {
namespace {

using config::Layer;
using policy::NetworkMode;
using policy::Rule;
using policy::RuleKind;

/// The runner puts this before the name of each of the job's variables.
constexpr std::string_view kJobPrefix = "CUSTOM_ENV_";

/// Whether it is an allow rule, and not a secret's.
bool only_allows(const Rule& rule) { return rule.grants() && rule.secret.empty(); }

void keep_secrets(Layer& layer, const std::vector<std::string_view>& names) {
  const auto goes = [&](const std::string& name) {
    return !name.empty() && std::ranges::count(names, name) == 0;
  };
  std::erase_if(layer.rules, [&](const Rule& rule) { return goes(rule.secret); });
  std::erase_if(layer.secrets, [&](const policy::Secret& secret) { return goes(secret.name); });
}

/// A merged layer still has the settings that its mode overrode. They are dropped, or they would
/// apply again under another mode.
void drop_ineffective(Layer& layer) {
  const NetworkMode mode = layer.mode ? layer.mode->value : NetworkMode::kAllowlist;
  if (mode == NetworkMode::kPublic) {
    std::erase_if(layer.rules, [](const Rule& rule) {
      return rule.kind == RuleKind::kAllow && only_allows(rule);
    });
  } else if (mode != NetworkMode::kAllowlist) {
    layer.rules.clear();
    layer.secrets.clear();
    layer.upstream.reset();
    layer.synthetic_range.reset();
    layer.publish.clear();
    layer.publish_from.clear();
    layer.proxy_env.reset();
    layer.advertise_host.reset();
  }
}

void set_mode(Layer& layer, const std::string& value, const std::string& origin) {
  if (value == "none") {
    layer.mode = {NetworkMode::kNone, origin};
    drop_ineffective(layer);
  } else if (value == "allowlist") {
    layer.mode = {NetworkMode::kAllowlist, origin};
  } else {
    throw policy::Invalid('"' + value + "\" is neither allowlist nor none");
  }
}

/// Each rule reaches as far into private networks as the runner's rule that covers it.
void allow_only(Layer& layer, const std::string& value, const std::string& origin) {
  std::vector<Rule> wanted = Rule::parse_list(value, RuleKind::kAllowPrivate, origin);
  for (Rule& rule : wanted) {
    rule.kind = RuleKind::kAllow;
    for (const Rule& granted : layer.rules) {
      if (granted.grants() && granted.covers(rule)) rule.kind = std::max(rule.kind, granted.kind);
    }
  }
  std::erase_if(layer.rules, only_allows);
  layer.rules.insert(layer.rules.end(), wanted.begin(), wanted.end());
  layer.mode = {NetworkMode::kAllowlist, origin};
}

void choose_secrets(Layer& layer, const std::string& value, const std::string& /*origin*/) {
  std::vector<std::string_view> names;
  for (const std::string_view item :
       sys::split(value == "none" ? "" : std::string_view(value), ',')) {
    names.push_back(policy::trimmed(item));
    if (std::ranges::count(layer.secrets, names.back(), &policy::Secret::name) > 0) continue;
    throw policy::Invalid("list only names of the runner's secrets, or write none");
  }
  keep_secrets(layer, names);
}

void deny_too(Layer& layer, const std::string& value, const std::string& origin) {
  if (layer.mode && layer.mode->value == NetworkMode::kNone) return;
  for (const Rule& rule : Rule::parse_list(value, RuleKind::kDeny, origin))
    layer.rules.push_back(rule);
}

template <auto kMember, auto kParse>
void set_limit(Layer& layer, const std::string& value, const std::string& origin) {
  auto& limit = layer.*kMember;
  if (!limit) limit.emplace();
  limit->value = kParse(value);
  limit->origin = origin;
}

struct Variable {
  std::string_view name;
  void (*apply)(Layer&, const std::string& value, const std::string& origin);
};

constexpr Variable kVariables[] = {
    {"CORDON_SECRETS", choose_secrets},
    {"CORDON_ALLOW", allow_only},
    {"CORDON_DENY", deny_too},
    {"CORDON_NET", set_mode},
    {"CORDON_MEMORY", set_limit<&Layer::memory, policy::parse_size>},
    {"CORDON_CPUS", set_limit<&Layer::cpus, policy::parse_cpus>},
    {"CORDON_PIDS", set_limit<&Layer::pids, policy::parse_pids>},
    {"CORDON_TIMEOUT", set_limit<&Layer::timeout, policy::parse_duration>},
};

/// From "https://user:token@host:port/group/project.git".
std::optional<policy::Destination> server_in(std::string_view url) {
  const std::uint16_t port = url.starts_with("http:") ? 80 : 443;
  url.remove_prefix(std::min(url.find("//"), url.size()));
  url.remove_prefix(std::min<std::size_t>(2, url.size()));
  url = url.substr(0, url.find('/'));
  return policy::Destination::parse(url.substr(url.rfind('@') + 1), port);
}

}  // namespace

GitLabJob GitLabJob::parse(std::string_view response) {
  try {
    const auto job = nlohmann::json::parse(response);
    return {std::to_string(job.at("id").get<std::uint64_t>()),
            std::to_string(job.at("job_info").at("project_id").get<std::uint64_t>()),
            server_in(job.at("git_info").at("repo_url").get<std::string>()).value()};
  } catch (const std::exception&) {
    // The parser's own message would quote the file, which is full of tokens.
    throw policy::Invalid("$JOB_RESPONSE_FILE lacks id, job_info.project_id or git_info.repo_url");
  }
}

bool is_transfer_stage(std::string_view stage) {
  return stage == "get_sources" || stage == "restore_cache" || stage == "download_artifacts" ||
         stage.starts_with("archive_cache") || stage.starts_with("upload_artifacts") ||
         stage == "step_release";
}

Layer for_transfer(Layer runner, const GitLabJob& job, const std::vector<Rule>& others) {
  keep_secrets(runner, {});
  drop_ineffective(runner);
  if (runner.mode && runner.mode->value == NetworkMode::kHost) return runner;
  if (runner.mode && runner.mode->value == NetworkMode::kNone) runner.mode.reset();
  runner.rules.push_back(
      Rule::parse(job.server.text(), RuleKind::kAllowPrivate, "the GitLab server"));
  runner.rules.insert(runner.rules.end(), others.begin(), others.end());
  return runner;
}

std::optional<Layer> with_job_variables(const Layer& runner,
                                        const policy::Environment& environment) {
  std::optional<Layer> layer;
  for (const Variable& variable : kVariables) {
    const std::string name(variable.name);
    const auto found = environment.find(std::string(kJobPrefix) + name);
    if (found == environment.end() || found->second.empty()) continue;
    if (!layer) drop_ineffective(layer.emplace(runner));
    try {
      variable.apply(*layer, found->second, name);
    } catch (const policy::Invalid& invalid) {
      throw policy::Invalid(name + ": " + invalid.what());
    }
  }
  return layer;
}

std::vector<std::string> ignored_settings(const policy::Environment& environment) {
  std::vector<std::string> lines;
  for (const auto& [prefixed, value] : environment) {
    if (!prefixed.starts_with(kJobPrefix) || value.empty()) continue;
    const std::string name = prefixed.substr(kJobPrefix.size());
    if (name == "CI_JOB_IMAGE" || name == "CI_JOB_SERVICES") {
      lines.push_back(name + " is ignored: jobs here use the runner's own programs");
    } else if (name.starts_with("CORDON_") &&
               std::ranges::count(kVariables, name, &Variable::name) == 0) {
      std::string known;
      for (const Variable& variable : kVariables) known += ' ' + std::string(variable.name);
      lines.push_back(name + " is ignored; a job may set" + known);
    }
  }
  return lines;
}

}  // namespace cordon::job
