// The half of RootBuilder that puts cordon's own files into the sandbox.

#include <linux/openat2.h>
#include <sys/stat.h>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "cordon/view/root_builder.hpp"
#include "cordon/view/trust_files.hpp"
#include "inside.hpp"
#include "root_parts.hpp"

namespace cordon::view {
namespace {

using policy::Mount;

void write_new_file(int directory, const std::string& name, std::string_view text,
                    mode_t mode = 0644) {
  const sys::Fd file = sys::open_at(directory, name, O_WRONLY | O_CREAT | O_EXCL, 0, mode);
  if (!file || !sys::write_all(file.get(), text)) sys::fail("write the sandbox's " + name);
}

}  // namespace

/// A file mounted on the host's would fall off when the host replaced that, as it does resolv.conf
/// whenever the network changes. An overlay doesn't. The kernel refuses one where /etc has mounts
/// of its own, as in a container, and there the host's files are mounts that nothing replaces.
void RootBuilder::replace_in_etc(const GeneratedFiles& files) {
  const std::string step = "replace files in /etc";
  const sys::Fd etc = find("/etc");
  const sys::Fd ours = new_scratch_entry(S_IFDIR | 0755);
  for (const auto& [name, text] : files.etc) write_new_file(ours.get(), name, text);
  add_browser_links(ours.get(), files.trust);
  const unsigned attributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                              (view_.programs.empty() ? 0 : MOUNT_ATTR_NOEXEC);
  const auto lay_over = [&](const sys::Fd& upper, const sys::Fd& lower) {
    const sys::Fd overlay = new_mount(
        "overlay", {{"lowerdir", path_of(upper) + ':' + path_of(lower)}, {"userxattr", ""}},
        attributes, step);
    attach(overlay.get(), {lower.get()}, step);
  };
  try {
    require_no_mounts_in("/etc", step);
    lay_over(ours, etc);
  } catch (const sys::SetupError&) {
    for (const char* browsers : {"chromium", "opt"}) {
      const sys::Fd links = sys::open_at(ours.get(), browsers, O_PATH);
      const sys::Fd point = links ? find(std::string("/etc/") + browsers) : sys::Fd();
      try {
        if (point) lay_over(links, point);
      } catch (const sys::SetupError&) {
        continue;  // That browser will refuse the authority, and a line will say so.
      }
    }
    for (const auto& [name, text] : files.etc) {
      const sys::Fd point = find("/etc/" + name);
      if (!point && name != "resolv.conf") continue;
      if (!point)
        throw sys::SetupError(step, "the host has no /etc/resolv.conf", "create an empty one");
      const sys::Fd file = clone_tree({ours.get(), name}, step);
      set_attributes(file.get(), attributes, 0, step);
      attach(file.get(), {point.get()}, step);
    }
  }
}

/// Writes behind the mount, which may be read-only. A script is made executable.
void RootBuilder::add_own_file(const std::string& path, const std::string& text) {
  const Mount& holder = holder_of(view_.plan, path);
  // In a kept home, the file is mounted on a stand-in, so that it lasts for this run only.
  const bool stands_in = is_kept(holder);
  std::string name =
      stands_in ? add_to_scratch(S_IFREG | 0600) : scratch_name(&holder - view_.plan.data());
  const std::string rest = stands_in ? "" : path.substr(holder.path.size());
  for (const std::string_view part : sys::split(rest, '/')) {
    ::mkdirat(scratch_.get(), name.c_str(), 0755);
    name.append("/").append(part);
  }
  const sys::Fd file = sys::open_at(scratch_.get(), name, O_WRONLY | O_CREAT | O_TRUNC,
                                    RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
  // Something else of the sandbox's has that name.
  if (!file && (errno == EISDIR || errno == ENOTDIR)) return;
  if (!file || !sys::write_all(file.get(), text)) sys::fail("write the sandbox's " + path);
  sys::check(::fchmod(file.get(), text.starts_with("#!/") ? 0755 : 0644), "write " + path);
  if (!stands_in) return;
  const sys::Fd point = find(path);
  if (struct stat status = {}; ::fstat(point.get(), &status) != 0 || S_ISDIR(status.st_mode))
    return;
  const sys::Fd tree = clone_tree({file.get()}, "show " + path);
  restrict(tree.get(), holder);
  attach(tree.get(), {point.get()}, "show " + path);
}

void RootBuilder::add_git_files() {
  // git saves by renaming, and needs no more than this. Other programs fail, as on the host's file.
  for (const auto& [path, text] : view_.git.files)
    write_new_file(root_.get(), '.' + path, text, 0444);
  for (const auto& [path, copy] : view_.git.config_copies)
    mount_link(copy, {find(path).get()}, "lead " + path + " to its copy");
}

sys::Fd RootBuilder::add_refusals_file() {
  const std::string step = "make /run/cordon/blocked";
  if (policy::shows_host(view_.plan, "/run")) return {};
  const sys::Fd run = find("/run");
  if (::mkdirat(run.get(), "cordon", 0755) != 0) return {};
  const sys::Fd directory = new_scratch_entry(S_IFDIR | 0755);
  sys::Fd file = sys::open_at(directory.get(), "blocked", O_WRONLY | O_CREAT | O_EXCL, 0, 0444);
  if (!file) sys::fail(step);
  const sys::Fd tree = clone_tree({directory.get()}, step);
  set_attributes(tree.get(), kInert | MOUNT_ATTR_RDONLY, 0, step);
  attach(tree.get(), {run.get(), "cordon"}, step);
  return file;
}

}  // namespace cordon::view
