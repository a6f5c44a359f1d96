#include "cordon/view/trust_files.hpp"

#include <glob.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/beast/core/detail/base64.hpp>
#include <climits>
#include <utility>

#include "cordon/policy/path.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "cordon/view/mount_calls.hpp"
#include "java_store.hpp"

namespace cordon::view {
namespace {

using policy::join;

constexpr const char* kStep = "give the command the run's certificate authority";
constexpr std::size_t kMaxFileBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxJavaStores = 24;
constexpr std::size_t kMaxDirectoryEntries = 1024;

/// Only a plain file with a size, which none of init's own files in /proc is, or a directory.
sys::Fd open_source(const std::string& path, int directory = AT_FDCWD) {
  sys::Fd file =
      sys::open_at(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_MAGICLINKS);
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0) return {};
  const bool usable = S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size > 0);
  return usable ? std::move(file) : sys::Fd();
}

/// The content of each file that `source` is or holds.
std::vector<std::string> read_source(const sys::Fd& source) {
  if (auto text = sys::read_all(source.get(), kMaxFileBytes)) return {std::move(*text)};
  if (errno != EISDIR) sys::fail(kStep);
  std::vector<std::string> texts;
  std::size_t room = kMaxFileBytes;
  const auto entries = sys::list_directory(".", kMaxDirectoryEntries, source.get());
  for (const sys::DirectoryEntry& entry : entries.value_or(std::vector<sys::DirectoryEntry>())) {
    const sys::Fd file = open_source(entry.name, source.get());
    if (auto text = file ? sys::read_all(file.get(), room) : std::nullopt) {
      room -= texts.emplace_back(std::move(*text)).size();
    }
  }
  return texts;
}

void write(const sys::Fd& file, std::string_view bytes) {
  if (!sys::write_all(file.get(), bytes)) sys::fail(kStep);
}

void copy_pem(const sys::Fd& source, const sys::Fd& file) {
  if (::sendfile(file.get(), source.get(), nullptr, INT_MAX) >= 0) return write(file, "\n");
  for (const std::string& text : read_source(source)) {
    if (text.find("-----BEGIN") != std::string::npos) write(file, text + '\n');
  }
}

/// The items of a policy's own list of authorities, which ours would override, and a comma.
std::string browser_roots(std::string_view policy) {
  const std::size_t open = policy.find('[', policy.find("\"CACertificates\""));
  const std::size_t close = policy.find(']', open);
  if (close == std::string_view::npos) return "";
  const std::size_t last = policy.rfind('"', close);
  return last > open ? std::string(policy.substr(open + 1, last - open)) + ',' : "";
}

void lay_over(const std::string& copy, const sys::Fd& original) {
  const sys::Fd file = sys::open_at(AT_FDCWD, copy, O_PATH | O_NOFOLLOW);
  const sys::Fd tree = clone_tree({file.get()}, kStep);
  set_attributes(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC, 0, kStep);
  attach(tree.get(), {original.get()}, kStep);
}

sys::Fd create(const std::string& path) {
  sys::Fd file = sys::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0, 0444);
  // The caller's umask must not close it to a process with another uid.
  if (!file || ::fchmod(file.get(), 0444) != 0) sys::fail(kStep);
  return file;
}

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found = {};
  ::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

std::vector<std::string> find_java_stores(const TrustPlan& plan) {
  std::vector<std::string> stores = {"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};
  for (const std::string& pattern : plan.java_homes) {
    for (const std::string& home : matches_of(pattern)) {
      for (const char* place : {"/lib/security/", "/jre/lib/security/"}) {
        if (::access((home + place).c_str(), X_OK) != 0) continue;
        stores.insert(stores.end(), {home + place + "cacerts", home + place + "jssecacerts"});
      }
    }
  }
  return stores;
}

}  // namespace

