#include "inside.hpp"

#include <algorithm>

#include "cordon/policy/path.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::view {

using policy::Mount;
using Kind = Mount::Kind;

std::string lexical_path(std::string directory, std::string_view path) {
  if (path.starts_with('/') || directory == "/") directory.clear();
  for (const std::string_view name : sys::split(path, '/')) {
    if (name == "..") {
      directory.resize(directory.empty() ? 0 : directory.rfind('/'));
    } else if (name != ".") {
      directory.append("/").append(name);
    }
  }
  return directory.empty() ? "/" : directory;
}

sys::Tracer local_tracer(const std::vector<std::string>& remote_mounts) {
  sys::Tracer tracer;
  for (const std::string& mount : remote_mounts) tracer.stop_at(mount);
  return tracer;
}

const policy::Mount& holder_of(const policy::MountPlan& plan, std::string_view path) {
  return *std::find_if(plan.rbegin(), plan.rend(), [&](const Mount& mount) {
    return mount.kind != Kind::kDirectory && mount.kind != Kind::kRebind &&
           policy::is_within(path, mount.path);
  });
}

bool is_in_view(const policy::MountPlan& plan, const std::string& path) {
  const Mount& holder = holder_of(plan, path);
  if (holder.kind == Kind::kLink) return holder.path == path;
  return (holder.kind == Kind::kHost || holder.kind == Kind::kDiscard) &&
         holder.source == holder.path;
}

bool is_in_view(const policy::MountPlan& plan, const sys::Trace& trace) {
  return trace.error == 0 && is_in_view(plan, trace.path) &&
         std::ranges::all_of(trace.links,
                             [&](const auto& link) { return is_in_view(plan, link.path); });
}

std::optional<std::string> own_place(const policy::MountPlan& plan, const std::string& path) {
  const auto is_own = [&](const std::string& place) {
    const Mount& holder = holder_of(plan, place);
    if (holder.path == place) return holder.kind == Kind::kBlank;
    return holder.kind == Kind::kPrivate || holder.kind == Kind::kEmpty;
  };
  if (is_own(path)) return path;
  const std::optional<std::string> real = sys::real_path(path);
  return real && is_own(*real) ? real : std::nullopt;
}

}  // namespace cordon::view
