#include "manifest.hpp"

#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "cordon/policy/path.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::draft {
namespace {

using Numbers = std::array<std::uint64_t, 10>;
constexpr std::string_view kEnd = "end\n";

void append(std::string& bytes, const std::string& path, const Entry& entry) {
  const auto& [kind, mode, has_other_names, host, copy, digest] = entry;
  Numbers numbers = {
      static_cast<std::uint64_t>(kind) | mode << 8 | (has_other_names ? 1U << 24 : 0),
      host.inode,
      host.size,
      host.modified,
      host.changed,
      copy.inode,
      copy.size,
      copy.modified,
      copy.changed,
      digest};
  for (std::uint64_t& number : numbers) number = htole64(number);
  bytes.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  bytes.append(path).push_back('\0');
}

Entry entry_at(const char* bytes) {
  Numbers n;
  std::memcpy(n.data(), bytes, sizeof n);
  for (std::uint64_t& number : n) number = le64toh(number);
  return {.kind = static_cast<Kind>(n[0] & 0xff),
          .mode = static_cast<mode_t>(n[0] >> 8 & ACCESSPERMS),
          .has_other_names = (n[0] >> 24 & 1) != 0,
          .host = {n[1], n[2], n[3], n[4]},
          .copy = {n[5], n[6], n[7], n[8]},
          .digest = n[9]};
}

/// A manifest has megabytes, and fresh memory for them costs more than parsing does. The file is
/// only ever replaced, so it can't shrink meanwhile.
class Mapping {
 public:
  Mapping(int fd, const std::string& step) {
    struct stat status = {};
    if (::fstat(fd, &status) != 0) sys::fail(step);
    size_ = status.st_size;
    if (size_ > 0) start_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (start_ == MAP_FAILED) sys::fail(step);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (size_ > 0) ::munmap(start_, size_);
  }

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace

std::optional<Manifest> Manifest::load(const state::Directory& directory, const std::string& name) {
  const std::string step = "read " + policy::join(directory.path, name);
  const sys::Fd file = sys::open_at(directory.fd.get(), name, O_RDONLY | O_NOFOLLOW);
  if (!file && errno == ENOENT) return std::nullopt;
  if (!file) sys::fail(step);
  const Mapping mapping(file.get(), step);

  Manifest manifest;
  auto current = manifest.directories_.end();
  for (std::string_view rest = mapping.bytes(); rest != kEnd;) {
    const std::size_t end = rest.find('\0', sizeof(Numbers));
    const Entry entry = end == std::string_view::npos ? Entry{} : entry_at(rest.data());
    if (end == std::string_view::npos || entry.kind > Kind::kSpecial) {
      throw sys::SetupError(step, "it is damaged",
                            "save what you need from " + directory.path +
                                ", then delete the draft with `cordon drafts rm`");
    }
    const std::string_view path = rest.substr(sizeof(Numbers), end - sizeof(Numbers));
    const std::string_view leaf = policy::name_of(path);
    const std::string_view parent = path.substr(0, leaf == path ? 0 : path.rfind('/'));
    if (current == manifest.directories_.end() || current->first != parent)
      current = manifest.directories_.try_emplace(std::string(parent)).first;
    current->second.emplace_hint(current->second.end(), leaf, entry);
    rest.remove_prefix(end + 1);
  }
  manifest.is_saved_ = true;
  return manifest;
}

void Manifest::save(const state::Directory& directory, const std::string& name) {
  if (is_saved_) return;
  std::string bytes;
  for_each("", [&](const std::string& path, const Entry& entry) { append(bytes, path, entry); });
  replace_file(directory, name, bytes.append(kEnd));
  is_saved_ = true;
}

const Manifest::Listing& Manifest::listing(std::string_view directory) const {
  const auto found = directories_.find(directory);
  return found == directories_.end() ? none_ : found->second;
}

Entry Manifest::at(std::string_view path) const {
  const Listing& siblings = listing(directory_of(path));
  const auto found = siblings.find(policy::name_of(path));
  return found == siblings.end() ? Entry{} : found->second;
}

bool Manifest::contains(std::string_view path) const {
  return listing(directory_of(path)).contains(policy::name_of(path));
}

void Manifest::set(std::string_view path, const Entry& entry) {
  directories_[directory_of(path)][std::string(policy::name_of(path))] = entry;
  is_saved_ = false;
}

void Manifest::erase(std::string_view path) {
  const auto siblings = directories_.find(directory_of(path));
  if (siblings == directories_.end()) return;
  if (siblings->second.erase(std::string(policy::name_of(path))) > 0) is_saved_ = false;
}

void Manifest::for_each(const std::string& directory,
                        const std::function<void(const std::string&, const Entry&)>& visit) const {
  const auto visit_all = [&](const std::string& parent, const Listing& entries) {
    for (const auto& [name, entry] : entries) visit(beneath(parent, name), entry);
  };
  if (!directory.empty()) visit_all(directory, listing(directory));
  const std::string prefix = beneath(directory, "");
  for (auto inner = directories_.lower_bound(prefix);
       inner != directories_.end() && inner->first.starts_with(prefix); ++inner) {
    visit_all(inner->first, inner->second);
  }
}

void replace_file(const state::Directory& directory, const std::string& name,
                  std::string_view bytes) {
  const int base = directory.fd.get();
  const std::string fresh = name + ".new";
  const sys::Fd file =
      sys::open_at(base, fresh, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0, S_IRUSR | S_IWUSR);
  if (file && sys::write_all(file.get(), bytes) && ::fdatasync(file.get()) == 0 &&
      ::renameat(base, fresh.c_str(), base, name.c_str()) == 0) {
    return;
  }
  const int error = errno;
  ::unlinkat(base, fresh.c_str(), 0);
  sys::fail("write " + policy::join(directory.path, name), error);
}

}  // namespace cordon::draft
