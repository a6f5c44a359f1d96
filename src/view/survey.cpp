#include "survey.hpp"

#include <unistd.h>

#include <algorithm>

#include "cordon/policy/path_rules.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::is_within;

/// For accounts whose HOME is unset, missing, or a system directory such as /usr/sbin.
constexpr const char* kSpareHome = "/run/home";
constexpr std::size_t kMaxHomeEntries = 256;

}  // namespace

Survey::Survey(const policy::Defaults& defaults, const policy::Environment& caller,
               const confine::Identity& identity, hostfs::HostFiles& files)
    : defaults_(defaults),
      caller_(caller),
      identity_(identity),
      files_(files),
      home_name_(kSpareHome),
      home_(kSpareHome) {
  if (const std::optional<std::string> named = expand("$HOME")) {
    const sys::Trace home = trace(*named);
    if (home.error == 0 && home.is_directory() && !is_too_wide(home.path) && home.path != "/dev") {
      home_name_ = *named;
      home_ = home.path;
      grant(Want::kPrivate, home, false);
      home_entries_ = sys::list_directory(home_, kMaxHomeEntries);
      if (home_entries_ && home_entries_->size() == kMaxHomeEntries) home_entries_.reset();
      return;
    }
  }
  add({.want = Want::kPrivate, .path = home_});
}

void Survey::look_again() { tracer_ = local_tracer(remote_mounts_); }

std::optional<std::string> Survey::expand(std::string_view pattern) const {
  return policy::expand_default(pattern, home_name_, caller_);
}

bool Survey::may_exist(std::string_view pattern) const {
  if (!pattern.starts_with("~/") || !home_entries_) return true;
  const std::string_view name = pattern.substr(2, pattern.find('/', 2) - 2);
  return std::ranges::find(*home_entries_, name, &sys::DirectoryEntry::name) !=
         home_entries_->end();
}

bool Survey::is_too_wide(const std::string& path) const {
  return policy::is_too_wide(path, home_, defaults_);
}

void Survey::add_writable(const std::string& tree) {
  files_.distrust(tree);
  writable_.push_back(tree);
}

bool Survey::is_writable(const std::string& path) const {
  return std::ranges::any_of(writable_, [&](const auto& tree) { return is_within(path, tree); });
}

const sys::Trace::Link* Survey::distrusted_link(const sys::Trace& trace) const {
  const auto link = std::ranges::find_if(
      trace.links, [&](const sys::Trace::Link& one) { return files_.is_distrusted(one.path); });
  return link == trace.links.end() ? nullptr : &*link;
}

bool Survey::is_under(Want want, const std::string& path) const {
  return std::ranges::any_of(wishes_, [&](const policy::PathWish& wish) {
    return wish.want == want && is_within(path, wish.path);
  });
}

void Survey::avoid_remote_mounts(const std::vector<HostMount>& mounts,
                                 const std::vector<std::string>& needed) {
  for (const HostMount& mount : mounts) {
    const auto lies_in_it = [&](const std::string& path) { return is_within(path, mount.path); };
    if (!mount.is_remote() || lies_in_it(home_) || std::ranges::any_of(needed, lies_in_it))
      continue;
    remote_mounts_.push_back(mount.path);
    tracer_.stop_at(mount.path);
  }
}

void Survey::grant(Want want, const sys::Trace& trace, bool owned) {
  add({.want = want, .path = trace.path, .directory = trace.is_directory(), .owned = owned});
  show_links(trace);
  mark_barriers(trace.path);
}

void Survey::show_links(const sys::Trace& trace) {
  for (const sys::Trace::Link& link : trace.links) {
    add({.want = Want::kLink, .path = link.path, .directory = false, .source = link.target});
  }
}

std::optional<std::string> Survey::show(std::string_view path) {
  const sys::Trace found = trace(path);
  if (found.error != 0 || files_.escaping_link(found) != nullptr || is_within(home_, found.path) ||
      is_within(found.path, "/proc")) {
    return std::nullopt;
  }
  grant(Want::kShow, found, is_within(found.path, home_));
  return found.path;
}

void Survey::restrict(Want want, std::string_view path) {
  const sys::Trace found = trace(path);
  for (const sys::Trace::Link& link : found.links) {
    if (is_writable(link.path)) {
      add({.want = Want::kProtect, .path = link.path, .directory = false});
    }
  }
  // What lies in a remote mount can't be told apart, so the restriction falls on the whole mount.
  if (found.error == EREMOTE)
    return add({want, policy::join(found.path, found.rest.substr(0, found.rest.find('/')))});
  // The owner of a directory that can't be searched now could open it up later, so the restriction
  // falls on the whole directory.
  if (found.error != 0 && (found.error != EACCES || found.status.st_uid != ::geteuid())) return;
  add({.want = want, .path = found.path, .directory = found.is_directory()});
  mark_barriers(found.path);
}

void Survey::mark_barriers(const std::string& path) {
  if (!identity_.switches_ids()) return;
  for (std::string up = policy::parent_of(path); up != "/"; up = policy::parent_of(up)) {
    const struct stat status = trace(up).status;
    const mode_t search = status.st_uid == identity_.host.uid   ? S_IXUSR
                          : status.st_gid == identity_.host.gid ? S_IXGRP
                                                                : S_IXOTH;
    if ((status.st_mode & search) == 0) add({.want = Want::kBarrier, .path = up});
  }
}

}  // namespace cordon::view
