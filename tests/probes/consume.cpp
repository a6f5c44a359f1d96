// probe-consume WHAT AMOUNT [SECONDS]: uses memory, processes or CPU time, says so, and keeps them
// for SECONDS. Every amount is bounded, so a limit that fails doesn't harm the machine.
//
//     private MIB, shared MIB, memfd MIB   fills that kind of memory
//     copies MIB                           fills it once, for eight processes
//     vfork MIB                            fills it, and lends it to a child
//     scratch MIB                          fills a file in /dev/shm, and maps it
//     reserve GIB                          takes address space only
//     forks N                              starts up to N processes, and fails at a refusal
//     spin MILLISECONDS                    prints the percentage of a CPU that it got

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <thread>

#include "cordon/sys/error.hpp"

namespace {

using cordon::sys::check;

constexpr std::size_t kMebibyte = 1 << 20;

void fill(std::size_t size, int flags, int fd = -1) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (memory == MAP_FAILED) cordon::sys::fail("map memory");
  for (std::size_t at = 0; at < size; at += 4096) static_cast<volatile char*>(memory)[at] = 1;
}

int allocate(int fd, std::size_t size) {
  return check(::fallocate(check(fd, "open a file"), 0, 0, static_cast<off_t>(size)), "fill it") +
         fd;
}

long start_sleepers(long most) {
  for (long started = 0; started < most; ++started) {
    const pid_t child = ::fork();
    if (child < 0) return started;
    if (child == 0) ::_exit(::pause());
  }
  return most;
}

int keep(void* seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(*static_cast<double*>(seconds)));
  return 0;
}

void spin(long milliseconds) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t until = std::clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
  while (std::clock() < until) continue;
  const auto took = (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1);
  std::printf("%ld\n", 100 * milliseconds / (took + 1));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string_view what = argv[1];
  const long amount = std::strtol(argv[2], nullptr, 10);
  const std::size_t size = amount * kMebibyte;
  double seconds = argc > 3 ? std::strtod(argv[3], nullptr) : 0;

  if (what == "spin") {
    spin(amount);
    return 0;
  }
  if (what == "forks") {
    const long started = start_sleepers(amount);
    std::printf("started %ld\n", started);
    std::fflush(stdout);
    keep(&seconds);
    return started == amount ? 0 : 1;
  }
  if (what == "shared") {
    fill(size, MAP_SHARED | MAP_ANONYMOUS);
  } else if (what == "memfd") {
    allocate(::memfd_create("consume", 0), size);
  } else if (what == "scratch") {
    fill(size, MAP_SHARED, allocate(::open("/dev/shm", O_TMPFILE | O_RDWR, 0600), size));
  } else if (what == "reserve") {
    if (::mmap(nullptr, size << 10, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
      return 1;
    }
  } else {
    fill(size, MAP_PRIVATE | MAP_ANONYMOUS);
  }
  if (what == "copies") start_sleepers(7);
  if (what == "vfork") {
    alignas(16) static char stack[1 << 16];
    check(::clone(keep, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &seconds), "vfork");
  } else {
    keep(&seconds);
  }
  std::puts("kept");
  return 0;
}
