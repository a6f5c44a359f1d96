#include "cordon/hostfs/host_files.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "file_lock.hpp"

namespace cordon::hostfs {
namespace {

using policy::is_within;
using Use = HostFiles::Use;

/// The innermost of `trees` that holds `path`, or null.
const std::string* holder_of(const std::set<std::string, std::less<>>& trees,
                             std::string_view path) {
  for (; path.size() > 1; path = path.substr(0, path.rfind('/'))) {
    if (const auto tree = trees.find(path); tree != trees.end()) return &*tree;
  }
  return nullptr;
}

[[noreturn]] void refuse_link(const std::string& step, const sys::Trace::Link& link) {
  throw sys::SetupError(step,
                        link.path + " is a link, and a sandboxed command could have planted it",
                        "remove it, or name the real path");
}

/// The caller opened it, so no path needs judging.
sys::Fd open_descriptor(const std::string& path, int number, Use use, const std::string& step) {
  const int access = sys::check(::fcntl(number, F_GETFL), step) & O_ACCMODE;
  if (use == Use::kOutput && access == O_RDONLY) sys::fail(step, EBADF);
  // Opened anew, a file is read from its start. A socket can't be.
  sys::Fd anew =
      use == Use::kOutput ? sys::Fd() : sys::open_at(AT_FDCWD, path, O_RDONLY | O_NOCTTY);
  return anew ? std::move(anew) : sys::duplicate(number);
}

/// Any directory of the caller's may have been some earlier run's, and a write does harm at once.
/// So the name of an output file is never a link to another file, wherever it lies.
void refuse_output_link(sys::Tracer& tracer, const std::string& path, const std::string& step) {
  const sys::Trace directory = tracer.trace(policy::parent_of(path));
  const sys::Trace whole = tracer.trace(path);
  if (whole.links.size() > directory.links.size() && !S_ISCHR(whole.status.st_mode)) {
    refuse_link(step, whole.links[directory.links.size()]);
  }
}

/// In all that HostFiles::check looks at.
bool is_judged_alike(const sys::Trace& one, const sys::Trace& other) {
  const auto path_of = &sys::Trace::Link::path;
  return one.path == other.path && one.status.st_mode == other.status.st_mode &&
         one.status.st_nlink == other.status.st_nlink &&
         std::ranges::equal(one.links, other.links, {}, path_of, path_of);
}

}  // namespace

std::optional<int> descriptor_named(std::string_view path) {
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return policy::whole_number<int>(path.substr(prefix.size()));
  }
  return std::nullopt;
}

HostFiles::File HostFiles::open(const std::string& path, Use use, const std::string& step) {
  if (path.empty()) sys::fail(step, ENOENT);
  const std::string absolute =
      path.starts_with('/') ? path : policy::join(sys::real_path(".").value_or("/"), path);
  sys::Tracer tracer;
  Visit visit{tracer.trace(absolute), use, step};
  sys::Trace& trace = visit.trace;

  if (const std::optional<int> number = descriptor_named(path)) {
    const bool has_name = trace.error == 0 && S_ISREG(trace.status.st_mode);
    if (use == Use::kPolicy && has_name) policy_files_.insert(trace.path);
    return {open_descriptor(path, *number, use, step)};
  }

  if (use == Use::kOutput) refuse_output_link(tracer, absolute, step);
  const bool creates = use == Use::kOutput && trace.error == ENOENT &&
                       tracer.trace(policy::parent_of(absolute)).error == 0;
  if (creates) {
    trace.path = policy::join(trace.path, policy::name_of(absolute));
    trace.status = {};
    trace.status.st_mode = S_IFREG;
  } else if (trace.error != 0) {
    sys::fail(step, trace.error);
  }
  check(visit);

  // What was judged must be what is opened: no link is followed, and a FIFO that has just taken a
  // file's place isn't waited for.
  const int flags = use == Use::kSocket
                        ? O_PATH
                        : (use == Use::kOutput ? O_WRONLY | O_CREAT : O_RDONLY) | O_NOCTTY |
                              (S_ISREG(trace.status.st_mode) ? O_NONBLOCK : 0);
  File file{sys::open_at(AT_FDCWD, trace.path, flags, RESOLVE_NO_SYMLINKS,
                         use == Use::kOutput ? 0666 : 0),
            trace.path, creates};
  if (!file.fd || ::fstat(file.fd.get(), &trace.status) != 0) sys::fail(step);
  check(visit);

  if (use == Use::kPolicy && S_ISREG(trace.status.st_mode)) policy_files_.insert(absolute);
  // A secret's file is read again and again, for as long as a named sandbox runs.
  const auto is_repeat = [&](const Visit& earlier) {
    return earlier.use == use && earlier.step == step && is_judged_alike(earlier.trace, trace);
  };
  if (std::ranges::none_of(visits_, is_repeat)) visits_.push_back(std::move(visit));
  return file;
}

std::string HostFiles::read(const std::string& path, Use use, const std::string& step,
                            std::size_t limit) {
  const File file = open(path, use, step);
  // `cordon learn` may be rewriting it.
  const FileLock lock(file.fd.get(), LOCK_SH, std::chrono::seconds(1));
  std::optional<std::string> text = sys::read_all(file.fd.get(), limit);
  if (text) return std::move(*text);
  if (errno != EFBIG) sys::fail(step);
  throw sys::SetupError(step, "it is larger than " + std::to_string(limit >> 20) + " MiB");
}

void HostFiles::distrust(const std::string& tree) {
  if (!distrusted_.insert(tree).second) return;
  for (const Visit& visit : visits_) check(visit);
}

void HostFiles::withhold(const std::string& path) {
  if (!withheld_.insert(path).second) return;
  for (const Visit& visit : visits_) check(visit);
}

bool HostFiles::is_distrusted(std::string_view path) const {
  return holder_of(distrusted_, path) != nullptr;
}

const sys::Trace::Link* HostFiles::escaping_link(const sys::Trace& trace) const {
  for (const sys::Trace::Link& link : trace.links) {
    const std::string* tree = holder_of(distrusted_, link.path);
    if (tree != nullptr && !is_within(trace.path, *tree)) return &link;
  }
  return nullptr;
}

void HostFiles::check(const Visit& visit) const {
  const auto& [trace, use, step] = visit;
  if (const sys::Trace::Link* link = escaping_link(trace)) refuse_link(step, *link);
  // Within its tree, a link could still lead a write to a protected file, or a read to a hidden
  // one.
  const std::string* hidden = holder_of(withheld_, trace.path);
  for (const sys::Trace::Link& link : trace.links) {
    const bool uncovers = hidden != nullptr && !is_within(link.path, *hidden);
    if (is_distrusted(link.path) && (use == Use::kOutput || uncovers)) refuse_link(step, link);
  }

  if (S_ISFIFO(trace.status.st_mode) && is_distrusted(trace.path)) {
    throw sys::SetupError(step, "it is a FIFO that a sandboxed command could have made, or use",
                          "put it elsewhere, or use /dev/fd/N");
  }
  if (use == Use::kOutput && S_ISREG(trace.status.st_mode) && trace.status.st_nlink > 1) {
    throw sys::SetupError(step, "the file has a second name, through which it could be changed",
                          "remove it first");
  }
}

}  // namespace cordon::hostfs
