#include "learning.hpp"

#include <algorithm>

#include "cordon/config/keys.hpp"
#include "cordon/config/profile.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/learn/rules.hpp"

namespace cordon::job {
namespace {

using config::Ceiling;
using policy::Invalid;
using policy::NetworkMode;
using policy::Rule;
using policy::RuleKind;

constexpr char kOrigin[] = "--learn";

hostfs::OutputFile open_job_file(const std::string& path, hostfs::HostFiles& files) {
  if (!hostfs::descriptor_named(path)) {
    hostfs::OutputFile file(&files, path, "the job file", /*may_be_policy=*/true);
    if (file.rewritable()) return file;
  }
  throw Invalid("--learn writes to the job file, so " + path + " must be a regular file");
}

bool admits(const Ceiling& ceiling, const Rule& rule) {
  const auto is_covered_by = [&](auto counts) {
    return std::ranges::any_of(ceiling.grants.rules,
                               [&](const Rule& own) { return counts(own) && own.covers(rule); });
  };
  return !is_covered_by([](const Rule& own) { return own.kind == RuleKind::kDeny; }) &&
         (ceiling.grants.network_mode() != NetworkMode::kAllowlist ||
          is_covered_by([](const Rule& own) { return own.grants(); }));
}

/// The public internet, or else the public hosts that every ceiling grants.
config::Layer widest_network(const std::vector<Ceiling>& ceilings) {
  config::Layer layer{.mode = {{NetworkMode::kPublic, kOrigin}}};
  for (const Ceiling& ceiling : ceilings) {
    if (ceiling.grants.network_mode() == NetworkMode::kNone) {
      throw Invalid("--learn would have no effect, since " + ceiling.name + " grants no network");
    }
    if (ceiling.grants.network_mode() != NetworkMode::kAllowlist) continue;
    layer.mode.reset();
    for (Rule rule : ceiling.grants.rules) {
      // A report holds no paths, so what such a rule lets through couldn't be written as narrowly.
      if (rule.kind != RuleKind::kAllow || rule.narrows()) continue;
      rule.origin = kOrigin;
      if (std::ranges::all_of(ceilings, [&](const Ceiling& one) { return admits(one, rule); })) {
        layer.rules.push_back(std::move(rule));
      }
    }
  }
  return layer;
}

std::string joined(const learn::RuleTexts& learnt) {
  std::string text;
  for (const auto& [kind, rules] : learnt) {
    for (const std::string& rule : rules) text += (text.empty() ? "" : ", ") + rule;
  }
  return text;
}

}  // namespace

Learning::Learning(const std::string& path, Job& job, const Settings& settings, Log& log)
    : path_(path),
      sources_(settings.sources),
      log_(log),
      file_(open_job_file(path, *sources_.surroundings.files)) {
  if (const auto mode = config::merged(sources_.layers).mode) {
    throw Invalid("--learn chooses each step's network itself; remove " +
                  config::cite("mode", config::word_of(mode->value), mode->origin));
  }
  const config::Layer widest = widest_network(sources_.ceilings);
  log.say_masked(
      std::string("learning: the steps can reach ") +
      (widest.mode ? "the whole public internet" : "every host that the ceiling grants") +
      ", and send whatever they can read, their secrets too");
  for (Step& step : job.steps) {
    config::Layer own = config::merged(step.layers);
    if (own.network_mode() == NetworkMode::kAllowlist) {
      step.learning = {widest, std::move(own.rules)};
    } else if (step.selected) {
      log.say("nothing is learnt for " + step.name + ", which keeps its network mode " +
              std::string(config::word_of(own.network_mode())));
    }
  }
  job_ = job;
}

Job Learning::read(const std::string& text) const {
  return Job::from(config::JsonValue::parse(text, path_), sources_.surroundings);
}

/// `text` is the file as it is now. Its user, or another run, may have changed it meanwhile.
std::string Learning::with_learnt(std::string text, const JobResult& result,
                                  std::vector<std::string>& lines) const {
  const Job now = read(text);
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < job_.steps.size(); ++i) {
    learn::RuleTexts learnt = result.steps[i].learnt;
    if (joined(learnt).empty()) continue;
    const std::string& name = job_.steps[i].name;
    const auto step = std::ranges::find(now.steps, name, &Step::name);
    if (step == now.steps.end() || step->command != job_.steps[i].command) {
      throw Invalid("the step \"" + name + "\" of " + path_ + " was changed during the run");
    }
    const std::size_t index = step - now.steps.begin();
    const std::vector<Rule> held = config::merged(step->layers).rules;
    for (auto& entry : learnt) {
      const RuleKind kind = entry.first;
      std::set<std::string>& rules = entry.second;
      std::erase_if(rules, [&](const std::string& rule) {
        if (log_.masker().mask(rule) != rule) {
          lines.push_back(name + ": left out " + rule + ", since it holds a secret");
          return true;
        }
        const Rule wanted = Rule::parse(rule, kind);
        return std::ranges::any_of(
            held, [&](const Rule& one) { return one.kind == kind && one.covers(wanted); });
      });
      if (rules.empty()) continue;
      text = learn::with_step_rules(std::move(text), index, config::key_of(kind), rules);
    }
    if (joined(learnt).empty()) continue;
    lines.push_back(name + ": added " + joined(learnt));
    changed.push_back(index);
  }
  // Never write what wouldn't load, or what a ceiling would refuse.
  if (text.size() > config::kMaxFileBytes) throw Invalid(path_ + " would grow too large to read");
  const Job edited = read(text);
  for (const std::size_t index : changed) {
    config::Layers layers = edited.steps[index].layers;
    layers.insert(layers.end(), sources_.layers.begin(), sources_.layers.end());
    config::resolve(layers, sources_.ceilings, sources_.surroundings);
  }
  lines.push_back(changed.empty() ? "nothing to add to " + path_
                                  : "read " + path_ + ", then run it without --learn");
  return text;
}

void Learning::save(const JobResult& result) const {
  if (result.steps.size() != job_.steps.size()) return;
  std::vector<std::string> lines;
  try {
    file_.update(config::kMaxFileBytes,
                 [&](std::string text) { return with_learnt(std::move(text), result, lines); });
  } catch (const std::exception&) {
    for (const StepResult& step : result.steps) {
      if (const std::string rules = joined(step.learnt); !rules.empty()) {
        log_.say(step.name + ": not saved: " + rules);
      }
    }
    throw;
  }
  for (std::size_t i = 0; i < job_.steps.size(); ++i) {
    const StepResult& step = result.steps[i];
    if (!job_.steps[i].learning || !job_.steps[i].selected) continue;
    if (step.status != Status::kPassed) {
      log_.say(step.name + ": its rules may be incomplete, since it didn't pass");
    } else if (step.learnt_in_part) {
      log_.say(step.name +
               ": its rules may be incomplete, since it tried too many hosts to record");
    }
  }
  for (const std::string& line : lines) log_.say(line);
}

}  // namespace cordon::job
