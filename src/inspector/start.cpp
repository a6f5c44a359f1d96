// The inspector's process, from its exec to its event loop.

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

#include "cordon/inspector/process.hpp"
#include "cordon/sys/error.hpp"
#include "inspector.hpp"
#include "settings.hpp"

namespace cordon::inspector {
namespace {

void answer(settings::Kind kind, const std::string& text) {
  sys::send_packet(STDIN_FILENO, static_cast<char>(kind) + text);
}

[[noreturn]] void serve() {
  // Buffers are freed and taken again in every turn, which must not cost a system call.
  ::mallopt(M_TRIM_THRESHOLD, 4 << 20);
  openssl();
  load_nghttp2();
  load_zlib();
  const rlimit none{0, 0};
  sys::check(::setrlimit(RLIMIT_CORE, &none), "forbid core dumps");
  const std::uint64_t descriptors = sys::raise_fd_limit();
  // No secret has been read yet, and the key doesn't exist.
  const int channel =
      confine::confine_helper(kInspectorName, confine::ShippedFilter::kInspector).release();

  Tls tls;
  answer(settings::Kind::kCertificate, tls.authority.pem());
  char kind = 0;
  sys::Packet first = sys::receive_packet(channel, {&kind, 1});
  if (first.fds.empty()) ::_exit(EXIT_FAILURE);
  Inspector inspector(sys::Fd(channel), std::move(first.fds[0]), tls, descriptors);
  inspector.run();
  ::_exit(EXIT_SUCCESS);
}

}  // namespace

void serve_as_inspector() {
  try {
    serve();
  } catch (const std::exception& error) {
    answer(settings::Kind::kFailure, error.what());
  }
  ::_exit(EXIT_FAILURE);
}

}  // namespace cordon::inspector
