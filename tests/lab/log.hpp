#pragma once

#include <mutex>
#include <vector>

namespace cordon::lab {

/// A list that servers' threads add to while a test reads it.
template <typename Entry>
class Log {
 public:
  void add(Entry entry) {
    const std::lock_guard lock(mutex_);
    entries_.push_back(std::move(entry));
  }

  std::vector<Entry> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    entries_ = {};
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace cordon::lab
