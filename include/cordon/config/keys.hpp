#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

#include "cordon/config/layer.hpp"
#include "cordon/hostfs/host_files.hpp"

namespace cordon::config {

/// One value as it was written, in a flag or in a file.
struct Written {
  std::string text;
  std::string origin;
  std::string base;       ///< The directory that a file named here is relative to; empty for ".".
  bool optional = false;  ///< A path that may be missing.
  hostfs::HostFiles* files = nullptr;  ///< Opens a file that is named here.
};

/// One option of the command line. The parser, --help and the completions all read these.
struct Flag {
  std::string_view name;   ///< "--allow"; or "-C" if it has no long form.
  std::string_view alias;  ///< "-a", or empty.
  /// "RULE", "FILE", "PATH", "DIR", choices as in "rw|ro", or empty for a switch.
  std::string_view value;
  std::string_view help;
  std::string_view group;  ///< The heading in --help.
};

/// The way of a setting's value from text to a Layer, on to the Policy, and back to a profile.
struct Field {
  void (*read)(Layer&, const Written&);  ///< Throws policy::Invalid.
  void (*merge)(Layer&, const Layer& later);
  void (*store)(Layer&, policy::Policy&);
  nlohmann::ordered_json (*print)(const policy::Policy&);  ///< Null if it is unset.
  const std::string* (*origin)(const Layer&) = nullptr;    ///< Null if it is unset or off.
};

struct CeilingCheck;

/// One setting: a row of the table in src/config/keys.cpp.
struct Key {
  /// Its type in a profile.
  enum class Shape {
    kString,
    kStringOrNumber,
    kBoolean,
    kStrings,
    kNumbers,
    kPaths,      ///< Strings, or {"path": ..., "optional": true}.
    kVariables,  ///< An object, whose members are applied as "NAME=VALUE".
    kSecrets,    ///< Strings, or objects as in config/secrets.hpp.
  };

  /// Without this, the setting is left out of the policy.
  enum class Needs { kNothing, kOwnNetwork, kPublishedPort, kGateway };
  enum class Print { kAlways, kUnlessEmpty };

  /// "network.allow", "seccomp".
  std::string path() const;
  bool applies(policy::NetworkMode mode, bool publishes) const;

  std::string_view section;  ///< Empty at the top level.
  std::string_view name;
  Shape shape;
  Flag flag;  ///< Has only `help` if no flag stands for this key.
  Field field;
  /// A reference, so that a key without a ceiling rule doesn't compile.
  void (&ceiling_rule)(CeilingCheck&);
  Needs needs = Needs::kNothing;
  Print print = Print::kAlways;
};

std::span<const Key> keys();

/// The whole policy as a profile, with the upstream's credentials and the values of variables that
/// look like secrets redacted.
nlohmann::ordered_json profile_json(const policy::Policy& policy);

/// The name of the key that holds rules of `kind`.
std::string_view key_of(policy::RuleKind kind);

/// A setting as its author would recognise it: "--allow a.test" if `origin` is a flag, else
/// "network.allow a.test (ci.json:12)".
std::string cite(std::string_view key_name, std::string_view value, const std::string& origin);
inline std::string cite(const policy::Rule& rule) {
  if (!rule.secret.empty()) return cite("secrets", rule.secret + '@' + rule.text(), rule.origin);
  return cite(key_of(rule.kind), rule.text(), rule.origin);
}

std::string_view word_of(policy::NetworkMode mode);
std::string_view word_of(policy::WorkspaceMode mode);

}  // namespace cordon::config
