// Every setting, declared once. docs/architecture.md says how to add one.

#include "cordon/config/keys.hpp"

#include <algorithm>

#include "ceiling_rules.hpp"
#include "cordon/config/variables.hpp"
#include "cordon/policy/invalid.hpp"
#include "field.hpp"
#include "home.hpp"
#include "secret_fields.hpp"

namespace cordon::config {
namespace {

using field::Json, field::kLimit, field::kMany, field::kOne, field::kPaths;
using policy::EnvPolicy, policy::FilePolicy, policy::Limits, policy::NetworkPolicy, policy::Policy;
using policy::RuleKind;
using Shape = Key::Shape;
using Needs = Key::Needs;
using Print = Key::Print;

template <RuleKind Kind>
void read_rules(Layer& layer, const Written& written) {
  for (policy::Rule& rule : policy::Rule::parse_list(written.text, Kind)) {
    rule.origin = written.origin;
    layer.rules.push_back(std::move(rule));
  }
}

template <RuleKind Kind>
Json print_rules(const Policy& policy) {
  Json list = Json::array();
  for (const policy::Rule& rule : policy.network.rules) {
    if (rule.kind == Kind && rule.secret.empty()) list.push_back(rule.text());
  }
  return list;
}

/// Rules of all kinds share one list, which the row of network.allow merges and stores.
template <RuleKind Kind>
constexpr Field kRules{read_rules<Kind>, nullptr, nullptr, print_rules<Kind>};
template <>
constexpr Field kRules<RuleKind::kAllow>{read_rules<RuleKind::kAllow>, field::merge<&Layer::rules>,
                                         field::store<&Layer::rules, &NetworkPolicy::rules>,
                                         print_rules<RuleKind::kAllow>};

void read_quiet(Layer& layer, const Written& written) {
  std::ranges::move(policy::Rule::parse_list(written.text, RuleKind::kDeny, written.origin),
                    std::back_inserter(layer.quiet));
}

/// A comma separates names, but may be part of a path.
void read_programs(Layer& layer, const Written& written) {
  if (written.text.find('/') == std::string::npos) {
    return field::read<&Layer::programs, parse_text>(layer, written);
  }
  layer.programs.push_back({written.text, written.origin});
}

void read_pass(Layer& layer, const Written& written) {
  for (const std::string& name : split_at_commas(written.text)) {
    pass_variable(layer, name, written.origin);
  }
}

constexpr Field kVariables{[](Layer& layer, const Written& written) {
                             if (written.text.find('=') == std::string::npos)
                               return read_pass(layer, written);
                             add_variable(layer, written.text, written.origin);
                           },
                           [](Layer& layer, const Layer& later) {
                             for (const Setting<std::string>& name : later.pass)
                               layer.set.erase(name.value);
                             for (const auto& [name, variable] : later.set)
                               layer.set.insert_or_assign(name, variable);
                           },
                           [](Layer& layer, Policy& policy) {
                             for (const auto& [name, variable] : layer.set)
                               policy.env.set.emplace(name, variable.value);
                           },
                           [](const Policy& policy) {
                             Json set = Json::object();
                             for (const auto& [name, value] : policy.env.set)
                               set[name] = redact_variable(name, value);
                             for (const policy::Secret& secret : policy.network.secrets)
                               set.erase(secret.name);
                             return set;
                           }};

std::chrono::milliseconds parse_patience(const std::string& text) {
  const std::chrono::milliseconds time = policy::parse_duration(text);
  if (time.count() > 0) return time;
  throw policy::Invalid("a question can't wait for ever; give a time such as 30s or 12h");
}

Json print_repo(const Policy& policy) { return policy.files.start ? Json(true) : Json(); }

Json print_enforcement(const Policy& policy) {
  const Limits& limits = policy.limits;
  if (!limits.memory && !limits.cpus && !limits.pids) return {};
  const bool required = (limits.memory && !limits.best_effort.memory) ||
                        (limits.cpus && !limits.best_effort.cpus) ||
                        (limits.pids && !limits.best_effort.pids);
  return required ? "require" : "best-effort";
}

constexpr std::string_view kNetwork = "Network";
constexpr std::string_view kWaysIn = "Ways in";
constexpr std::string_view kFiles = "Files and programs";
constexpr std::string_view kPassed = "What is passed in";
constexpr std::string_view kLimits = "Limits (0 or none lifts one)";

// Settings are read, held to a ceiling and printed in this order.
// clang-format off
constexpr Key kKeys[] = {
  {"network", "mode", Shape::kString,
   {"--net", "", "allowlist|public|none|host",
    "Only what rules allow (default); any public address; loopback only; not isolated", kNetwork},
   kOne<&Layer::mode, &NetworkPolicy::mode, parse_mode>, bound_mode},
  {"network", "publish", Shape::kStrings,
   {"--publish", "-p", "[[ADDR:]HOSTPORT:]PORT",
    "Lead a port of the host, by default the same one on 127.0.0.1, to one inside", kWaysIn},
   kMany<&Layer::publish, &NetworkPolicy::publish, policy::Publication::parse>,
   bound_publish, Needs::kOwnNetwork, Print::kUnlessEmpty},
  {"network", "publishFrom", Shape::kStrings,
   {"--publish-from", "", "CIDR", "Admit only these peers to published ports", kWaysIn},
   kMany<&Layer::publish_from, &NetworkPolicy::publish_from, parse_prefix>,
   bound_peers, Needs::kPublishedPort, Print::kUnlessEmpty},
  {"network", "advertiseHost", Shape::kString,
   {"--advertise-host", "", "HOST", "The host that the CORDON_URL_<PORT> variables name", kWaysIn},
   kOne<&Layer::advertise_host, &NetworkPolicy::advertise_host, parse_advertised>,
   same_as_ceiling<&Layer::advertise_host, &NetworkPolicy::advertise_host>, Needs::kPublishedPort},
  {"network", "allow", Shape::kStrings,
   {"--allow", "-a", "RULE",
    "Allow a public destination: example.com (ports 80 and 443), example.com:22, *.example.com, "
    "'GET https://example.com/docs/'",
    kNetwork},
   kRules<RuleKind::kAllow>, bound_rules, Needs::kGateway},
  {"network", "allowLan", Shape::kStrings,
   {.help = "Allow a destination on private networks too, but not on this machine"},
   kRules<RuleKind::kAllowLan>, bound_rules, Needs::kGateway, Print::kUnlessEmpty},
  {"network", "allowPrivate", Shape::kStrings,
   {"--allow-private", "", "RULE",
    "Allow it even if it is private or this machine: db.internal:5432, localhost:3000", kNetwork},
   kRules<RuleKind::kAllowPrivate>, bound_rules, Needs::kGateway},
  {"network", "deny", Shape::kStrings,
   {"--deny", "", "RULE", "Refuse a destination, whatever allows it", kNetwork},
   kRules<RuleKind::kDeny>, add_ceilings_denies, Needs::kGateway},
  {"network", "ask", Shape::kBoolean,
   {"--ask", "", "", "Hold an unlisted destination until you answer from another terminal", kNetwork},
   kOne<&Layer::ask, &NetworkPolicy::ask, parse_switch>, bound_ask, Needs::kGateway},
  {"network", "askTimeout", Shape::kStringOrNumber,
   {"--ask-timeout", "", "TIME", "Refuse it if no answer comes in this time (default: 60s)", kNetwork},
   kOne<&Layer::ask_timeout, &NetworkPolicy::ask_timeout, parse_patience, policy::duration_text>,
   bound_ask_timeout, Needs::kGateway},
  {"network", "quiet", Shape::kStrings,
   {.help = "Print no line when these destinations, such as a tool's telemetry, are refused"},
   kMany<&Layer::quiet, &NetworkPolicy::quiet, read_quiet>,
   needs_none_because("it changes no verdict, and the report has every refusal"), Needs::kGateway,
   Print::kUnlessEmpty},
  {"network", "proxyEnv", Shape::kBoolean,
   {"--proxy-env", "", "", "Also offer an HTTP and SOCKS5 proxy inside, and set its variables",
    kNetwork},
   kOne<&Layer::proxy_env, &NetworkPolicy::proxy_env, parse_switch>,
   needs_none_because("those proxies obey the same rules"), Needs::kGateway},
  {"network", "upstream", Shape::kString,
   {"--upstream", "", "env|none|URL|pac+URL",
    "The proxy that cordon itself goes through (default: your proxy variables)", kNetwork},
   kOne<&Layer::upstream, &NetworkPolicy::upstream, parse_text, redact_url>,
   same_as_ceiling<&Layer::upstream, &NetworkPolicy::upstream, redact_url>, Needs::kGateway},
  {"network", "upstreamResolves", Shape::kStrings,
   {"--upstream-resolves", "", "RULE", "Hand these names to the proxy unresolved", kNetwork},
   kRules<RuleKind::kUpstreamResolves>, bound_rules, Needs::kGateway, Print::kUnlessEmpty},
  {"network", "syntheticRange", Shape::kString,
   {"--synthetic-range", "", "CIDR",
    "The addresses that stand for names inside (default: 28.18.0.0/15 and 198.18.0.0/15)", kNetwork},
   kOne<&Layer::synthetic_range, &NetworkPolicy::synthetic_range, parse_synthetic_range>,
   same_as_ceiling<&Layer::synthetic_range, &NetworkPolicy::synthetic_range>, Needs::kGateway},

  {"filesystem", "directory", Shape::kString,
   {"-C", "", "DIR", "Make DIR the workspace instead of the current directory", kFiles},
   kOne<&Layer::directory, &FilePolicy::directory, parse_text>, bound_directory},
  {"filesystem", "repo", Shape::kBoolean,
   {"--repo", "", "", "Make the enclosing git repository the workspace, and start here", kFiles},
   {field::read<&Layer::repo, parse_switch>, field::merge<&Layer::repo>, nullptr, print_repo},
   needs_none_because("resolve() turns it into filesystem.directory, which has one")},
  {"filesystem", "workspace", Shape::kString,
   {"--workspace", "", "rw|ro|review|discard|none",
    "Writable (default); read-only; writes wait in a draft; writes thrown away; absent", kFiles},
   kOne<&Layer::workspace, &FilePolicy::workspace, parse_workspace>, bound_workspace},
  {"filesystem", "draft", Shape::kString,
   {"--draft", "", "NAME", "Write to this draft of the workspace; implies --workspace review", kFiles},
   kOne<&Layer::draft, &FilePolicy::draft, parse_stored_name>,
   needs_none_because("a draft belongs to one workspace, and filesystem.workspace has a rule")},
  {"filesystem", "ro", Shape::kPaths, {"--ro", "", "PATH", "Show a path, read-only", kFiles},
   kPaths<&Layer::read_only, &FilePolicy::read_only>, bound_reads},
  {"filesystem", "rw", Shape::kPaths, {"--rw", "", "PATH", "Show a path, writable", kFiles},
   kPaths<&Layer::read_write, &FilePolicy::read_write>, bound_writes},
  {"filesystem", "discard", Shape::kPaths,
   {"--discard", "", "PATH", "Show a path, writable, and throw the writes away", kFiles},
   kPaths<&Layer::discarded, &FilePolicy::discarded>, bound_discards, Needs::kNothing,
   Print::kUnlessEmpty},
  {"filesystem", "hide", Shape::kPaths, {"--hide", "", "PATH", "Hide a path", kFiles},
   kPaths<&Layer::hidden, &FilePolicy::hidden>, add_ceilings_hidden},
  {"filesystem", "homeFiles", Shape::kVariables,
   {.help = "Settings files for the sandbox's own HOME: each path from there, with its text"},
   {read_home_file, field::merge<&Layer::home_files>, store_home_files, print_home_files},
   needs_none_because("it shows nothing of the host's, and the command could write the same"),
   Needs::kNothing, Print::kUnlessEmpty},
  {"filesystem", "sockets", Shape::kPaths,
   {"--allow-socket", "", "PATH", "Let the command connect to a Unix socket of the host", kFiles},
   kPaths<&Layer::sockets, &FilePolicy::sockets>, bound_sockets},
  {"filesystem", "devices", Shape::kPaths,
   {"--device", "", "PATH", "Let the command use a device under /dev", kFiles},
   kPaths<&Layer::devices, &FilePolicy::devices>, bound_devices, Needs::kNothing,
   Print::kUnlessEmpty},
  {"filesystem", "gpu", Shape::kBoolean, {"--gpu", "", "", "Let the command use the GPUs", kFiles},
   kOne<&Layer::gpu, &FilePolicy::gpu, parse_switch>, only_if_granted<&Layer::gpu>},
  {"filesystem", "exec", Shape::kStrings,
   {"--exec", "", "PROGRAM", "Let only the programs so named run", kFiles},
   kMany<&Layer::programs, &FilePolicy::programs, read_programs>, bound_programs},

  {"env", "all", Shape::kBoolean,
   {"--env-all", "", "", "Pass all your variables, except those of a proxy", kPassed},
   kOne<&Layer::pass_all, &EnvPolicy::pass_all, parse_switch>, bound_pass_all},
  {"env", "pass", Shape::kStrings, {.help = "Pass these variables of yours"},
   kMany<&Layer::pass, &EnvPolicy::pass, read_pass>, bound_pass},
  {"env", "set", Shape::kVariables,
   {"--env", "-e", "NAME[=VALUE]", "Pass a variable of yours, or set one", kPassed},
   kVariables, bound_variables},

  {"limits", "memory", Shape::kStringOrNumber,
   {"--memory", "", "SIZE", "Memory, swap included: 512m, 2g (default: half of RAM)", kLimits},
   kLimit<&Layer::memory, &Limits::memory, &Limits::BestEffort::memory, policy::parse_size,
          policy::size_text>, bound_memory},
  {"limits", "cpus", Shape::kStringOrNumber,
   {"--cpus", "", "N", "CPUs' worth of time: 1.5 (default: all)", kLimits},
   kLimit<&Layer::cpus, &Limits::cpus, &Limits::BestEffort::cpus, policy::parse_cpus>, bound_cpus},
  {"limits", "pids", Shape::kStringOrNumber,
   {"--pids", "", "N", "Processes and threads (default: 4096)", kLimits},
   kLimit<&Layer::pids, &Limits::pids, &Limits::BestEffort::pids, policy::parse_pids>, bound_pids},
  {"limits", "timeout", Shape::kStringOrNumber,
   {"--timeout", "", "TIME", "End the command after 90, 30s, 10m or 1h, and exit 124", kLimits},
   kOne<&Layer::timeout, &Limits::timeout, policy::parse_duration, policy::duration_text>,
   bound_timeout},
  {"limits", "enforce", Shape::kString,
   {"--limits", "", "require|best-effort",
    "Where cgroups can't enforce a limit: stop (default), or use weaker means", kLimits},
   {field::read<&Layer::best_effort, parse_best_effort>, field::merge<&Layer::best_effort>, nullptr,
    print_enforcement},
   needs_none_because("each limit's rule refuses best-effort where the ceiling requires it")},

  {"", "secrets", Shape::kSecrets,
   {"--secret", "", "NAME@RULE",
    "Allow RULE, and let the command use your variable NAME there without seeing it", kPassed},
   {read_secret, field::merge<&Layer::secrets>, field::store<&Layer::secrets, &NetworkPolicy::secrets>,
    print_secrets},
   bound_secrets, Needs::kGateway, Print::kUnlessEmpty},
  {"", "home", Shape::kString,
   {"--home", "", "NAME|none", "Keep HOME between runs, in a private directory of this name", kFiles},
   kOne<&Layer::home, &Policy::home, parse_home>, bound_home},
  {"", "seccomp", Shape::kString,
   {"--seccomp", "", "chromium|strict|none|FILE",
    "The system-call filter (default: chromium); FILE is in Docker's format", kFiles},
   kOne<&Layer::seccomp, &Policy::seccomp, read_seccomp, filter_name>, bound_seccomp},
  {"", "user", Shape::kStringOrNumber,
   {"--user", "", "UID[:GID]", "The ids inside; never 0", kPassed},
   kOne<&Layer::user, &Policy::user, parse_user, user_text>,
   same_as_ceiling<&Layer::user, &Policy::user, user_text>},
  {"", "keepFds", Shape::kNumbers, {"--keep-fd", "", "N", "Leave descriptor N open", kPassed},
   kMany<&Layer::keep_fds, &Policy::keep_fds, parse_fd>,
   only_if_granted<&Layer::keep_fds>, Needs::kNothing, Print::kUnlessEmpty},
  {"", "sshAgent", Shape::kBoolean,
   {"--ssh-agent", "", "", "Let the command sign with your ssh agent's keys, and know your hosts",
    kPassed},
   kOne<&Layer::ssh_agent, &Policy::ssh_agent, parse_switch>, only_if_granted<&Layer::ssh_agent>},
};
// clang-format on

static_assert(std::ranges::all_of(kKeys,
                                  [](const Key& key) {
                                    return std::ranges::count(kKeys, key.name, &Key::name) == 1;
                                  }),
              "two keys have the same name; names must differ across sections too");

}  // namespace

std::string Key::path() const {
  return std::string(section).append(section.empty() ? "" : ".").append(name);
}

bool Key::applies(policy::NetworkMode mode, bool publishes) const {
  if (needs == Needs::kNothing) return true;
  if (needs == Needs::kGateway && mode == policy::NetworkMode::kNone) return false;
  return mode != policy::NetworkMode::kHost && (publishes || needs != Needs::kPublishedPort);
}

std::span<const Key> keys() { return kKeys; }

void Layer::add(const Layer& later) {
  for (const Key& key : kKeys) {
    if (key.field.merge != nullptr) key.field.merge(*this, later);
  }
  field::merge<&Layer::notes>(*this, later);
  learns_paths |= later.learns_paths;
}

Layer merged(const Layers& layers) {
  Layer all;
  for (const Layer& layer : layers) all.add(layer);
  return all;
}

Json profile_json(const Policy& policy) {
  Json profile = {{"version", 1}};
  for (const Key& key : kKeys) {
    Json& section = key.section.empty() ? profile : profile[std::string(key.section)];
    if (section.is_null()) section = Json::object();
    if (!key.applies(policy.network.mode, !policy.network.publish.empty())) continue;
    const Json value = key.field.print(policy);
    if (value.is_null() || (value.empty() && key.print == Print::kUnlessEmpty)) continue;
    section[std::string(key.name)] = value;
  }
  return profile;
}

std::string cite(std::string_view key_name, std::string_view value, const std::string& origin) {
  const std::string tail = value.empty() ? "" : " " + std::string(value);
  if (origin.starts_with('-')) return origin + tail;
  return std::ranges::find(kKeys, key_name, &Key::name)->path() + tail + " (" + origin + ")";
}

}  // namespace cordon::config
