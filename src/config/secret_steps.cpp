// What resolve() does about secrets and narrow rules.

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "ceiling_rules.hpp"
#include "cordon/config/paths.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/rule_list.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/policy/variable_name.hpp"
#include "resolve_steps.hpp"

namespace cordon::config {
namespace {

using policy::Invalid;
using policy::NetworkMode;
using policy::Rule;
using policy::RuleKind;
using policy::Secret;

constexpr std::size_t kMaxSecrets = 64;

/// The command would not work with a placeholder in one of these.
constexpr std::string_view kOwnVariables[] = {"HOME", "PWD", "USER", "LOGNAME"};

/// One secret for each name. The last file wins, fields add up, and the stricter switch wins.
std::vector<Secret> joined(const std::vector<Secret>& mentions) {
  std::vector<Secret> secrets;
  for (const Secret& mention : mentions) {
    const auto known = std::ranges::find(secrets, mention.name, &Secret::name);
    if (known == secrets.end()) {
      if (secrets.size() == kMaxSecrets) {
        throw Invalid("a run takes at most " + std::to_string(kMaxSecrets) + " secrets; drop some");
      }
      secrets.push_back(mention);
      continue;
    }
    for (const std::string& header : mention.headers) {
      if (std::ranges::count(known->headers, header) == 0) known->headers.push_back(header);
    }
    if (!mention.file.empty()) known->file = mention.file;
    known->optional &= mention.optional;
    known->exclusive |= mention.exclusive;
  }
  return secrets;
}

/// In --secret $KEY@HOST, the shell puts the value in the name's place. No message may repeat it.
void refuse_value_as_name(const Secret& secret, const Layer& request, const Surroundings& here) {
  constexpr std::size_t kShortestKey = 20;
  const std::string& name = secret.name;
  if (!secret.origin.starts_with('-') || name.size() < kShortestKey ||
      here.environment.contains(name) || request.set.contains(name)) {
    return;
  }
  const bool is_a_value = std::ranges::any_of(
      here.environment, [&](const auto& variable) { return variable.second == name; });
  const bool looks_random = secret.file.empty() && name != policy::upper_case(name) &&
                            std::ranges::any_of(name, policy::is_digit);
  if (!is_a_value && !looks_random) return;
  throw Invalid(secret.origin +
                ": NAME is no variable of yours, and looks like a key; write the variable's "
                "name, without $");
}

/// In --secret-file KEY=$KEY, it puts the value in the path's place. A path may lead to no file
/// yet, but one whose first step exists is no key.
void refuse_value_as_file(const Secret& mention, const Layer& request, const Surroundings& here) {
  if (mention.file.empty() || !mention.origin.starts_with('-')) return;
  const std::string first = mention.file.substr(0, mention.file.find('/', 1));
  struct stat status = {};
  if (::lstat(absolute_path(first, request.start, here.home).c_str(), &status) == 0) return;
  throw Invalid(mention.origin + ": there is no file at the PATH given for " + mention.name +
                ", which isn't shown since it may be the key itself; name a file that holds the " +
                "key, or export " + mention.name + " instead");
}

/// Makes the secret's file absolute, and hides it.
void place_file(Secret& secret, Layer& request, const Surroundings& here) {
  if (secret.file.empty() || hostfs::descriptor_named(secret.file)) return;
  secret.file = absolute_path(secret.file, request.start, here.home);
  request.hidden.push_back({secret.file, secret.origin, true});
}

/// A value that the policy spells out counts only if the caller has none, so that a project's
/// profile can't put its author's key in the place of the caller's.
void keep_variable_out(const Secret& secret, Layer& request, const Surroundings& here) {
  std::erase_if(request.pass, [&](const auto& name) { return name.value == secret.name; });
  const auto set = request.set.find(secret.name);
  if (set == request.set.end()) return;
  if (const std::string& file = set->second.file;
      !file.empty() && !set->second.value.empty() && !hostfs::descriptor_named(file)) {
    request.hidden.push_back({absolute_path(file, here.directory, here.home), secret.origin, true});
    request.notes.push_back(file + " is hidden inside, since it holds the secret " + secret.name);
  }
  const auto own = here.environment.find(secret.name);
  if (!secret.file.empty() || (own != here.environment.end() && !own->second.empty())) {
    request.set.erase(set);
  }
}

bool has_value(const Secret& secret, const Layer& request, const Surroundings& here) {
  if (struct stat status = {}; !secret.file.empty()) {
    return ::stat(secret.file.c_str(), &status) == 0
               ? !S_ISREG(status.st_mode) || status.st_size > 0
               : errno != ENOENT;
  }
  if (const auto set = request.set.find(secret.name); set != request.set.end()) {
    return !set->second.value.empty();
  }
  const auto own = here.environment.find(secret.name);
  return own != here.environment.end() && !own->second.empty();
}

/// Leaves the rule as --allow would read its text. One for a private address then allows nothing.
void unbind(Rule& rule) {
  rule.secret.clear();
  if (rule.scheme != policy::Scheme::kGit && rule.path.empty() && rule.methods.empty()) {
    rule.scheme = policy::Scheme::kAny;
  }
}

/// Whether --allow would take the rule's host.
bool is_public(const Rule& rule) try {
  if (!rule.blocks().empty()) Rule::parse(rule.text(), RuleKind::kAllow);
  return true;
} catch (const Invalid&) {
  return false;
}

void require_private_rule(const Rule& rule, const Layer& request) {
  Rule whole{.kind = RuleKind::kAllowPrivate, .host = rule.host, .ports = rule.ports};
  const auto opens = [&](const Rule& other) {
    return other.grants() && other.kind != RuleKind::kAllow &&
           Rule{.kind = other.kind, .host = other.host, .ports = other.ports}.covers(whole);
  };
  if (is_public(rule) || std::ranges::any_of(request.rules, opens)) return;
  Rule narrow = rule;
  unbind(narrow);
  narrow.kind = RuleKind::kAllowPrivate;
  throw Invalid(cite(rule) + " names a private address; add " + narrow.flag());
}

void bound_source(Secret& asked, const Secret* granted, CeilingCheck& check) {
  if (asked.file.empty() && granted != nullptr) asked.file = granted->file;
  if (asked.file.empty() || (granted != nullptr && asked.file == granted->file)) return;
  if (hostfs::descriptor_named(asked.file) || may_read(asked.file, check)) return;
  check.refuse(asked.name, asked.origin, "it doesn't let that secret come from " + asked.file);
}

void bound_fields(Secret& asked, const Secret& granted, const CeilingCheck& check) {
  if (asked.headers.empty()) asked.headers = granted.headers;
  const std::vector<std::string> fields = granted.fields();
  for (const std::string& field : asked.fields()) {
    if (std::ranges::count(fields, field) > 0) continue;
    check.refuse(asked.name, asked.origin, "it doesn't let that secret go in the field " + field);
  }
}

}  // namespace

void join_secrets(Layer& request, const Surroundings& here) {
  for (const Secret& mention : request.secrets) refuse_value_as_file(mention, request, here);
  request.secrets = joined(request.secrets);
  for (Secret& secret : request.secrets) {
    refuse_value_as_name(secret, request, here);
    if (std::ranges::count(request.rules, secret.name, &Rule::secret) == 0) {
      throw Invalid(secret.origin + " would have no effect, since no rule binds " + secret.name +
                    "; add --secret " + secret.name + "@HOST");
    }
    if (policy::always_passes(here.defaults, secret.name) ||
        std::ranges::count(kOwnVariables, secret.name) > 0) {
      throw Invalid(secret.name + " can't be a secret, since every command needs its real value");
    }
    place_file(secret, request, here);
    keep_variable_out(secret, request, here);
  }
}

void bound_secrets(CeilingCheck& check) {
  std::vector<Secret> secrets = joined(check.grants.secrets);
  for (Secret& secret : secrets) {
    if (secret.file.empty()) continue;
    secret.file = absolute_path(secret.file, check.here.directory, check.here.home);
  }
  for (Secret& asked : check.request.secrets) {
    const auto found = std::ranges::find(secrets, asked.name, &Secret::name);
    const Secret* granted = found == secrets.end() ? nullptr : &*found;
    // A variable that the command may read may also be bound, to wherever it may connect.
    const bool readable = passes(check.grants, asked.name);
    if (granted == nullptr && !readable) check.refuse(asked.name, asked.origin);
    std::vector<Ceiling> bound = {{check.ceiling_name, {.mode = check.grants.mode}}};
    if (!readable && bound[0].grants.network_mode() != NetworkMode::kNone)
      bound[0].grants.mode.reset();
    std::ranges::copy_if(
        check.grants.rules, std::back_inserter(bound[0].grants.rules),
        [&](const Rule& rule) { return readable || !rule.grants() || rule.secret == asked.name; });
    for (const Rule& rule : check.request.rules) {
      if (rule.secret != asked.name || ceiling_against_rule(rule, bound) == nullptr) continue;
      check.refuse(asked.name + '@' + rule.text(), rule.origin);
    }
    bound_source(asked, granted, check);
    if (granted != nullptr) asked.exclusive |= granted->exclusive;
    if (granted != nullptr && !readable) bound_fields(asked, *granted, check);
  }
}

std::set<std::string> drop_idle_secrets(Layer& request, const Surroundings& here) {
  const NetworkMode mode = request.network_mode();
  const bool has_gateway = mode == NetworkMode::kAllowlist || mode == NetworkMode::kPublic;
  std::set<std::string> idle;
  for (const Secret& secret : request.secrets) {
    const bool has_one = has_value(secret, request, here);
    if (has_gateway && (has_one || !secret.optional)) continue;
    idle.insert(secret.name);
    if (mode != NetworkMode::kHost || !has_one) continue;
    request.notes.push_back("the secret " + secret.name +
                            " stays outside, since nothing can swap it in under --net host");
  }
  std::erase_if(request.secrets, [&](const Secret& secret) { return idle.contains(secret.name); });
  std::erase_if(request.rules,
                [&](const Rule& rule) { return idle.contains(rule.secret) && !is_public(rule); });
  for (Rule& rule : request.rules) {
    if (idle.contains(rule.secret)) unbind(rule);
    if (!rule.secret.empty()) require_private_rule(rule, request);
  }
  return idle;
}

void drop_pointless_rules(Layer& request) {
  if (std::ranges::none_of(request.rules, &Rule::narrows)) return;
  // In lower case, since an escape in a path may come in either.
  std::multimap<std::pair<policy::HostPattern, std::string>, const Rule*> by_name_and_path;
  std::vector<const Rule*> patterns;
  for (const Rule& rule : request.rules) {
    if (!rule.grants()) continue;
    if (std::holds_alternative<policy::HostName>(rule.host)) {
      by_name_and_path.emplace(std::pair(rule.host, policy::lower_case(rule.path)), &rule);
    } else {
      patterns.push_back(&rule);
    }
  }
  const auto wider_than = [&](const Rule& rule) -> const Rule* {
    const auto is_wider = [&](const Rule* other) {
      return other->kind >= rule.kind && other->covers(rule) && !rule.covers(*other);
    };
    // The path of a wider rule is a start of this one's.
    const std::string path = policy::lower_case(rule.path);
    for (std::size_t size = 0; size <= path.size(); ++size) {
      auto [entry, end] = by_name_and_path.equal_range({rule.host, path.substr(0, size)});
      for (; entry != end; ++entry) {
        if (is_wider(entry->second)) return entry->second;
      }
    }
    const auto found = std::ranges::find_if(patterns, is_wider);
    return found == patterns.end() ? nullptr : *found;
  };

  std::vector<Rule> kept;
  for (const Rule& rule : request.rules) {
    if (std::string doubt = policy::doubt_about_methods(rule); !doubt.empty())
      request.notes.push_back(std::move(doubt));
    const bool limits = rule.narrows() && rule.secret.empty();
    const Rule* wider = limits ? wider_than(rule) : nullptr;
    // Whoever widens a shipped profile means to.
    if (wider != nullptr && !rule.origin.starts_with("profile ")) {
      request.notes.push_back(cite(rule) + " limits nothing, since " + cite(*wider) +
                              " allows more; remove one of them");
    }
    const bool all_public =
        limits && rule.kind == RuleKind::kAllow && request.network_mode() == NetworkMode::kPublic;
    // Such a rule would start the inspector for nothing.
    if ((wider == nullptr && !all_public) || rule.scheme == policy::Scheme::kHttp) {
      kept.push_back(rule);
    }
  }
  request.rules = std::move(kept);
}

}  // namespace cordon::config
