#include "rule_index.hpp"

#include <algorithm>

namespace cordon::policy {
namespace {

template <typename Map>
void collect(const Map& map, const typename Map::key_type& key, RuleIndex::Matches& matches) {
  for (auto [entry, end] = map.equal_range(key); entry != end; ++entry) {
    matches.push_back(entry->second);
  }
}

}  // namespace

RuleIndex::RuleIndex(std::span<const Rule> rules) {
  names_.reserve(rules.size());
  for (const Rule& rule : rules) {
    if (const std::vector<Prefix> blocks = rule.blocks(); !blocks.empty()) {
      for (const Prefix& block : blocks) {
        blocks_.emplace(block, &rule);
        lengths_.insert(block.length);
      }
    } else if (const auto* name = std::get_if<HostName>(&rule.host)) {
      names_.emplace(name->text(), &rule);
    } else if (const auto* wildcard = std::get_if<Subdomains>(&rule.host)) {
      parents_.emplace(wildcard->of.text(), &rule);
    } else {
      any_host_.push_back(&rule);
    }
  }
}

RuleIndex::Matches RuleIndex::find(const HostName& name) const {
  Matches matches = any_host_;
  const std::string_view text = name.text();
  collect(names_, text, matches);
  for (auto dot = text.find('.'); dot != std::string_view::npos; dot = text.find('.', dot + 1)) {
    collect(parents_, text.substr(dot + 1), matches);
  }
  std::ranges::sort(matches);
  return matches;
}

RuleIndex::Matches RuleIndex::find(const Address& address) const {
  Matches matches = any_host_;
  for (const int length : lengths_) {
    collect(blocks_, Prefix::around(address, length), matches);
  }
  std::ranges::sort(matches);
  return matches;
}

}  // namespace cordon::policy
