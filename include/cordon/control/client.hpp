#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cordon/control/message.hpp"
#include "cordon/control/names.hpp"

namespace cordon::control {

/// One request to a sandbox, with calls that block. One thread may send while another receives.
class Client {
 public:
  /// Throws SetupError if no sandbox has that name, and lists those that there are.
  static Client connect(const std::string& name);
  explicit Client(Link link) : link_(std::move(link)) {}

  const Link& link() const { return link_; }

  /// The first message, which gains "version". `fds` go with it.
  void request(Json message, std::span<const int> fds = {});
  /// A later one. False if the sandbox has closed the connection.
  bool send(const Json& message) const;

  /// Nothing once the sandbox has closed the connection.
  std::optional<Frame> receive_frame();
  /// The next message, likewise. Throws Refusal if that is an error.
  std::optional<Json> receive();
  /// The same for an answer that must come, within `patience` unless that is 0. Throws SetupError
  /// too.
  Json answer(std::chrono::milliseconds patience = {});
  /// Whether receive_frame() has a frame without reading. Ask before polling the socket.
  bool has_frame();
  /// False if the time passes with nothing to receive.
  bool wait(std::chrono::milliseconds patience);

  /// The descriptor that came with a message, if one did.
  sys::Fd take_descriptor() { return std::move(descriptor_); }

 private:
  bool read_more();

  Link link_;
  FrameReader reader_;
  std::optional<Frame> ready_;
  sys::Fd descriptor_;
};

/// A message from a sandbox. Throws Refusal if it is an error.
Json parse_answer(const Frame& frame);

/// The status of each of the caller's sandboxes, with "socket" and "answers". One that doesn't
/// answer within a few seconds, as when it is suspended, has only "name" and "pid" besides.
std::vector<Json> list_sandboxes();

}  // namespace cordon::control
