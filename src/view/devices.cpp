#include "devices.hpp"

#include <glob.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"

namespace cordon::view {
namespace {

using policy::join;

constexpr const char* kGpuNodes[] = {"/dev/nvidia*", "/dev/dri/renderD*", "/dev/kfd", "/dev/dxg"};

/// NVIDIA's nodes have no entry in /sys/dev, so its cards are found through their driver.
constexpr const char* kGpuFacts[] = {"/sys/module/nvidia*/initstate",
                                     "/sys/module/amdgpu/initstate",
                                     "/sys/bus/pci/drivers/nvidia/*:*", "/sys/devices/system/node",
                                     "/sys/devices/system/memory/block_size_bytes"};

/// Without the first five, a program would use other GPUs inside than outside.
constexpr const char* kGpuVariables[] = {"CUDA_VISIBLE_DEVICES",
                                         "CUDA_DEVICE_ORDER",
                                         "HIP_VISIBLE_DEVICES",
                                         "ROCR_VISIBLE_DEVICES",
                                         "DRI_PRIME",
                                         "CUDA_HOME",
                                         "ROCM_PATH",
                                         "LD_LIBRARY_PATH"};

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): no "~" is used.
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

bool is_node(const sys::Trace& found) {
  return found.error == 0 && (S_ISCHR(found.status.st_mode) || S_ISBLK(found.status.st_mode));
}

/// Shows a path of /sys, and the link by which its bus or class lists it.
void show_in_sys(const std::string& path, Survey& survey) {
  const auto shown = survey.show(path);
  if (!shown) return;
  const sys::Trace subsystem = survey.trace(join(*shown, "subsystem"));
  if (subsystem.error != 0) return;
  const std::string_view name = policy::name_of(*shown);
  for (const std::string& list : {subsystem.path, join(subsystem.path, "devices")}) {
    if (const sys::Trace listed = survey.trace(join(list, name)); listed.path == *shown)
      survey.show_links(listed);
  }
}

void describe_in_sys(const struct stat& node, Survey& survey) {
  const std::string entry =
      std::string(S_ISCHR(node.st_mode) ? "/sys/dev/char/" : "/sys/dev/block/") +
      std::to_string(major(node.st_rdev)) + ':' + std::to_string(minor(node.st_rdev));
  show_in_sys(entry, survey);
  show_in_sys(entry + "/device", survey);
}

/// Root's command has ids of its own and no other group. Anyone else's has the caller's.
void require_access(const sys::Trace& node, const std::string& origin, const Survey& survey) {
  const struct stat& status = node.status;
  const confine::Identity& identity = survey.identity();
  const std::string step = "share " + node.path + " (" + origin + ")";
  const std::string group = std::to_string(status.st_gid);
  if (!identity.switches_ids()) {
    if (::access(node.path.c_str(), R_OK) == 0 || ::access(node.path.c_str(), W_OK) == 0) return;
    throw sys::SetupError(step, "you may not open it yourself",
                          status.st_gid != 0 ? "join its group, " + group + ", and log in again"
                                             : "have it given a group of yours, with a udev rule");
  }
  const mode_t rights = status.st_uid == identity.host.uid   ? S_IRUSR | S_IWUSR
                        : status.st_gid == identity.host.gid ? S_IRGRP | S_IWGRP
                                                             : S_IROTH | S_IWOTH;
  if ((status.st_mode & rights) != 0) return;
  const bool group_helps = status.st_gid != 0 && (status.st_mode & (S_IRGRP | S_IWGRP)) != 0;
  throw sys::SetupError(step, "the command doesn't run as root, and may not open it",
                        group_helps ? "give the command its group, with --user 65534:" + group
                                    : "give it a group with chgrp, and name that in --user");
}

void share(const sys::Trace& found, Survey& survey, View& view) {
  // A device takes writes through a read-only mount, but its mode and owner can't be changed.
  survey.grant(Survey::Want::kRead, found, false);
  // --ro on the same path wins, as it does over --rw.
  view.devices.emplace(found.path, true);
  if (is_node(found)) return describe_in_sys(found.status, survey);
  for (const auto& entry :
       sys::list_directory(found.path).value_or(std::vector<sys::DirectoryEntry>{})) {
    if (const sys::Trace node = survey.trace(join(found.path, entry.name)); is_node(node))
      describe_in_sys(node.status, survey);
  }
}

}  // namespace

void share_device(const sys::Trace& found, const std::string& origin, Survey& survey, View& view) {
  if (!policy::is_within(found.path, "/dev") || policy::is_within(found.path, "/dev/shm") ||
      !(is_node(found) || found.is_directory())) {
    throw sys::SetupError("share " + found.path + " (" + origin + ")",
                          "it is not a device under /dev", "use --ro or --rw for a file");
  }
  if (is_node(found)) require_access(found, origin, survey);
  share(found, survey, view);
}

void share_gpus(const ViewRequest& request, Survey& survey, View& view) {
  for (const char* name : kGpuVariables) {
    if (const auto set = request.caller.find(name); set != request.caller.end())
      view.variables.insert(*set);
  }
  std::vector<sys::Trace> nodes;
  for (const char* pattern : kGpuNodes) {
    for (const std::string& path : matches_of(pattern)) {
      if (sys::Trace found = survey.trace(path); is_node(found) || found.is_directory())
        nodes.push_back(std::move(found));
    }
  }
  if (nodes.empty()) return view.notes.push_back("--gpu has no effect: /dev holds no GPU");

  // A machine may have one GPU that the command can open beside one that it can't.
  for (const sys::Trace& node : nodes) {
    try {
      share_device(node, "--gpu", survey, view);
    } catch (const sys::SetupError& error) {
      view.notes.emplace_back(error.what());
    }
  }
  for (const char* pattern : kGpuFacts) {
    for (const std::string& path : matches_of(pattern)) show_in_sys(path, survey);
  }
  if (view.devices.contains("/dev/nvidiactl") && survey.trace("/dev/nvidia-uvm").error != 0) {
    view.notes.emplace_back(
        "CUDA needs /dev/nvidia-uvm, which can't be made from inside; run `nvidia-modprobe -u "
        "-c0`");
  }
}

}  // namespace cordon::view
