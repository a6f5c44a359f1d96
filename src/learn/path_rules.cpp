// From the requests of a run under `cordon learn --paths`, to few rules that cover them.

#include <algorithm>

#include "cordon/learn/rules.hpp"
#include "cordon/policy/invalid.hpp"

namespace cordon::learn {
namespace {

using policy::Rule;
using policy::Scheme;

/// Deeper segments are mostly ids and versions, which differ in the next run.
constexpr int kMostSegments = 3;
/// A directory with more entries than this is allowed whole.
constexpr std::size_t kMostSiblings = 8;

std::string first_segments(const std::string& path) {
  std::size_t end = 0;
  for (int i = 0; i < kMostSegments && end != std::string::npos; ++i) end = path.find('/', end + 1);
  return path.substr(0, end);
}

/// "/a/b" and "/a/b/" lie in "/a/", and "/a" in "", which is the whole host.
std::string directory_of(const std::string& path) {
  const std::size_t slash = path.size() < 2 ? 0 : path.rfind('/', path.size() - 2);
  return slash == 0 ? "" : path.substr(0, slash + 1);
}

std::set<std::string> shortened(std::set<std::string> paths) {
  for (int round = 0; round < kMostSegments; ++round) {
    std::map<std::string, std::set<std::string>> directories;
    for (const std::string& path : paths) directories[directory_of(path)].insert(path);
    paths.clear();
    for (auto& [directory, entries] : directories) {
      if (entries.size() > kMostSiblings) entries = {directory};
      paths.merge(entries);
    }
  }
  return paths;
}

/// The requests to one host and port.
std::vector<Rule> rules_covering(const std::vector<Rule>& requests) {
  std::vector<Rule> rules;
  std::map<std::string, std::set<std::string>> by_method;
  for (const Rule& request : requests) {
    if (request.scheme == Scheme::kGit) rules.push_back(request);
    for (const std::string& method : request.methods) {
      by_method[method == "HEAD" ? "GET" : method].insert(first_segments(request.path));
    }
  }
  std::map<std::string, std::vector<std::string>> by_path;
  for (auto& [method, paths] : by_method) {
    for (const std::string& path : shortened(std::move(paths))) by_path[path].push_back(method);
  }
  for (const auto& [path, methods] : by_path) {
    rules.push_back({.host = requests.front().host,
                     .ports = requests.front().ports,
                     .scheme = Scheme::kHttps,
                     .methods = methods,
                     .path = path});
  }
  // A push first asks for the refs, which names no branch, and so reads as a push to any.
  for (Rule& rule : rules) {
    if (rule.branches == "*") rule.branches.clear();
  }
  return rules;
}

bool is_covered(const Rule& rule, const std::vector<Rule>& others) {
  return std::ranges::any_of(
      others, [&](const Rule& other) { return other.grants() && other.covers(rule); });
}

}  // namespace

std::set<std::string> missing_path_rules(const policy::Destination& destination,
                                         const std::vector<policy::Rule>& seen,
                                         const policy::Judge& learning,
                                         const policy::Judge& profile) {
  std::vector<Rule> bound = learning.policy().rules;
  std::erase_if(bound, [](const Rule& rule) { return rule.secret.empty(); });
  std::vector<Rule> requests;
  std::ranges::copy_if(seen, std::back_inserter(requests), [&](const Rule& request) {
    return request.matches(destination) && !is_covered(request, bound) &&
           !is_covered(request, profile.policy().rules);
  });
  if (requests.empty()) return {};

  const std::vector<Rule> rules = rules_covering(requests);
  std::set<std::string> texts;
  for (const Rule& rule : rules) {
    const auto is_wider = [&](const Rule& other) {
      return other.covers(rule) && !rule.covers(other);
    };
    if (std::ranges::none_of(rules, is_wider) && !is_covered(rule, profile.policy().rules) &&
        !is_covered(rule, bound)) {
      texts.insert(rule.text());
    }
  }
  return texts;
}

std::vector<policy::Rule> parse_requests(std::span<const std::string> texts) {
  std::vector<Rule> requests;
  for (const std::string& text : texts) {
    try {
      Rule rule = Rule::parse(text, policy::RuleKind::kAllow);
      const bool inside_tls = rule.scheme == Scheme::kHttps || rule.scheme == Scheme::kGit;
      if (inside_tls && std::holds_alternative<policy::HostName>(rule.host) &&
          rule.ports.front() == policy::PortRange{443, 443}) {
        requests.push_back(std::move(rule));
      }
    } catch (const policy::Invalid&) {
      continue;  // A private address, which only the run's own rule can grant.
    }
  }
  return requests;
}

}  // namespace cordon::learn
