// The least that any relay does, for the benchmark: probe-relay LOCAL_PORT HOST PORT takes one
// connection at a time on loopback, connects to HOST, and splices. It reads and decides nothing.

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>

#include <array>

#include "cordon/sys/error.hpp"
#include "cordon/sys/fd.hpp"

namespace {

using namespace cordon::sys;

constexpr int kPipeSize = 1 << 20;

/// The result lasts as long as the process.
const addrinfo& resolve(const char* host, const char* port) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host, port, &hints, &found) != 0) throw SetupError("resolve", host);
  return *found;
}

Fd new_socket() { return Fd(check(::socket(AF_INET, SOCK_STREAM, 0), "make a socket")); }

/// False once `from` has ended.
bool pass_on(int from, int to, const Pipe& pipe) {
  const long taken = ::splice(from, nullptr, pipe.write.get(), nullptr, kPipeSize, 0);
  for (long left = taken; left > 0;)
    left -= check(::splice(pipe.read.get(), nullptr, to, nullptr, left, 0), "send");
  return taken > 0;
}

void relay(const Fd& client, const Fd& origin, const Pipe& pipe) {
  std::array<pollfd, 2> ends = {{{client.get(), POLLIN}, {origin.get(), POLLIN}}};
  while (::poll(ends.data(), ends.size(), -1) > 0) {
    const std::size_t ready = ends[0].revents != 0 ? 0 : 1;
    if (!pass_on(ends[ready].fd, ends[1 - ready].fd, pipe)) return;
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const addrinfo& here = resolve("127.0.0.1", argv[1]);
  const addrinfo& there = resolve(argv[2], argv[3]);
  const Fd listener = new_socket();
  check(::bind(listener.get(), here.ai_addr, here.ai_addrlen), "bind");
  check(::listen(listener.get(), SOMAXCONN), "listen");
  const Pipe pipe = make_pipe();
  check(::fcntl(pipe.read.get(), F_SETPIPE_SZ, kPipeSize), "enlarge the pipe");
  while (true) {
    const Fd client(check(::accept(listener.get(), nullptr, nullptr), "accept"));
    const Fd origin = new_socket();
    check(::connect(origin.get(), there.ai_addr, there.ai_addrlen), "connect");
    relay(client, origin, pipe);
  }
}
