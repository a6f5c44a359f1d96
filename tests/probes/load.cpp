// Load for the stress tests and the benchmark. Each mode prints "GOOD of COUNT in SECONDS", then
// stays until its standard input ends, with its connections open if the mode is "hold".
//
//   echo HOST PORT COUNT     opens every connection, then checks 16 KiB through each
//   hold HOST PORT COUNT     opens connections; good are those that echo a byte
//   stuff HOST PORT COUNT    sends until every connection is full, never reading; then holds
//   drip HOST PORT COUNT     sends an endless HTTP head on each, a byte a second
//   names DOMAIN 0 COUNT     asks for distinct names, 64 at a time; good are those with an address
//   flood DOMAIN 0 0         asks for distinct names without end, never waiting for an answer

#include <arpa/nameser.h>
#include <netdb.h>
#include <poll.h>
#include <resolv.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"

namespace {

using namespace cordon::sys;
using Sockets = std::vector<Fd>;

Sockets connect_all(const char* host, const char* port, long count) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host, port, &hints, &found) != 0) throw SetupError("resolve", host);
  Sockets sockets;
  for (long i = 0; i < count; ++i) {
    Fd socket(check(::socket(AF_INET, SOCK_STREAM, 0), "make a socket"));
    if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0) {
      sockets.push_back(std::move(socket));
    }
  }
  ::freeaddrinfo(found);
  return sockets;
}

// Connection i carries its own window on one random text, so a mix-up of streams shows too.
long count_echoes(const Sockets& sockets, std::size_t size) {
  std::string text(sockets.size() + size, '\0');
  std::minstd_rand random;
  for (char& c : text) c = static_cast<char>(random());
  const auto window = [&](std::size_t i) { return std::string_view(text).substr(i, size); };
  for (std::size_t i = 0; i < sockets.size(); ++i) write_all(sockets[i].get(), window(i));
  long good = 0;
  std::string echo(size, '\0');
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    const ssize_t count = ::recv(sockets[i].get(), echo.data(), size, MSG_WAITALL);
    if (count == static_cast<ssize_t>(size) && echo == window(i)) ++good;
  }
  return good;
}

long stuff(const Sockets& sockets) {
  const std::string block(1 << 16, 'x');
  std::vector<pollfd> writable;
  for (const Fd& socket : sockets) writable.push_back({socket.get(), POLLOUT});
  while (::poll(writable.data(), writable.size(), 200) > 0) {
    for (pollfd& entry : writable) {
      if (entry.revents == POLLOUT) ::send(entry.fd, block.data(), block.size(), MSG_DONTWAIT);
      if ((entry.revents & ~POLLOUT) != 0) entry.fd = -1;
    }
  }
  return std::ssize(sockets);
}

[[noreturn]] void drip(const Sockets& sockets) {
  for (const Fd& socket : sockets) write_all(socket.get(), "GET / HTTP/1.1\r\nSlow: ");
  for (;; ::sleep(1)) {
    for (const Fd& socket : sockets) write_all(socket.get(), "x");
  }
}

Fd connect_to_resolver() {
  ::res_init();
  Fd socket(::socket(AF_INET, SOCK_DGRAM, 0));
  check(::connect(socket.get(), reinterpret_cast<sockaddr*>(_res.nsaddr_list), sizeof(sockaddr_in)),
        "reach the resolver");
  const timeval patience{.tv_sec = 10};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  return socket;
}

void ask(const Fd& resolver, long number, const std::string& domain) {
  unsigned char query[NS_PACKETSZ];
  const std::string name = "n" + std::to_string(number) + "." + domain;
  const int size = ::res_mkquery(ns_o_query, name.c_str(), ns_c_in, ns_t_a, nullptr, 0, nullptr,
                                 query, sizeof query);
  ::send(resolver.get(), query, size, 0);
}

long count_addresses(const std::string& domain, long count) {
  const Fd resolver = connect_to_resolver();
  long good = 0;
  for (long asked = 0, answered = 0; answered < count; ++answered) {
    while (asked < count && asked < answered + 64) ask(resolver, asked++, domain);
    HEADER header{};
    check(::recv(resolver.get(), &header, sizeof header, 0), "get an answer");
    if (header.ancount != 0) ++good;
  }
  return good;
}

[[noreturn]] void flood(const std::string& domain) {
  const Fd resolver = connect_to_resolver();
  for (long number = 0;; ++number) ask(resolver, number, domain);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  const std::string mode = argv[1];
  const long count = std::stol(argv[4]);
  raise_fd_limit();
  std::signal(SIGPIPE, SIG_IGN);
  const auto start = std::chrono::steady_clock::now();

  if (mode == "flood") flood(argv[2]);
  Sockets sockets = mode == "names" ? Sockets{} : connect_all(argv[2], argv[3], count);
  if (mode == "drip") drip(sockets);
  const long good = mode == "names"   ? count_addresses(argv[2], count)
                    : mode == "stuff" ? stuff(sockets)
                                      : count_echoes(sockets, mode == "echo" ? 16384 : 1);
  if (mode == "echo") sockets.clear();

  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%ld of %ld in %f\n", good, count, time.count());
  std::fflush(stdout);
  read_all(STDIN_FILENO);
  return good == count ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "load: %s\n", error.what());
  return 2;
}
