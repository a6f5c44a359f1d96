#include "cordon/config/layer.hpp"

namespace cordon::config {
namespace {

template <typename T>
void take(std::optional<T>& mine, const std::optional<T>& later) {
  if (later) mine = later;
}

template <typename T>
void take(std::vector<T>& mine, const std::vector<T>& later) {
  mine.insert(mine.end(), later.begin(), later.end());
}

template <typename T>
void take_limit(std::optional<Limit<T>>& mine, const std::optional<Limit<T>>& later,
                bool later_says_how) {
  if (mine && later_says_how) mine->best_effort.reset();
  take(mine, later);
}

}  // namespace

void Layer::add(const Layer& later) {
  take(mode, later.mode);
  take(rules, later.rules);
  take(proxy_env, later.proxy_env);
  take(upstream, later.upstream);
  take(publish, later.publish);
  take(publish_from, later.publish_from);
  take(advertise_host, later.advertise_host);
  take(synthetic_range, later.synthetic_range);

  take(directory, later.directory);
  take(workspace, later.workspace);
  take(read_only, later.read_only);
  take(read_write, later.read_write);
  take(hidden, later.hidden);
  take(sockets, later.sockets);
  take(programs, later.programs);

  take(pass_all, later.pass_all);
  take(pass, later.pass);
  for (const Setting<std::string>& name : later.pass) set.erase(name.value);
  for (const auto& [name, variable] : later.set) set.insert_or_assign(name, variable);

  take_limit(memory, later.memory, later.best_effort.has_value());
  take_limit(cpus, later.cpus, later.best_effort.has_value());
  take_limit(pids, later.pids, later.best_effort.has_value());
  take(timeout, later.timeout);
  take(best_effort, later.best_effort);

  take(seccomp, later.seccomp);
  take(user, later.user);
  take(keep_fds, later.keep_fds);
  take(notes, later.notes);
}

Layer merged(const Layers& layers) {
  Layer all;
  for (const Layer& layer : layers) all.add(layer);
  return all;
}

}  // namespace cordon::config
