#include "cordon/state/cache.hpp"

#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace cordon::state {
namespace {

/// The machine has only some thousand segments, and their memory is held until they are removed.
constexpr std::size_t kMaxEntries = 32;
constexpr std::size_t kMaxBytes = std::size_t{4} << 20;
/// These two tell cordon's segments from other programs'.
constexpr key_t kKeyPrefix = 'c' << 24;
constexpr int kMode = S_IRWXU;
constexpr key_t kKeyRest = 0xffffff;
constexpr std::string_view kTag = "cordon " CORDON_VERSION "\n";

key_t key_of(const std::string& name) {
  const std::size_t hash = std::hash<std::string>()(std::to_string(::geteuid()) + ' ' + name);
  return kKeyPrefix | static_cast<key_t>(hash & kKeyRest);
}

bool is_ours(const shmid_ds& status) {
  const ipc_perm& it = status.shm_perm;
  return it.cuid == ::geteuid() && it.uid == it.cuid && it.mode == kMode &&
         (it.__key & ~kKeyRest) == kKeyPrefix;
}

/// Empty unless the segment is ours.
class Attached {
 public:
  explicit Attached(int id) {
    shmid_ds status{};
    if (::shmctl(id, IPC_STAT, &status) != 0 || !is_ours(status)) return;
    void* start = ::shmat(id, nullptr, 0);
    if (reinterpret_cast<std::intptr_t>(start) == -1) return;
    start_.reset(static_cast<char*>(start));
    size_ = status.shm_segsz;
  }

  char* start() const { return start_.get(); }
  std::string_view bytes() const { return {start(), size_}; }

 private:
  std::unique_ptr<char, int (*)(const void*)> start_{nullptr, ::shmdt};
  std::size_t size_ = 0;
};

/// Removes the entry with that key, and all of them if they are too many.
void make_room_for(key_t key) {
  shm_info all{};
  const int last = ::shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&all));
  std::vector<std::pair<int, key_t>> ours;
  for (int index = 0; index <= last; ++index) {
    shmid_ds status{};
    if (const int id = ::shmctl(index, SHM_STAT, &status); id >= 0 && is_ours(status))
      ours.emplace_back(id, status.shm_perm.__key);
  }
  for (const auto& [id, its_key] : ours) {
    if (its_key == key || ours.size() >= kMaxEntries) ::shmctl(id, IPC_RMID, nullptr);
  }
}

}  // namespace

std::string read_cache(const std::string& name) {
  const Attached segment(::shmget(key_of(name), 0, 0));
  if (!segment.bytes().starts_with(kTag)) return {};
  std::atomic_thread_fence(std::memory_order_acquire);
  return std::string(segment.bytes().substr(kTag.size()));
}

void write_cache(const std::string& name, std::string_view bytes) {
  const std::size_t size = kTag.size() + bytes.size();
  if (size > kMaxBytes) return;
  make_room_for(key_of(name));
  const Attached segment(::shmget(key_of(name), size, IPC_CREAT | IPC_EXCL | kMode));
  if (segment.bytes().size() != size) return;
  // The tag goes last, so that another launch reads all or nothing.
  bytes.copy(segment.start() + kTag.size(), bytes.size());
  std::atomic_thread_fence(std::memory_order_release);
  kTag.copy(segment.start(), kTag.size());
}

}  // namespace cordon::state
