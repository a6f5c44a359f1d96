#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cordon/policy/rule.hpp"

namespace cordon::policy {

/// Finds the rules for a host with one look-up for each label or prefix length.
class RuleIndex {
 public:
  using Matches = std::vector<const Rule*>;

  /// `rules` must outlive the index.
  explicit RuleIndex(std::span<const Rule> rules);

  /// In the order written, whatever their kind and ports. A rule for localhost is found by address.
  Matches find(const HostName& name) const;
  Matches find(const Address& address) const;

 private:
  std::unordered_multimap<std::string_view, const Rule*> names_;
  std::unordered_multimap<std::string_view, const Rule*> parents_;
  std::multimap<Prefix, const Rule*> blocks_;
  std::set<int> lengths_;
  Matches any_host_;
};

}  // namespace cordon::policy
