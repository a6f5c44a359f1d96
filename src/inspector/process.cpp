#include "cordon/inspector/process.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "cordon/sys/channel.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/upstream/certificates.hpp"
#include "settings.hpp"

namespace cordon::inspector {
namespace {

using settings::Kind;

constexpr const char* kStep = "start the inspector";

/// Debian, Red Hat, SUSE and Alpine.
constexpr const char* kSystemBundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

/// That the inspector has gone shows elsewhere, and with its cause.
void send(const sys::Fd& channel, Kind kind, const sys::Fd& attached) {
  constexpr int kPatienceMs = 5000;
  const char byte = static_cast<char>(kind);
  const int fd = attached.get();
  pollfd room{.fd = channel.get(), .events = POLLOUT};
  while (!sys::send_packet(channel.get(), {&byte, 1}, {&fd, 1})) {
    if (errno == EPIPE || errno == ECONNRESET) return;
    if (errno != EAGAIN || ::poll(&room, 1, kPatienceMs) == 0) sys::fail("instruct the inspector");
  }
}

sys::Fd in_memory(const std::string& bytes) {
  sys::Fd file(::memfd_create("inspector", MFD_CLOEXEC));
  if (!file || !sys::write_all(file.get(), bytes) || ::lseek(file.get(), 0, SEEK_SET) != 0)
    sys::fail("instruct the inspector");
  return file;
}

/// Differs whenever the file has been written or replaced.
std::string version_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "missing";
  std::string version;
  for (const long long number : std::initializer_list<long long>{
           static_cast<long long>(status.st_dev), static_cast<long long>(status.st_ino),
           status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}) {
    version += std::to_string(number) + ' ';
  }
  return version;
}

}  // namespace

Process::Process() : helper_(kInspectorName) {
  sys::nudge_to_another_cpu(helper_.process->pid());
  sys::set_nonblocking(helper_.channel.get());
  sys::ChannelPair control = sys::make_channel();
  send(helper_.channel, Kind::kControl, control.far);
  control_ = std::move(control.near);
}

void Process::set_policy(const policy::NetworkPolicy& network) {
  send(helper_.channel, Kind::kPolicy, in_memory(settings::pack(network)));
}

void Process::set_secret(SecretValue secret) {
  send(helper_.channel, Kind::kSecret,
       in_memory(settings::pack({secret.name, secret.placeholder, std::move(secret.value)})));
  // Without a version it is read once more, since it may have changed after `value` was read.
  if (secret.read_again) watched_.push_back({std::move(secret), ""});
}

void Process::set_roots(hostfs::HostFiles& files) {
  if (const sys::Fd named = upstream::copy_named_certificates(files)) {
    sys::check(::lseek(named.get(), 0, SEEK_SET), kStep);
    send(helper_.channel, Kind::kRoots, named);
  }
  for (const char* path : kSystemBundles) {
    if (const sys::Fd bundle = sys::open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK))
      return send(helper_.channel, Kind::kRoots, bundle);
  }
}

const std::string& Process::certificate() {
  if (!certificate_.empty()) return certificate_;
  std::array<char, 4096> buffer{};
  pollfd answer{.fd = helper_.channel.get(), .events = POLLIN};
  long size = -1;
  while (size < 0) {
    ::poll(&answer, 1, -1);
    size = sys::receive_packet(answer.fd, buffer).size;
    // One that exits with packets unread leaves ECONNRESET ahead of its last words.
    if (size < 0 && errno != EAGAIN && errno != ECONNRESET) sys::fail(kStep);
  }
  if (size == 0) throw sys::SetupError(kStep, "it has died");
  std::string text(buffer.data() + 1, size - 1);
  if (static_cast<Kind>(buffer[0]) != Kind::kCertificate) throw sys::SetupError(kStep, text);
  return certificate_ = std::move(text);
}

std::vector<std::string> Process::reread_files() {
  std::vector<std::string> lines;
  for (auto& [secret, version] : watched_) {
    const std::string now = version_of(secret.file);
    if (std::exchange(version, now) == now) continue;
    try {
      send(helper_.channel, Kind::kSecret,
           in_memory(settings::pack({secret.name, secret.placeholder, secret.read_again()})));
    } catch (const std::exception& error) {
      lines.push_back(secret.name + " keeps its last value: " + error.what());
    }
  }
  return lines;
}

}  // namespace cordon::inspector
