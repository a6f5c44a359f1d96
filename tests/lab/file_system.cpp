#include "lab/file_system.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "lab/spawn.hpp"
#include "lab/suite.hpp"
#include "lab/tls.hpp"

namespace cordon::lab {
namespace {

namespace fs = std::filesystem;
using sys::check;

const std::string kLayers = "/srv/.etc";

std::string disk() { return suite().disk + "/world"; }

// The machine's accounts, which servers such as sshd need, with the lab's two callers in front.
std::string with_accounts(const std::string& file, const std::string& ours) {
  std::string text = ours;
  for (const std::string& line : lines_of(sys::read_file(file).value_or(""))) {
    if (!line.starts_with("root:") && !line.starts_with("tester:")) text += line + "\n";
  }
  return text;
}

void write_settings(const std::string& etc, Caller caller) {
  const std::string uid = std::to_string(suite().uid);
  const std::string gid = std::to_string(suite().gid);
  const std::string home = kScratch + "/home";
  const std::string root = "root:*:0:0::" + (caller == Caller::kRoot ? home : "/root");
  const std::string tester = "tester:*:" + uid + ":" + gid + "::" + home;
  put_file(etc + "/passwd",
           with_accounts("/etc/passwd", root + ":/bin/sh\n" + tester + ":/bin/sh\n"));
  put_file(etc + "/group", with_accounts("/etc/group", "root:x:0:\ntester:x:" + gid + ":\n"));
  put_file(etc + "/hostname", "lab\n");
  put_file(etc + "/hosts", "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 lab\n");
  put_file(etc + "/resolv.conf", "nameserver " + kNameServer + "\n");
  put_file(etc + "/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
  put_file(etc + "/ssl/certs/ca-certificates.crt", authority_pem());
}

void mount_etc(Caller caller) {
  const std::string upper = kLayers + "/upper";
  fs::create_directories(kLayers + "/work");
  write_settings(upper, caller);
  const std::string layers = "lowerdir=/etc,upperdir=" + upper + ",workdir=" + kLayers + "/work" +
                             (suite().root ? "" : ",userxattr");
  if (::mount("overlay", "/etc", "overlay", 0, layers.c_str()) != 0) {
    // A user namespace may not overlay a directory with mounts in it, such as a container's /etc.
    run_as_admin({"cp", "-RPn", "/etc/.", upper});
    bind_mount(upper, "/etc");
  }
  fs::remove_all("/etc/cordon");
}

void mount_from_disk(const std::string& name, const std::string& target, mode_t mode) {
  const std::string directory = disk() + "/" + name;
  fs::create_directories(directory);
  fs::permissions(directory, fs::perms{mode});
  bind_mount(directory, target);
}

}  // namespace

FileSystem::FileSystem(Caller caller, World::Tmp tmp)
    : outer_(current_namespace("mnt")), directory_(sys::open_at(AT_FDCWD, ".", O_PATH)) {
  fs::remove_all(disk());
  fs::remove_all(kLayers);
  check(::unshare(CLONE_NEWNS), "create a mount namespace");
  mount_etc(caller);
  mount_tmpfs("/run");
  // Squid keeps files of fixed names here, and leaves them when it is killed.
  if (fs::is_directory("/dev/shm")) {
    mount_tmpfs("/dev/shm");
    check(::chmod("/dev/shm", 01777), "open /dev/shm to every user");
  }
  mount_from_disk("scratch", kScratch, 0755);
  if (tmp == World::Tmp::kPrivate) {
    // Whichever of the two holds the disk directory is covered last.
    const bool in_tmp = disk().starts_with("/tmp/");
    mount_from_disk("first", in_tmp ? "/var/tmp" : "/tmp", 01777);
    mount_from_disk("second", in_tmp ? "/tmp" : "/var/tmp", 01777);
  }
  // As systemd leaves them: a mount that leaks out of a sandbox shows here.
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_SHARED, nullptr), "share the mounts");
}

FileSystem::~FileSystem() {
  // setns refuses a thread that shares its root and directory with another.
  if (::unshare(CLONE_FS) != 0 || ::setns(outer_.get(), CLONE_NEWNS) != 0) std::abort();
  [[maybe_unused]] const int unreachable = ::fchdir(directory_.get());
}

void put_file(const std::string& path, std::string_view text, mode_t mode) {
  fs::create_directories(fs::path(path).parent_path());
  const std::string draft = path + ".new";
  const sys::Fd file = sys::open_at(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_TRUNC, 0, 0600);
  if (!file || !sys::write_all(file.get(), text)) sys::fail("write " + path);
  check(::fchmod(file.get(), mode), "set the mode of " + path);
  fs::rename(draft, path);
}

}  // namespace cordon::lab
