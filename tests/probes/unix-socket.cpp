// probe-unix-socket serve|connect ADDRESS, where "@name" is an abstract socket.
// A server prints "listening", and "visited" for each client. A client prints "connected".

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view name = argv[2];
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const int socket = ::socket(AF_UNIX, SOCK_STREAM, 0);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);

  if (std::string_view(argv[1]) == "connect") {
    char byte = 0;
    if (::connect(socket, generic, sizeof address) != 0 || ::read(socket, &byte, 1) != 0) {
      std::perror("connect");
      return 1;
    }
    std::puts("connected");
    return 0;
  }
  ::umask(0);
  if (::bind(socket, generic, sizeof address) != 0 || ::listen(socket, 8) != 0) return 1;
  std::puts("listening");
  for (int client = 0; (client = ::accept(socket, nullptr, nullptr)) >= 0; ::close(client)) {
    std::puts("visited");
  }
}
