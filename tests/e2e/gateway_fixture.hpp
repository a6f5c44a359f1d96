#pragma once

#include <string>

#include "lab/lab.hpp"

namespace cordon::lab {

/// A shell command that runs Python `code`, which has these at hand:
///
///     dial(HOST, PORT)     a connected socket
///     attempt(HOST, PORT)  "connected", "refused" or "unknown"
///     rest(SOCKET)         all that is still to come, with "<reset>" for a reset
inline std::string with_sockets(const std::string& code) {
  return R"(python3 -I -S -u - <<'END'
import socket, sys
def dial(host, port): return socket.create_connection((host, port), 50)
def attempt(host, port):
    try: dial(host, port).close()
    except socket.gaierror: return 'unknown'
    except ConnectionRefusedError: return 'refused'
    except ConnectionResetError: pass
    return 'connected'
def rest(s):
    got = b''
    try:
        while more := s.recv(1 << 20): got += more
    except ConnectionResetError: got += b'<reset>'
    return got.decode('latin-1')
)" + code +
         "\nEND\n";
}

}  // namespace cordon::lab
