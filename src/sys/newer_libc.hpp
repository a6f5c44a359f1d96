#pragma once

// What glibc declares from 2.36 on. With an older one, the build puts this in front of every file.

// In this order, or the first trips over the second's macros.
#include <sys/mount.h>

#include <linux/mount.h>

#include <cstddef>
#include <cstdint>

extern "C" {
int fsopen(const char* type, unsigned flags) noexcept;
int fsconfig(int context, unsigned command, const char* key, const void* value, int fd) noexcept;
int fsmount(int context, unsigned flags, unsigned attributes) noexcept;
int open_tree(int directory, const char* path, unsigned flags) noexcept;
int move_mount(int from, const char* from_path, int to, const char* to_path,
               unsigned flags) noexcept;
int mount_setattr(int directory, const char* path, unsigned flags, mount_attr* attributes,
                  std::size_t size) noexcept;
std::uint32_t arc4random() noexcept;
void arc4random_buf(void* buffer, std::size_t size) noexcept;
}
