#include "cordon/supervisor/output_file.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <optional>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/trace.hpp"

namespace cordon::supervisor {
namespace {

std::optional<int> descriptor_named(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    int fd = 0;
    if (path.starts_with(prefix) &&
        std::from_chars(path.begin() + prefix.size(), path.end(), fd).ptr == path.end()) {
      return fd;
    }
  }
  return std::nullopt;
}

/// `path` without links, where the file itself need not exist yet.
std::string resolve(const std::string& path, const std::string& workspace,
                    const std::string& step) {
  const std::string here = sys::real_path(".").value_or("/");
  const std::string absolute = path.starts_with('/') ? path : policy::join(here, path);
  sys::Tracer tracer;
  const sys::Trace whole = tracer.trace(absolute);
  for (const sys::Trace::Link& link : whole.links) {
    if (workspace != "/" && policy::is_within(link.path, workspace)) {
      throw sys::SetupError(step,
                            link.path + " is a link, and a sandboxed command could have planted it",
                            "remove it, or name the real path");
    }
  }
  if (whole.error == 0) return whole.path;
  const sys::Trace directory = tracer.trace(policy::parent_of(absolute));
  if (directory.error != 0) sys::fail(step, directory.error);
  return policy::join(directory.path, policy::name_of(absolute));
}

}  // namespace

OutputFile::OutputFile(const std::string& path, const std::string& workspace, std::string_view flag,
                       Existing existing)
    : name_(std::string(flag) + ' ' + path) {
  const std::string step = "open " + name_;
  if (const std::optional<int> fd = descriptor_named(path)) {
    const int flags = sys::check(::fcntl(*fd, F_GETFL), step);
    if ((flags & O_ACCMODE) == O_RDONLY) sys::fail(step, EBADF);
    fd_ = sys::duplicate(*fd);
    return;
  }
  const std::string real = resolve(path, workspace, step);
  const bool in_workspace = workspace != "/" && policy::is_within(real, workspace);
  // A FIFO that an earlier run left in the workspace would never be read.
  const int flags = O_WRONLY | O_CREAT | O_NOCTTY | (in_workspace ? O_NONBLOCK : 0);
  fd_ = sys::open_at(AT_FDCWD, real, flags, RESOLVE_NO_SYMLINKS, 0666);
  struct stat status = {};
  if (!fd_ || ::fstat(fd_.get(), &status) != 0) sys::fail(step);
  if (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)) path_ = real;
  if (in_workspace && !S_ISREG(status.st_mode)) {
    throw sys::SetupError(step, "the command could write to a FIFO in its workspace",
                          "put it elsewhere, or use /dev/fd/N");
  }
  if (!S_ISREG(status.st_mode)) return;
  if (status.st_nlink > 1) {
    throw sys::SetupError(step, "the file has a second name, through which it could be changed",
                          "remove it first");
  }
  rewritable_ = true;
  if (existing == Existing::kTruncate) sys::check(::ftruncate(fd_.get(), 0), step);
}

void OutputFile::replace(std::string_view text) const {
  const std::string step = "write " + name_;
  if (rewritable_) sys::check(::lseek(fd_.get(), 0, SEEK_SET), step);
  if (!sys::write_all(fd_.get(), text)) sys::fail(step);
  if (rewritable_) sys::check(::ftruncate(fd_.get(), static_cast<off_t>(text.size())), step);
}

}  // namespace cordon::supervisor
