// Whether one rule covers one HTTP request.

#include "cordon/policy/request.hpp"

#include <algorithm>

#include "cordon/policy/hint.hpp"
#include "cordon/policy/judge.hpp"
#include "cordon/policy/request_hint.hpp"
#include "cordon/policy/text.hpp"
#include "request_path.hpp"

namespace cordon::policy {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr std::string_view kHeads = "refs/heads/";
/// Of a suggested rule, which must leave room for the host.
constexpr std::size_t kLongestPath = 512;

/// A request of git's smart HTTP protocol or of LFS, below the repository's path.
struct GitRequest {
  std::string_view method;
  std::string_view rest;  ///< With a final slash: anything below.
  bool writes;
};

constexpr GitRequest kGitRequests[] = {
    {"GET", "/info/refs?service=git-upload-pack", false},
    {"POST", "/git-upload-pack", false},
    {"POST", "/info/lfs/objects/batch", false},
    {"GET", "/info/lfs/objects/", false},
    {"GET", "/gitlab-lfs/objects/", false},
    {"GET", "/info/refs?service=git-receive-pack", true},
    {"POST", "/git-receive-pack", true},
    {"POST", "/info/lfs/locks/verify", true},
    {"POST", "/info/lfs/objects/verify", true},
    {"POST", "/info/lfs/verify", true},
    {"PUT", "/info/lfs/objects/", true},
    {"PUT", "/gitlab-lfs/objects/", true},
};

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

/// Every method that a server could take the request for.
std::vector<std::string> methods_of(const Request& request) {
  std::vector<std::string> methods = {std::string(request.method)};
  if (request.upgrade) methods.emplace_back("POST");
  for (const std::string_view other : request.overrides) {
    methods.push_back(upper_case(trimmed(other)));
  }
  // Rails, Symfony and Spring take it from the query too. PHP reads "." and " " as "_".
  for (std::size_t at = request.target.find('?'); at != kNone;) {
    const std::size_t end = request.target.find_first_of("&;", at + 1);
    const std::string pair = percent_decoded(request.target.substr(at + 1, end - at - 1));
    const std::size_t equals = pair.find('=');
    std::string name = lower_case(pair.substr(0, equals));
    name.erase(0, name.find_first_not_of("_. +$"));
    const bool marked = name.size() < std::min(equals, pair.size());
    if (equals != kNone &&
        ((marked && name == "method") || name == "httpmethod" || is_method_override(name))) {
      methods.push_back(upper_case(pair.substr(equals + 1)));
    }
    at = end;
  }
  return methods;
}

/// The git request that this is, and in `repository` the path before it, without ".git".
const GitRequest* as_git(const Request& request, std::string_view& repository) {
  if (methods_of(request).size() > 1 || !stays_under("/", request.target)) return nullptr;
  for (const GitRequest& known : kGitRequests) {
    const bool below = known.rest.ends_with('/');
    const std::string_view text = below ? path_of(request.target) : request.target;
    const std::size_t at = text.rfind(known.rest);
    if (request.method != known.method || at == kNone) continue;
    if (!below && at + known.rest.size() != text.size()) continue;
    repository = text.substr(0, at);
    if (repository.ends_with(".git")) repository.remove_suffix(4);
    return &known;
  }
  return nullptr;
}

Reason check_git(const Rule& rule, const Request& request) {
  std::string_view repository;
  const GitRequest* known = as_git(request, repository);
  if (known == nullptr || repository != rule.path) return Reason::kPathNotListed;
  return known->writes && rule.branches.empty() ? Reason::kBranchNotListed : Reason::kListed;
}

bool covers_path(const Rule& rule, std::string_view target) {
  if (rule.path.empty()) return target.starts_with('/') || target == "*";
  // A bare http:// rule promises that no encoded slash passes.
  const bool bare = rule.scheme == Scheme::kHttp && rule.methods.empty() && rule.secret.empty() &&
                    !has(rule.path, '%');
  return bare ? path_allowed({&rule.path, 1}, target) : stays_under(rule.path, target);
}

/// The longest start of the path that a rule can hold.
std::string plain_start(std::string_view target) {
  if (path_of(target) == "/") return std::string(kRootAlone);
  for (std::string_view path = path_of(target); path.size() > 1;) {
    if (path.size() <= kLongestPath && is_plain_prefix(path)) return std::string(path);
    path = path.substr(0, path.rfind('/', std::min(path.size() - 2, kLongestPath - 1)) + 1);
  }
  return "";
}

}  // namespace

bool evades_inspection(std::string_view method) {
  const std::string word = upper_case(trimmed(method));
  return word == "TRACE" || word == "TRACK" || word == "CONNECT";
}

bool is_method_override(std::string_view field) {
  std::string name = lower_case(field);
  // CGI and its heirs can't tell the two apart.
  std::ranges::replace(name, '_', '-');
  return name == "x-http-method-override" || name == "x-http-method" || name == "x-method-override";
}

