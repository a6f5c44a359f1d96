#include "cordon/upstream/certificates.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::upstream {
namespace {

using Use = hostfs::HostFiles::Use;

constexpr std::size_t kMaxFile = std::size_t{16} << 20;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// OpenSSL looks only at names such as "5ed36f99.0".
bool is_hash_name(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == 8 && name[8] == '.' &&
         policy::whole_number<unsigned>(name.substr(9));
}

std::string read_directory(hostfs::HostFiles& files, const std::string& directory) {
  if (::access(directory.c_str(), R_OK) != 0) return "";
  const std::string step = "use " + directory + ", which SSL_CERT_DIR names";
  const hostfs::HostFiles::File opened = files.open(directory, Use::kInput, step);
  if (files.is_distrusted(opened.path)) {
    throw sys::SetupError(step, "a sandboxed command could have added a certificate there",
                          "move it, or name one file with SSL_CERT_FILE");
  }
  std::string text;
  for (const auto& entry :
       sys::list_directory(opened.path).value_or(std::vector<sys::DirectoryEntry>())) {
    const std::string path = policy::join(opened.path, entry.name);
    if (!is_hash_name(entry.name) || ::access(path.c_str(), R_OK) != 0) continue;
    text += files.read(path, Use::kPolicy, step, kMaxFile) + "\n";
  }
  return text;
}

}  // namespace

sys::Fd copy_named_certificates(hostfs::HostFiles& files) {
  std::string text;
  if (const std::string file = variable("SSL_CERT_FILE"); !file.empty()) {
    text =
        files.read(file, Use::kPolicy, "read " + file + ", which SSL_CERT_FILE names", kMaxFile) +
        "\n";
  }
  std::istringstream directories(variable("SSL_CERT_DIR"));
  for (std::string directory; std::getline(directories, directory, ':');) {
    text += read_directory(files, directory);
  }
  if (text.empty()) return {};
  sys::Fd copy(::memfd_create("certificates", MFD_CLOEXEC));
  if (!copy || !sys::write_all(copy.get(), text)) sys::fail("keep a copy of the certificates");
  return copy;
}

}  // namespace cordon::upstream
