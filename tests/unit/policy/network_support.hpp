#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/judge.hpp"

namespace cordon::policy {

inline void PrintTo(Reason reason, std::ostream* stream) { *stream << code_of(reason); }

inline Address ip(std::string_view text) { return Address::parse(text).value(); }
inline Destination to(std::string_view text) { return Destination::parse(text).value(); }

/// A policy from flags as they are typed. "--allow-lan" stands for srt's kind of allow.
inline NetworkPolicy network_of(const std::string& flags) {
  NetworkPolicy policy;
  std::istringstream words(flags);
  for (std::string flag, value; words >> flag >> value;) {
    if (flag == "--net") {
      policy.mode = value == "public" ? NetworkMode::kPublic
                    : value == "none" ? NetworkMode::kNone
                                      : NetworkMode::kHost;
    } else if (flag == "--synthetic-range") {
      policy.synthetic_range = Prefix::parse(value).value();
    } else {
      const RuleKind kind = flag == "--allow"           ? RuleKind::kAllow
                            : flag == "--allow-lan"     ? RuleKind::kAllowLan
                            : flag == "--allow-private" ? RuleKind::kAllowPrivate
                            : flag == "--deny"          ? RuleKind::kDeny
                                                        : RuleKind::kUpstreamResolves;
      std::erase(value, '\'');
      for (Rule& rule : Rule::parse_list(value, kind, flag))
        policy.rules.push_back(std::move(rule));
    }
  }
  return policy;
}

/// The message with which `action` is refused, or "accepted".
template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
    return "accepted";
  } catch (const Invalid& invalid) {
    return invalid.what();
  }
}

inline bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace cordon::policy
