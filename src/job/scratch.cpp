#include "scratch.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "cordon/policy/path.hpp"
#include "cordon/state/remove_tree.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::job {
namespace {

constexpr std::string_view kPrefix = "cordon-scratch-";
constexpr std::string_view kRandomPart = "XXXXXX";

sys::Fd open_directory(int parent, const std::string& name) {
  return sys::open_at(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

std::vector<std::string> names_in(int directory) {
  std::vector<std::string> names;
  if (const auto entries = sys::list_directory(".", SIZE_MAX, directory)) {
    for (const sys::DirectoryEntry& entry : *entries) names.push_back(entry.name);
  }
  return names;
}

/// Locks a directory that is ours, still has a name, and is in nobody's use.
sys::Fd lock_if_unused(const std::string& path) {
  sys::Fd directory = open_directory(AT_FDCWD, path);
  struct stat status{};
  const bool ours = directory && ::fstat(directory.get(), &status) == 0 &&
                    status.st_uid == ::geteuid() &&
                    ::flock(directory.get(), LOCK_EX | LOCK_NB) == 0;
  return ours && ::access(path.c_str(), F_OK) == 0 ? std::move(directory) : sys::Fd();
}

void remove_abandoned(const std::string& parent) {
  for (const std::string& name : names_in(open_directory(AT_FDCWD, parent).get())) {
    if (!name.starts_with(kPrefix) || name.size() != kPrefix.size() + kRandomPart.size()) continue;
    const std::string path = policy::join(parent, name);
    if (const sys::Fd abandoned = lock_if_unused(path)) state::remove_tree(path);
  }
}

}  // namespace

void give_to_user(const std::string& path, const config::Layers& layers) {
  if (::geteuid() != 0) return;
  const auto user = config::merged(layers).user;
  if (user)
    sys::check(::lchown(path.c_str(), user->value.uid, user->value.gid), "hand over " + path);
}

Scratch::Scratch() {
  const char* variable = std::getenv("TMPDIR");
  const std::string named = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  const std::string step = "make the job's directory in " + named;
  const std::optional<std::string> parent = sys::real_path(named);
  if (!parent) sys::fail(step);
  remove_abandoned(*parent);

  // Until it is locked, another job may take a new directory for an abandoned one.
  for (int attempts = 10; !lock_; --attempts) {
    path_ = policy::join(*parent, std::string(kPrefix).append(kRandomPart));
    if (attempts == 0 || ::mkdtemp(path_.data()) == nullptr) sys::fail(step);
    lock_ = lock_if_unused(path_);
  }
}

Scratch::~Scratch() {
  if (!state::remove_tree(path_))
    sys::say("cannot remove " + path_ + ": " + sys::error_text(errno));
}

std::string Scratch::add_directory() {
  std::string path = policy::join(path_, std::to_string(directories_++));
  sys::check(::mkdir(path.c_str(), S_IRWXU), "make " + path);
  return path;
}

}  // namespace cordon::job
