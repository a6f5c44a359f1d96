#include "cordon/state/home.hpp"

#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <span>

#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/state/remove_tree.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::state {
namespace {

constexpr int kFormat = 1;
constexpr std::size_t kSeedBytes = 32;
constexpr std::size_t kMaxProjectLetters = 32;
constexpr int kMaxDepthMeasured = 256;
constexpr std::string_view kBeingRemoved = ".removed-";

/// Locks the directory of all homes. Only its holder takes or tries the lock of one home, so a
/// shared lock can't be lost while it is tried for an exclusive one.
class Turn {
 public:
  explicit Turn(const Directory& homes) : fd_(homes.fd.get()) {
    sys::check(TEMP_FAILURE_RETRY(::flock(fd_, LOCK_EX)), "lock " + homes.path);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { ::flock(fd_, LOCK_UN); }

 private:
  int fd_;
};

bool lock_alone(const Directory& home) { return ::flock(home.fd.get(), LOCK_EX | LOCK_NB) == 0; }

std::string hexadecimal(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

/// "app-1f0c93aa" for /work/app. The digits are the path's 32-bit FNV-1a hash.
std::string project_tag(const std::string& project) {
  std::uint32_t hash = 2'166'136'261;
  for (const char c : project) hash = (hash ^ static_cast<unsigned char>(c)) * 16'777'619;
  char digits[9];
  std::snprintf(digits, sizeof digits, "%08x", hash);
  std::string name(policy::name_of(project).substr(0, kMaxProjectLetters));
  std::ranges::replace_if(
      name, [](char c) { return !policy::is_letter(c) && !policy::is_digit(c) && c != '-'; }, '_');
  return name + '-' + digits;
}

std::vector<sys::DirectoryEntry> entries_of(int directory) {
  return sys::list_directory(".", SIZE_MAX, directory).value_or(std::vector<sys::DirectoryEntry>{});
}

void add_sizes(int parent, const std::string& name, int depth, std::set<ino_t>& linked,
               HomeSummary& home) {
  struct stat status = {};
  if (::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno != ENOENT) home.fully_measured = false;
    return;
  }
  const bool is_directory = S_ISDIR(status.st_mode);
  if (!is_directory && status.st_nlink > 1 && !linked.insert(status.st_ino).second) return;
  home.bytes += static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
  if (!is_directory) return;
  const sys::Fd directory = sys::open_at(parent, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
  const auto entries = sys::list_directory(".", SIZE_MAX, directory.get());
  if (!entries || depth == kMaxDepthMeasured) {
    home.fully_measured = false;
    return;
  }
  for (const sys::DirectoryEntry& entry : *entries)
    add_sizes(directory.get(), entry.name, depth + 1, linked, home);
}

Directory open_homes(const policy::Environment& caller, const hostfs::HostFiles& files,
                     bool create) {
  return open_state_directory(caller, files, create).child("homes", create);
}

/// Also finishes what an interrupted removal has left.
void empty_the_bin(const Directory& homes) {
  for (const sys::DirectoryEntry& entry : entries_of(homes.fd.get())) {
    if (!entry.name.starts_with(kBeingRemoved)) continue;
    const Directory removed = homes.child(entry.name, false);
    if (removed && lock_alone(removed) && !remove_tree(entry.name, homes.fd.get()))
      sys::fail("remove " + removed.path);
  }
}

}  // namespace

Home::Home(const policy::HomeName& wanted, const policy::Environment& caller,
           const hostfs::HostFiles& files)
    : name_(wanted.project.empty() ? wanted.name : wanted.name + '@' + project_tag(wanted.project)),
      homes_(open_homes(caller, files, true)) {
  const std::string what = "the home " + name_;
  const Turn turn(homes_);
  records_ = homes_.child(name_, true);
  sys::check(::flock(records_.fd.get(), LOCK_SH | LOCK_NB), "lock " + what);
  check_format(records_, kFormat, what);
  // The hash in the name is short, so another project could have been given a path to match it.
  if (!wanted.project.empty() &&
      keep_first(records_, "project", wanted.project) != wanted.project) {
    throw sys::SetupError("use " + what, "it belongs to another project",
                          "choose another with --home NAME");
  }
  ::futimens(records_.fd.get(), nullptr);
}

void Home::exclusively(const std::function<void(bool)>& work) const {
  const Turn turn(homes_);
  const bool alone = lock_alone(records_);
  sys::check(::flock(records_.fd.get(), LOCK_SH | LOCK_NB), "lock the home " + name_);
  work(alone);
}

std::string home_seed(const policy::Policy& policy, const policy::Environment& caller,
                      const hostfs::HostFiles& files) {
  if (!policy.home) return {};
  const Home home(*policy.home, caller, files);
  unsigned char fresh[kSeedBytes];
  sys::check(::getentropy(fresh, sizeof fresh), "make the seed of the home " + home.name());
  std::string seed = keep_first(home.records(), "seed", hexadecimal(fresh));
  if (seed.size() == 2 * kSeedBytes) return seed;
  throw sys::SetupError("use the home " + home.name(), "its seed is damaged",
                        "remove " + policy::join(home.records().path, "seed"));
}

std::vector<HomeSummary> list_homes(const policy::Environment& caller,
                                    const hostfs::HostFiles& files, bool measure) {
  const Directory homes = open_homes(caller, files, false);
  std::vector<HomeSummary> list;
  for (const auto& [name, type] : entries_of(homes.fd.get())) {
    if (name.starts_with('.') || type != DT_DIR) continue;
    const Directory records = homes.child(name, false);
    struct stat status = {};
    if (::fstat(records.fd.get(), &status) != 0) continue;
    HomeSummary home{.name = name,
                     .path = policy::join(records.path, kHomeFiles),
                     .project = sys::read_file("project", records.fd.get()).value_or(""),
                     .last_used = status.st_mtime};
    {
      const Turn turn(homes);
      home.in_use = !lock_alone(records);
      ::flock(records.fd.get(), LOCK_UN);
    }
    std::set<ino_t> linked;
    if (measure) add_sizes(records.fd.get(), kHomeFiles, 0, linked, home);
    list.push_back(std::move(home));
  }
  std::ranges::sort(list, {}, &HomeSummary::name);
  return list;
}

void remove_home(const std::string& name, const policy::Environment& caller,
                 const hostfs::HostFiles& files) {
  const std::string step = "remove the home " + policy::in_quotes(name);
  const Directory homes = open_homes(caller, files, false);
  const auto missing = [&] {
    return sys::SetupError(step, "there is none of that name", "`cordon homes` lists them");
  };
  if (!homes || name.empty() || name.starts_with('.') || policy::has(name, '/')) throw missing();
  bool found = false;
  {
    const Turn turn(homes);
    const Directory records = homes.child(name, false);
    found = static_cast<bool>(records);
    if (found && !lock_alone(records)) {
      throw sys::SetupError(step, "a sandbox is using it", "end that sandbox first");
    }
    // From here on it is gone for every run, however far the removal gets.
    const std::string bin = std::string(kBeingRemoved) + std::to_string(::arc4random());
    if (found)
      sys::check(::renameat(homes.fd.get(), name.c_str(), homes.fd.get(), bin.c_str()), step);
  }
  empty_the_bin(homes);
  if (!found) throw missing();
}

}  // namespace cordon::state