bool is_push(const Request& request) {
  return request.method == "POST" && path_of(request.target).ends_with("/git-receive-pack");
}

bool matches_branch(std::string_view pattern, std::string_view branch) {
  std::size_t star = pattern.find('*');
  if (star == kNone) return pattern == branch;
  if (!branch.starts_with(pattern.substr(0, star))) return false;
  branch.remove_prefix(star);
  for (;;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == kNone) return branch.ends_with(pattern);
    const std::size_t at = branch.find(pattern.substr(0, star));
    if (at == kNone) return false;
    branch.remove_prefix(at + star);
  }
}

bool RequestDecision::may_push(std::string_view ref, bool deletes) const {
  if (!limits_push()) return true;
  // git refuses such names, but a server that didn't might leave refs/heads by them.
  const bool odd =
      ref.find("..") != kNone || has(ref, '\\') || std::ranges::any_of(ref, is_control);
  if (deletes || odd || !ref.starts_with(kHeads)) return false;
  ref.remove_prefix(kHeads.size());
  const auto matches = [&](const std::string& pattern) { return matches_branch(pattern, ref); };
  return std::ranges::all_of(branches,
                             [&](const auto& list) { return std::ranges::any_of(list, matches); });
}

Reason check_request(const Rule& rule, const Request& request) {
  if (!rule.narrows()) return Reason::kListed;
  if (request.tls == (rule.scheme == Scheme::kHttp)) {
    return request.tls ? Reason::kPathNotListed : Reason::kNotHttps;
  }
  if (rule.scheme == Scheme::kGit) return check_git(rule, request);
  if (!covers_path(rule, request.target)) return Reason::kPathNotListed;
  const auto listed = [&](const std::string& method) { return rule.has_method(method); };
  return std::ranges::all_of(methods_of(request), listed) ? Reason::kListed
                                                          : Reason::kMethodNotListed;
}

std::optional<Rule> rule_for(const Destination& destination, const Request& request,
                             std::string_view ref) {
  std::optional<Rule> rule = allowing_rule(destination, Reason::kNotListed);
  if (!rule) return std::nullopt;
  std::string_view repository;
  const GitRequest* git = request.tls ? as_git(request, repository) : nullptr;
  // A rule would lose these endings, and so name another repository.
  const bool is_nameable = !repository.ends_with('/') && !repository.ends_with(".git");
  if (git != nullptr && repository.size() > 1 && repository.size() <= kLongestPath && is_nameable &&
      is_plain_prefix(repository)) {
    rule->scheme = Scheme::kGit;
    rule->path = repository;
    if (!git->writes) return rule;
    if (!ref.empty() && !ref.starts_with(kHeads)) return std::nullopt;
    rule->branches = ref.empty() ? "*" : ref.substr(kHeads.size());
    return is_branch_pattern(rule->branches) ? rule : std::nullopt;
  }
  rule->scheme = request.tls ? Scheme::kHttps : Scheme::kHttp;
  rule->path = plain_start(request.target);
  rule->methods = methods_of(request);
  std::ranges::sort(rule->methods);
  rule->methods.erase(std::ranges::unique(rule->methods).begin(), rule->methods.end());
  if (!std::ranges::all_of(rule->methods, is_method)) return std::nullopt;
  if (check_request(*rule, request) != Reason::kListed) rule->path.clear();
  return rule;
}

std::optional<Rule> rule_for(const Destination& destination, const Request& request,
                             const RequestDecision& refusal, std::string_view ref) {
  const Reason reason = ref.empty() ? refusal.reason : Reason::kBranchNotListed;
  const bool narrow = reason == Reason::kPathNotListed || reason == Reason::kMethodNotListed ||
                      reason == Reason::kBranchNotListed;
  // No rule decided on TRACE, and a branch that may be pushed was refused for being deleted.
  if (!narrow || refusal.rule == nullptr) return std::nullopt;
  if (refusal.allowed() && refusal.may_push(ref, false)) return std::nullopt;
  std::optional<Rule> rule = rule_for(destination, request, ref);
  if (!rule) return std::nullopt;
  // The rule that came nearest shows whether the request needs a secret, or a private address.
  rule->kind = refusal.rule->kind == RuleKind::kAllow ? RuleKind::kAllow : RuleKind::kAllowPrivate;
  if (request.tls || refusal.rule->scheme == Scheme::kHttp) rule->secret = refusal.rule->secret;
  return rule;
}

std::string describe(const Destination& destination, const Request& request,
                     const RequestDecision& decision, std::string_view ref) {
  const std::string line =
      describe(destination, ref.empty() ? decision.reason : Reason::kBranchNotListed);
  const std::optional<Rule> rule = rule_for(destination, request, decision, ref);
  return rule ? line.substr(0, line.find("; ")) + "; allow it with " + rule->flag() : line;
}

}  // namespace cordon::policy
