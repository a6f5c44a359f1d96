// --device and --gpu, with stand-ins: /dev/zero under a GPU's names, and a small /sys.

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <filesystem>

#include "lab/file_system.hpp"
#include "lab/lab.hpp"
#include "lab/suite.hpp"

namespace cordon::lab {
namespace {

namespace fs = std::filesystem;

const std::string kCard = "/sys/devices/pci0000:00/0000:01:00.0";
const std::string kOtherCard = "/sys/devices/pci0000:00/0000:02:00.0";
const std::string kDisk = "/sys/devices/pci0000:00/0000:03:00.0";

class Devices : public EachCaller {
 protected:
  Devices() {
    fs::create_directory("/run/dev");
    EXPECT_EQ(::mount("/dev", "/run/dev", nullptr, MS_BIND | MS_REC, nullptr), 0);
    EXPECT_EQ(::mount(nullptr, "/run/dev", nullptr, MS_PRIVATE | MS_REC, nullptr), 0);
    mount_tmpfs("/dev");
    for (const char* name : {"null", "zero", "full", "random", "urandom", "tty"})
      add_node(name, name);
    add_node("other", "urandom");

    mount_tmpfs("/sys");
    for (const std::string& card : {kCard, kOtherCard, kDisk}) {
      put_file(card + "/vendor", "0x10de\n");
      link(card + "/subsystem", "/sys/bus/pci");
      link("/sys/bus/pci/devices/" + fs::path(card).filename().string(), card);
    }
    link(kCard + "/drm/renderD128/device", kCard);
    link(kCard + "/drm/renderD128/subsystem", "/sys/class/drm");
    link("/sys/class/drm/renderD128", kCard + "/drm/renderD128");
    link("/sys/dev/char/1:5", kCard + "/drm/renderD128");  // The numbers of /dev/zero.
    link("/sys/bus/pci/drivers/nvidia/0000:02:00.0", kOtherCard);
    put_file("/sys/module/nvidia/initstate", "live\n");
  }

  static void add_node(const std::string& name, const std::string& real = "zero") {
    put_file("/dev/" + name, "");
    bind_mount("/run/dev/" + real, "/dev/" + name);
  }

  static void link(const fs::path& path, const fs::path& target) {
    fs::create_directories(path.parent_path());
    fs::create_symlink(target.lexically_relative(path.parent_path()), path);
  }

