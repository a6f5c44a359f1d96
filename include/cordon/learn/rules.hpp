#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy/judge.hpp"
#include "cordon/supervisor/report.hpp"

namespace cordon::learn {

using RuleTexts = std::map<policy::RuleKind, std::set<std::string>>;

/// The rules that `profile` lacks for the connections that were made under `learning`. A private
/// destination is among them only as one of the learning run's own rules. A destination of
/// `requests` gets narrow rules, and not one for the whole host.
RuleTexts missing_rules(std::span<const supervisor::NetworkEntry> entries,
                        const policy::Judge& learning, const policy::Judge& profile,
                        const std::vector<policy::Rule>& requests = {});

/// The inspector's rule for each request, without those that no profile could hold.
std::vector<policy::Rule> parse_requests(std::span<const std::string> texts);

/// Few rules for the requests among `seen` that went to `destination`, and that neither `profile`
/// nor a secret of `learning` covers.
std::set<std::string> missing_path_rules(const policy::Destination& destination,
                                         const std::vector<policy::Rule>& seen,
                                         const policy::Judge& learning,
                                         const policy::Judge& profile);

/// The valid profile `text`, with `rules` sorted into network.KEY and every other byte as it was.
std::string with_rules(std::string text, std::string_view key, const std::set<std::string>& rules);
/// The same for the policy of one step in a valid job file. The first step is 0.
std::string with_step_rules(std::string text, std::size_t step, std::string_view key,
                            const std::set<std::string>& rules);

}  // namespace cordon::learn
