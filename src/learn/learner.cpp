#include "cordon/learn/learner.hpp"

#include <algorithm>
#include <filesystem>

#include "cordon/config/keys.hpp"
#include "cordon/config/profile.hpp"
#include "cordon/config/resolve.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/learn/rules.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::learn {
namespace {

namespace fs = std::filesystem;
using policy::Invalid;
using policy::NetworkMode;
using policy::Reason;

constexpr std::string_view kNewProfile =
    "{\n  \"version\": 1,\n  \"network\": {\n    \"allow\": [\n    ]\n  }\n}\n";
constexpr std::size_t kMaxListed = 20;

/// Lists the destinations that were refused or never reached, since the user may want them.
void say_left_out(const supervisor::Report& report, const std::vector<config::Ceiling>& ceilings) {
  std::set<policy::Destination> said;
  for (const supervisor::NetworkEntry& entry : report.network) {
    if (verdict_of(entry.reason) == policy::Verdict::kAllowed) said.insert(entry.destination);
  }
  std::vector<std::string> refused;
  std::vector<std::string> unreached;
  for (const supervisor::NetworkEntry& entry : report.network) {
    const std::string flag = allowing_flag(entry.destination, entry.reason);
    const bool failed = verdict_of(entry.reason) == policy::Verdict::kFailed ||
                        entry.reason == Reason::kLookupFailed ||
                        entry.reason == Reason::kOverloaded;
    if ((flag.empty() && !failed) || !said.insert(entry.destination).second) continue;
    const std::string start = "not granted: " + entry.destination.text();
    if (failed) {
      unreached.push_back(start + " was never reached (" + std::string(code_of(entry.reason)) +
                          ")");
    } else if (const auto* ceiling =
                   config::ceiling_against_hint(entry.destination, entry.reason, ceilings)) {
      refused.push_back(start + " is private, and more than " + ceiling->name + " grants");
    } else {
      refused.push_back(start + " is private; if you trust the command there, learn again with " +
                        flag);
    }
  }
  for (const std::vector<std::string>* lines : {&refused, &unreached}) {
    for (std::size_t i = 0; i < std::min(lines->size(), kMaxListed); ++i) sys::say((*lines)[i]);
    if (lines->size() <= kMaxListed) continue;
    sys::say("and " + std::to_string(lines->size() - kMaxListed) +
             " more; --report FILE lists them");
  }
}

std::string or_new(const std::string& text) {
  return policy::trimmed(text).empty() ? std::string(kNewProfile) : text;
}

}  // namespace

void Learner::before_resolving(config::PolicySources& sources) {
  here_ = sources.surroundings;
  ceilings_ = sources.ceilings;
  std::error_code ignored;
  // Not read_text, which would drop a BOM.
  const std::string text = !hostfs::descriptor_named(path_) && fs::is_regular_file(path_, ignored)
                               ? here_.files->read(path_, hostfs::HostFiles::Use::kInput,
                                                   "read --out " + path_, config::kMaxFileBytes)
                               : "";

  // The file may have come with the workspace, so its denies apply to this run, but not its grants.
  config::Layer layer{.mode = {{NetworkMode::kPublic, "cordon learn"}}, .learns_paths = paths_};
  std::ranges::copy_if(network_of(or_new(text)).rules, std::back_inserter(layer.rules),
                       [](const policy::Rule& r) { return r.kind == policy::RuleKind::kDeny; });
  sources.layers.push_back(std::move(layer));
}

void Learner::before_running(supervisor::RunRequest& request) {
  file_.emplace(here_.files.get(), path_, "--out", /*may_be_policy=*/true);
  if (!file_->path().empty()) request.guarded_files.push_back(file_->path());
  learning_.emplace(request.policy.network);
  sys::say(
      "learning: this run can reach the whole public internet, and send it whatever it can read");
}

policy::NetworkPolicy Learner::network_of(const std::string& text) const {
  config::Layer profile =
      config::merged(config::read_profile(config::JsonValue::parse(text, path_), here_));
  if (profile.mode && profile.mode->value != NetworkMode::kAllowlist) {
    throw Invalid("rules learnt into " + path_ + " would have no effect with " +
                  config::cite("mode", config::word_of(profile.mode->value), profile.mode->origin) +
                  "; set the mode to allowlist there, or name another --out");
  }
  policy::NetworkPolicy network{.rules = std::move(profile.rules)};
  if (profile.synthetic_range) network.synthetic_range = profile.synthetic_range->value;
  return network;
}

/// Returns how many rules it added.
std::size_t Learner::add_rules(const supervisor::Report& report) const {
  std::size_t added = 0;
  const std::vector<policy::Rule> requests = parse_requests(report.learned_rules);
  try {
    file_->update(config::kMaxFileBytes, [&](std::string text) {
      text = or_new(text);
      const policy::Judge profile(network_of(text));
      for (const auto& [kind, rules] :
           missing_rules(report.network, *learning_, profile, requests)) {
        text = with_rules(std::move(text), config::key_of(kind), rules);
        added += rules.size();
      }
      network_of(text);  // Never write what wouldn't load.
      return text;
    });
  } catch (const std::exception& error) {
    file_->remove_if_unused();
    std::string unsaved;
    for (const auto& [kind, rules] :
         missing_rules(report.network, *learning_, policy::Judge({}), requests)) {
      for (const std::string& rule : rules) unsaved += ' ' + rule;
    }
    throw Invalid(error.what() + (unsaved.empty() ? "" : "; not saved:" + unsaved));
  }
  return added;
}

void Learner::after_running(const supervisor::Report& report) const {
  if (!file_) return;
  if (report.error) return file_->remove_if_unused();
  const std::size_t added = add_rules(report);
  say_left_out(report, ceilings_);
  // Such names can't be listed: the gateway reports only the look-ups that it refuses.
  sys::say(
      "a name that is only looked up, as by getent, is not learnt, since any rule for it opens a "
      "port too");
  if (report.network_omitted > 0) {
    sys::say("the profile may be incomplete: the run tried more destinations than a report holds");
  } else if (report.exit_code != 0) {
    sys::say("the profile may be incomplete: the command ended with status " +
             std::to_string(report.exit_code));
  }
  sys::say("added " + std::to_string(added) + (added == 1 ? " rule to " : " rules to ") + path_ +
           "; read it, then run with --profile " + (config::names_a_file(path_) ? "" : "./") +
           path_ +
           (other_flags_.empty() ? "" : ", keeping this run's own" + other_flags_ + " as well"));
}

}  // namespace cordon::learn
