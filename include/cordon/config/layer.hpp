#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cordon/policy/policy.hpp"

namespace cordon::config {

template <typename T>
struct Setting {
  T value;
  std::string origin;  ///< "--net", "profile npm", "ci.json:12".
  /// A ceiling filled it in, so a stricter ceiling replaces it instead of refusing it.
  bool implied = false;
};

template <typename T>
using Single = std::optional<Setting<T>>;
template <typename T>
using Many = std::vector<Setting<T>>;

template <typename T>
struct Limit : Setting<T> {
  /// Unless set, Layer::best_effort decides.
  std::optional<bool> best_effort;
};

struct Variable : Setting<std::string> {
  std::string file;  ///< The --env-file that the value came from, if any.
};

/// What one profile, srt file or command line says, and nothing that it leaves unsaid. Paths are
/// still as they were written.
struct Layer {
  /// Merges each setting by its rule: lists add up, and a single value of `later` wins.
  void add(const Layer& later);
  auto network_mode() const { return mode ? mode->value : policy::NetworkMode::kAllowlist; }
  auto workspace_mode() const {
    return workspace ? workspace->value : policy::WorkspaceMode::kReadWrite;
  }

  bool shipped = false;

  Single<policy::NetworkMode> mode;
  std::vector<policy::Rule> rules;
  /// One entry for each mention of a secret, until resolve() joins those of one name.
  std::vector<policy::Secret> secrets;
  bool learns_paths = false;  ///< Only `cordon learn` sets it.
  std::vector<policy::Rule> quiet;
  Single<bool> proxy_env;
  Single<bool> ask;
  Single<std::chrono::milliseconds> ask_timeout;
  Single<std::string> upstream;
  Many<policy::Publication> publish;
  Many<policy::Prefix> publish_from;
  Single<std::string> advertise_host;
  Single<policy::Prefix> synthetic_range;

  Single<std::string> directory;
  Single<bool> repo;
  std::string start;  ///< Where the command starts. Only resolve() sets it.
  Single<policy::WorkspaceMode> workspace;
  Single<std::string> draft;
  std::vector<policy::PathGrant> read_only;
  std::vector<policy::PathGrant> read_write;
  std::vector<policy::PathGrant> discarded;
  std::vector<policy::PathGrant> hidden;
  std::vector<policy::PathGrant> sockets;
  std::vector<policy::PathGrant> devices;
  Single<bool> gpu;
  Many<std::string> programs;
  Single<policy::HomeName> home;
  Many<std::pair<std::string, std::string>> home_files;

  Single<bool> pass_all;
  Many<std::string> pass;
  std::map<std::string, Variable> set;

  std::optional<Limit<std::uint64_t>> memory;
  std::optional<Limit<double>> cpus;
  std::optional<Limit<std::uint64_t>> pids;
  Single<std::chrono::milliseconds> timeout;
  Single<bool> best_effort;

  Single<policy::SeccompPolicy> seccomp;
  Single<policy::UserIds> user;
  Many<int> keep_fds;
  Single<bool> ssh_agent;
  std::vector<std::string> notes;
};

/// In the order in which they apply. Append one list to another to put it on top.
using Layers = std::vector<Layer>;

Layer merged(const Layers& layers);

}  // namespace cordon::config