TrustFiles::TrustFiles(const TrustPlan& plan) {
  sys::check(::mkdir(plan.directory.c_str(), 0755), kStep);
  for (const TrustPlan::Bundle& bundle : plan.bundles) {
    Copy& copy = add(Format::kPem, bundle.path);
    for (const std::string& path : bundle.sources) {
      if (sys::Fd source = open_source(path)) copy.sources.push_back(std::move(source));
    }
  }
  // Only now, since several bundles may be made from a file that one of them covers.
  for (const TrustPlan::Bundle& bundle : plan.bundles) {
    for (const std::string& path : bundle.covers) {
      if (const sys::Fd original = open_source(path)) lay_over(bundle.path, original);
    }
  }
  add_java_stores(plan);
  Copy& browser = add(Format::kBrowser, plan.browser_policy);
  for (const std::string& link : plan.browser_links) {
    if (sys::Fd policies = open_source(policy::parent_of(join("/etc", link)))) {
      browser.sources.push_back(std::move(policies));
    }
  }
  std::size_t number = 0;
  for (const auto& [path, text] : plan.stand_ins) {
    const std::string copy = join(plan.directory, "placeholder-" + std::to_string(++number));
    write(create(copy), text);
    const sys::Fd hidden = sys::open_at(AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
    if (hidden) lay_over(copy, hidden);
  }
}

TrustFiles::Copy& TrustFiles::add(Format format, const std::string& path) {
  return copies_.emplace_back(Copy{.format = format, .file = create(path)});
}

void TrustFiles::add_java_stores(const TrustPlan& plan) {
  std::size_t count = 0;
  for (const std::string& path : find_java_stores(plan)) {
    // A store that is covered already is still empty, and so is passed over.
    sys::Fd original = open_source(path);
    struct stat status = {};
    if (!original || ::fstat(original.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (static_cast<std::size_t>(status.st_size) > kMaxFileBytes) continue;
    if (++count > kMaxJavaStores) return;
    const std::string place = join(plan.directory, "cacerts-" + std::to_string(count));
    Copy& copy = add(Format::kJava, place);
    lay_over(place, original);
    copy.name = path;
    copy.sources.push_back(std::move(original));
  }
}

std::vector<std::string> TrustFiles::copy_roots() {
  std::vector<std::string> notes;
  for (Copy& copy : copies_) {
    for (const sys::Fd& source : std::exchange(copy.sources, {})) {
      if (copy.format == Format::kPem) {
        copy_pem(source, copy.file);
      } else if (copy.format == Format::kBrowser) {
        for (const std::string& policy : read_source(source)) copy.roots += browser_roots(policy);
      } else if (const std::string store = std::move(read_source(source).front());
                 auto entries = java_store_entries(store)) {
        copy.roots = std::move(*entries);
      } else {
        write(std::exchange(copy.file, {}), store);
        notes.push_back("Java won't trust decrypted hosts through " + copy.name +
                        ": it holds a private key, or is neither JKS nor PKCS #12");
      }
    }
  }
  return notes;
}

void TrustFiles::add_authority(std::string_view pem) {
  std::string base64;
  for (const std::string_view line : sys::split(pem, '\n')) {
    if (!line.starts_with('-')) base64 += line;
  }
  std::string der(base64.size(), '\0');
  der.resize(boost::beast::detail::base64::decode(der.data(), base64.data(), base64.size()).first);
  for (const Copy& copy : std::exchange(copies_, {})) {
    if (!copy.file) continue;
    if (copy.format == Format::kPem) {
      write(copy.file, pem);
    } else if (copy.format == Format::kBrowser) {
      write(copy.file, "{\"CACertificates\": [" + copy.roots + '"' + base64 + "\"]}\n");
    } else {
      write(copy.file, java_store_with(copy.roots, der));
    }
  }
}

void add_browser_links(int directory, const TrustPlan& plan) {
  for (const std::string& path : plan.browser_links) {
    for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      ::mkdirat(directory, path.substr(0, end).c_str(), 0755);
    }
    sys::check(::symlinkat(plan.browser_policy.c_str(), directory, path.c_str()), kStep);
  }
}

}  // namespace cordon::view
