#include "cordon/supervisor/pump.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "cordon/sys/file.hpp"

namespace cordon::supervisor {
namespace {

void pump(sys::Fd from, sys::Fd to, sys::Fd /*done*/, bool half_close) {
  char buffer[65536];
  while (true) {
    const ssize_t count = ::read(from.get(), buffer, sizeof buffer);
    if (count < 0 && errno == EAGAIN) {
      pollfd readable{.fd = from.get(), .events = POLLIN};
      ::poll(&readable, 1, -1);
    } else if (count <= 0) {
      break;
    } else if (!sys::write_all(to.get(), {buffer, static_cast<std::size_t>(count)})) {
      // The other direction's pump still holds the command's socket open; this gives it EPIPE.
      if (!half_close) ::shutdown(from.get(), SHUT_RD);
      break;
    }
  }
  if (half_close) ::shutdown(to.get(), SHUT_WR);
}

}  // namespace

void start_pump(sys::Fd from, sys::Fd to, sys::Fd done, bool half_close) {
  std::thread(pump, std::move(from), std::move(to), std::move(done), half_close).detach();
}

}  // namespace cordon::supervisor
