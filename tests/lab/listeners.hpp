#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "cordon/sys/fd.hpp"
#include "lab/log.hpp"
#include "lab/network.hpp"
#include "lab/servers.hpp"

namespace cordon::lab {

/// Watches the servers' sockets on one thread, and gives each connection a thread of its own.
class Listeners {
 public:
  struct Reply {
    /// Empty sends nothing.
    std::string bytes;
    Duration delay{};
  };
  using Responder = std::function<Reply(const std::string& datagram, const std::string& peer)>;

  explicit Listeners(const Network& network);
  /// Shuts every connection down, and waits for its handler.
  ~Listeners();

  /// Returns the port. A later handler for the same place replaces the earlier.
  int serve_tcp(Side side, const std::string& address, int port, Handler handler);
  void serve_udp(const std::string& address, int port, Responder responder);
  /// Takes in whatever the kernel has queued, so that the log is complete.
  void catch_up();
  /// Sleeps, but not past this object's end.
  void pause(Duration time);

  Log<Arrival> arrivals;

 private:
  struct Server {
    sys::Fd socket;
    Handler handler;
    Responder responder;
  };

  void watch(Server& server);
  bool take_a_turn();
  void accept(const Server& server);
  void receive(const Server& server);
  void record(int socket, const Endpoint& peer, bool udp);
  void start_task(std::function<void()> task);

  const Network& network_;
  sys::Fd epoll_;
  sys::Fd stop_;
  std::thread watcher_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::tuple<Side, int, std::string, int>, Server> servers_;
  std::set<int> connections_;
  int tasks_ = 0;
  bool stopping_ = false;
};

}  // namespace cordon::lab