  /// Those of `nodes` that the command can read and write.
  std::string usable(const Args& flags, const std::string& nodes) {
    const Result result = sandboxed(
        flags, "cd /dev; for n in " + nodes +
                   "; do (head -c1 $n >/dev/null && echo >$n) 2>/dev/null && echo $n; done; true");
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }
};

TEST_P(Devices, OnlyTheNamedNodeIsThere) {
  add_node("video0");
  add_node("snd/timer");
  const std::string nodes = "video0 other snd/timer";
  EXPECT_EQ(usable({}, nodes), "");
  EXPECT_EQ(usable({"--device", "/dev/video0"}, nodes), "video0\n");
  EXPECT_EQ(usable({"--device", "/dev/snd"}, nodes), "snd/timer\n");
  EXPECT_EQ(usable({"--device", "/dev/zero", "--ro", "/dev/zero"}, "zero null"), "null\n");
}

TEST_P(Devices, SysDescribesTheNodeAndNoOtherDevice) {
  add_node("dri/renderD128");
  const std::string script =
      "cat /sys/dev/char/1:5/device/vendor; basename $(readlink "
      "/sys/dev/char/1:5/device/subsystem);"
      "ls /sys/class/drm/renderD128/device/drm /sys/bus/pci/devices | grep -v '^/\\|^$'";
  EXPECT_EQ(sandboxed({}, script).out, "");
  EXPECT_EQ(sandboxed({"--device", "/dev/dri/renderD128"}, script).out,
            "0x10de\npci\n0000:01:00.0\nrenderD128\n");
}

TEST_P(Devices, GpuSharesEveryKindOfGpuButNoDisplay) {
  const std::string nodes = "nvidia0 nvidiactl nvidia-uvm dri/renderD128 kfd dxg dri/card0";
  for (const char* name :
       {"nvidia0", "nvidiactl", "nvidia-uvm", "dri/renderD128", "kfd", "dxg", "dri/card0"}) {
    add_node(name);
  }
  EXPECT_EQ(usable({"--gpu"}, nodes + " other"),
            "nvidia0\nnvidiactl\nnvidia-uvm\ndri/renderD128\nkfd\ndxg\n");
  EXPECT_EQ(usable({"--gpu", "--hide", "/dev/nvidia0"}, "nvidia0 kfd"), "kfd\n");

  // CUDA names its threads through /proc.
  const Result result =
      sh("CUDA_VISIBLE_DEVICES=1 cordon run --gpu -- sh -c 'echo $CUDA_VISIBLE_DEVICES;"
         "cat /sys/module/nvidia/initstate; ls /sys/bus/pci/devices; printf cuda >/proc/$$/comm'");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, "1\nlive\n0000:01:00.0\n0000:02:00.0\n");
}

TEST_P(Devices, WhatCannotWorkIsNamed) {
  Result result = sandboxed({"--gpu"}, "echo $CUDA_HOME", {.env = {{"CUDA_HOME", "/opt/cuda"}}});
  EXPECT_EQ(result.out, "/opt/cuda\n");
  EXPECT_CONTAINS(result.err, "/dev holds no GPU");

  add_node("nvidiactl");
  EXPECT_CONTAINS(sandboxed({"--gpu"}, "true").err, "nvidia-modprobe");

  for (const auto& [path, cause] : {std::pair{"/etc/passwd", "not a device"},
                                    {"/dev/absent", "No such file"},
                                    {"/dev", "the sandbox has its own"}}) {
    result = sandboxed({"--device", path}, "echo ran");
    EXPECT_EQ(result.status, 125);
    EXPECT_CONTAINS(result.err, cause);
  }
}

TEST_P(Devices, ACeilingBoundsThem) {
  add_node("video0");
  add_node("kfd");
  write_etc("cordon/ceiling.json", R"({"version": 1, "filesystem": {"devices": ["/dev/video0"]}})");
  EXPECT_EQ(usable({"--device", "/dev/video0"}, "video0"), "video0\n");
  for (const Args& flags : {Args{"--device", "/dev/other"}, Args{"--gpu"}})
    EXPECT_CONTAINS(sandboxed(flags, "true").err, "is more than the ceiling");

  write_etc("cordon/ceiling.json", R"({"version": 1, "filesystem": {"gpu": true}})");
  EXPECT_EQ(usable({"--gpu"}, "kfd video0"), "kfd\n");
}

LAB_FOR_EACH_CALLER(Devices);

TEST_F(RootLab, ADeviceOfAGroupNeedsThatGroup) {
  ASSERT_EQ(::mount("none", "/dev", "tmpfs", 0, "mode=755"), 0);
  for (const auto& [name, number] : {std::pair{"null", 3},
                                     {"zero", 5},
                                     {"full", 7},
                                     {"random", 8},
                                     {"urandom", 9},
                                     {"tty", 3},
                                     {"kfd", 5}}) {
    const std::string path = std::string("/dev/") + name;
    ASSERT_EQ(::mknod(path.c_str(), S_IFCHR, makedev(1, number)), 0);
    fs::permissions(path, fs::perms{0666});
  }
  must("chgrp 109 /dev/kfd; chmod 660 /dev/kfd");

  EXPECT_CONTAINS(sandboxed({"--device", "/dev/kfd"}, "true").err, "--user 65534:109");
  EXPECT_CONTAINS(sandboxed({"--gpu"}, "true").err, "--user 65534:109");
  EXPECT_EQ(sandboxed({"--gpu", "--user", "65534:109"}, "echo >/dev/kfd && echo wrote").out,
            "wrote\n");
}

}  // namespace
}  // namespace cordon::lab
