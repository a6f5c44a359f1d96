#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/control/message.hpp"
#include "cordon/io/socket.hpp"
#include "cordon/io/tasks.hpp"

namespace cordon::control {

/// A client that has been admitted, for the length of its one request.
class Connection {
 public:
  Connection(asio::io_context& io, sys::Fd socket) : socket_(io, std::move(socket)), tasks_(io) {}

  /// Sends what the socket takes at once. The rest waits for flush(), or for the handler's end, so
  /// a handler that goes on must flush.
  void queue(const Json& message) { queue(Channel::kMessage, text_of(message)); }
  void queue(Channel channel, std::string_view payload, int descriptor = -1);
  /// Waits until the socket has taken all that was queued.
  io::Task<> flush();
  io::Task<> send(const Json& message) {
    queue(message);
    return flush();
  }

  /// Nothing once the client has shut its side down. Throws Refusal.
  io::Task<std::optional<Frame>> receive(std::size_t limit = kMaxFrameSize);
  /// The descriptor that came with the request, if one did.
  sys::Fd take_descriptor() { return std::move(descriptor_); }

  /// Runs `task` beside the handler, until the connection closes. If it throws, that is the answer.
  void spawn(io::Task<> task);
  /// After flush(): the client sees the end, and may go on sending.
  void end_sending();
  /// The client sees the connection close only when this process ends. Returns a descriptor for
  /// it that lasts as long, or -1.
  int stay_open() const;

 private:
  friend class Server;

  void write_some(int descriptor = -1);
  bool read_some();
  io::Task<> answer_errors_of(io::Task<> task, bool ends_connection);
  io::Task<> await_hang_up();

  io::Socket socket_;
  FrameReader reader_;
  std::string unsent_;
  sys::Fd descriptor_;
  bool has_request_ = false;
  bool is_answered_ = false;  ///< Nothing more is sent.
  std::function<void()> on_read_;
  std::function<void()> on_end_;
  io::Tasks tasks_;
};

/// Serves a sandbox's socket. Nothing that one client does or omits holds up another.
class Server {
 public:
  /// Its task is cancelled if the client hangs up. To answer with an error it throws Refusal, or
  /// policy::Invalid for "invalid", or anything else for "failed".
  using Handler = std::function<io::Task<>(Connection&, const Json& request)>;

  Server(asio::io_context& io, int listener, Handler handler);

  /// Waits until every request has been answered. False at the deadline.
  io::Task<bool> drain(io::Deadline deadline);

 private:
  using Id = std::uint64_t;

  io::Task<> accept_clients();
  void admit(sys::Fd socket);
  io::Task<> serve(Connection& client);
  io::Task<> close_ended();
  static io::Task<> close_if_silent(Connection& client);
  bool close_oldest_without_request(std::size_t with_bytes);
  void bound_partial_requests();

  asio::io_context& io_;
  io::Socket listener_;
  Handler handler_;
  std::map<Id, std::unique_ptr<Connection>> connections_;  ///< The oldest first.
  std::vector<Id> ended_;
  Id last_id_ = 0;
  io::Event changed_;
  io::Event closed_;
  io::Tasks tasks_;
};

}  // namespace cordon::control
