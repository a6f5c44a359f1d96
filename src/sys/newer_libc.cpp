// cordon brings its own copy of each function that glibc gained after 2.34, so that a binary runs
// on RHEL 9 and Ubuntu 22.04 wherever it was built.

#include <dlfcn.h>
#include <link.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <span>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int fsopen(const char* type, unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_fsopen, type, flags));
}

int fsconfig(int context, unsigned command, const char* key, const void* value, int fd) noexcept {
  return static_cast<int>(::syscall(SYS_fsconfig, context, command, key, value, fd));
}

int fsmount(int context, unsigned flags, unsigned attributes) noexcept {
  return static_cast<int>(::syscall(SYS_fsmount, context, flags, attributes));
}

int open_tree(int directory, const char* path, unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_open_tree, directory, path, flags));
}

int move_mount(int from, const char* from_path, int to, const char* to_path,
               unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_move_mount, from, from_path, to, to_path, flags));
}

int mount_setattr(int directory, const char* path, unsigned flags, mount_attr* attributes,
                  std::size_t size) noexcept {
  return static_cast<int>(::syscall(SYS_mount_setattr, directory, path, flags, attributes, size));
}

void arc4random_buf(void* buffer, std::size_t size) noexcept {
  for (std::span rest(static_cast<char*>(buffer), size); !rest.empty();) {
    const ssize_t got = ::getrandom(rest.data(), rest.size(), 0);
    if (got < 0 && errno != EINTR) std::abort();
    if (got > 0) rest = rest.subspan(static_cast<std::size_t>(got));
  }
}

std::uint32_t arc4random() noexcept {
  std::uint32_t number = 0;
  arc4random_buf(&number, sizeof number);
  return number;
}

#if __GLIBC_PREREQ(2, 35) && !defined(__SANITIZE_ADDRESS__)
/// The compiler's unwinder asks this for the unwind table of the object that holds `address`.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
int _dl_find_object(void* address, dl_find_object* result) noexcept {
  struct Search {
    std::uintptr_t address;
    std::uintptr_t table;
  } search{reinterpret_cast<std::uintptr_t>(address), 0};
  const auto look_in = [](dl_phdr_info* object, std::size_t, void* data) {
    auto& [wanted, table] = *static_cast<Search*>(data);
    int holds_it = 0;
    table = 0;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && wanted - start < segment.p_memsz) holds_it = 1;
      if (segment.p_type == PT_GNU_EH_FRAME) table = start;
    }
    return holds_it;
  };
  if (::dl_iterate_phdr(look_in, &search) == 0) return -1;
  *result = {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  result->dlfo_eh_frame = reinterpret_cast<void*>(search.table);
  return 0;
}
#endif
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
