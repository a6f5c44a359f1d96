#include "cordon/sys/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "cordon/sys/process.hpp"

namespace cordon::sys {
namespace {

constexpr std::size_t kMaxThreads = 8;
constexpr std::size_t kMinItemsPerThread = 4;

std::size_t processors() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto take_turns = [&] {
    try {
      for (std::size_t i = 0; !failed && (i = next++) < count;) work(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const std::size_t wanted = std::min({kMaxThreads, processors(), count / kMinItemsPerThread});
  std::vector<std::thread> threads;
  try {
    while (threads.size() + 1 < wanted) nudge_to_another_cpu(threads.emplace_back(take_turns));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do
  }
  take_turns();
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace cordon::sys
