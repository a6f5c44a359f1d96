#include "cordon/gateway/gateway.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <list>

#include "connection.hpp"
#include "name_service.hpp"
#include "origin.hpp"
#include "services.hpp"

namespace cordon::gateway {
namespace {

namespace control = wire::control;

// How much one socket's work may delay the others'.
constexpr int kBatchSize = 64;
constexpr std::chrono::milliseconds kDescriptorPause{50};

enum class Service { kTransparent, kHttpProxy, kSocksProxy, kDns };

class Gateway {
 public:
  Gateway(const policy::Judge& judge, Sockets sockets, const Limits& limits)
      : judge_(judge),
        control_(io_, tasks_, std::move(sockets.control), limits.queued_packets),
        context_{.judge = judge_,
                 .limits = limits,
                 .io = io_,
                 .tasks = tasks_,
                 .control = control_,
                 .names = {judge.policy().synthetic_range, limits.names, limits.name_hold},
                 .public_names = {public_range(), limits.names, limits.name_hold}},
        name_service_(context_, sockets.has_public_range),
        open_ports_(std::move(sockets.open_ports)) {
    io::Stream::limit_held_bytes(io_, limits.held_bytes);
    add_source(std::move(sockets.dns_udp),
               [this](int fd) { return name_service_.answer_datagram(fd); });
    add_listener(std::move(sockets.dns_tcp), Service::kDns);
    add_listener(std::move(sockets.http_proxy), Service::kHttpProxy);
    add_listener(std::move(sockets.socks_proxy), Service::kSocksProxy);
    for (sys::Fd& listener : sockets.transparent) {
      add_listener(std::move(listener), Service::kTransparent);
    }
    for (sys::Fd& raw : sockets.rejected_packets) {
      add_source(std::move(raw),
                 [this](int fd) { return report_rejected_packet(context_, fd, open_ports_); });
    }
    for (sys::Fd& raw : sockets.held_syns) add_held_syns(std::move(raw));
  }

  bool run() {
    tasks_.spawn(obey_supervisor());
    io_.run();
    context_.deliveries.cut();
    for (Origin* origin : context_.origins) origin->report_closed();
    for (const auto& [destination, early] : std::exchange(context_.early_dials, {})) {
      control_.send(wire::control::Closed{early->answer.id});
    }
    control_.close(context_.limits.finish_idle);
    // The tasks unwind while what they refer to still exists.
    tasks_.cancel_all();
    clients_.cancel_all();
    io_.restart();
    io_.run();
    return finishing_;
  }

 private:
  /// A socket on which work arrives. `take_one` is false, with errno set, if there is none.
  struct Source {
    io::Socket socket;
    std::function<bool(int)> take_one;
  };

  io::Task<> obey_supervisor() {
    io::Task<> listening = control_.listen(
        [this](const control::Message& order, sys::Fd socket) { obey(order, std::move(socket)); });
    co_await std::move(listening);
    io_.stop();
  }

  void obey(const control::Message& order, sys::Fd socket) {
    if (std::holds_alternative<control::Finish>(order)) {
      if (!std::exchange(finishing_, true)) tasks_.spawn(finish());
    } else if (const auto* rule = std::get_if<control::AddRule>(&order)) {
      if (!changed_) changed_ = judge_.policy();
      changed_->rules.push_back(policy::Rule::parse(rule->text, policy::RuleKind(rule->kind)));
    } else if (const auto* purpose = std::get_if<control::AddSocket>(&order)) {
      lost_a_socket_ |= !socket;
      if (purpose->shows_held_syns) return add_held_syns(std::move(socket));
      if (const std::uint16_t port = purpose->open_port) {
        open_ports_.insert(std::ranges::lower_bound(open_ports_, port), port);
      }
      add_listener(std::move(socket), Service::kTransparent);
    } else if (const auto* commit = std::get_if<control::Commit>(&order)) {
      if (changed_) judge_ = policy::Judge(*std::exchange(changed_, std::nullopt));
      name_service_.read_rules();
      for (Origin* origin : context_.origins) origin->end_if_claim_is_denied();
      control_.send(control::Commit{commit->change, !std::exchange(lost_a_socket_, false)});
    }
  }

  void add_held_syns(sys::Fd raw) {
    add_source(std::move(raw), [this](int fd) { return held_syns_.take(fd); });
  }

  void add_source(sys::Fd fd, std::function<bool(int)> take_one) {
    if (!fd) return;
    tasks_.spawn(
        serve_source(sources_.emplace_back(Source{{io_, std::move(fd)}, std::move(take_one)})));
  }

  void add_listener(sys::Fd fd, Service service) {
    add_source(std::move(fd), [this, service](int listener) { return accept(listener, service); });
  }

  /// Whether more may be waiting.
  static bool take_batch(Source& source) {
    for (int count = 0; count < kBatchSize; ++count) {
      if (!source.take_one(source.socket.fd())) return false;
    }
    return true;
  }

  io::Task<> serve_source(Source& source) {
    io::Socket& socket = source.socket;
    while (co_await socket.readable()) {
      co_await control_.await_room();
      // Without a descriptor to accept into, the listener stays readable.
      if (!take_batch(source) && errno != EAGAIN) co_await io::pause(kDescriptorPause);
    }
  }

  bool accept(int listener, Service service) {
    sys::Fd client(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) return errno == ECONNABORTED;
    const std::optional<policy::Destination> dialled = dialled_by(client.get());
    if (!dialled) return true;
    if (clients_.size() + context_.half_closed >= context_.limits.connections) {
      control_.report(Refusal::of(context_.named(*dialled), policy::Reason::kOverloaded));
      io::Stream(io_, std::move(client)).reset();
      return true;
    }
    clients_.spawn(serve_client(std::move(client), service, *dialled));
    return true;
  }

  io::Task<> serve_client(sys::Fd client, Service service, policy::Destination dialled) {
    if (service == Service::kDns) {
      co_await name_service_.serve_stream(std::move(client));
    } else {
      Connection connection(context_, std::move(client));
      if (service == Service::kTransparent) co_await connection.serve_transparent(dialled);
      if (service == Service::kHttpProxy) co_await connection.serve_http_proxy();
      if (service == Service::kSocksProxy) co_await connection.serve_socks_proxy();
    }
  }

  /// The command has gone, so each client's task ends once its last bytes are with the origin.
  io::Task<> finish() {
    const io::Deadline deadline = io::after(context_.limits.finish_stall);
    for (Source& source : sources_) {
      while (take_batch(source) && io::Clock::now() < deadline) co_await control_.await_room();
    }
    context_.deliveries.more_is_waiting = [this] { return control_.delays_an_upload(); };
    co_await context_.deliveries.drain(clients_, context_.limits.finish_idle,
                                       context_.limits.finish_stall);
    io_.stop();
  }

  policy::Judge judge_;
  std::optional<policy::NetworkPolicy> changed_;  ///< Until its Commit.
  bool lost_a_socket_ = false;
  asio::io_context io_{ASIO_CONCURRENCY_HINT_UNSAFE};
  io::Tasks tasks_{io_};
  io::Tasks clients_{io_};  ///< Those that may still send.
  Control control_;
  Context context_;
  NameService name_service_;
  HeldSyns held_syns_{context_};
  std::vector<std::uint16_t> open_ports_;
  std::list<Source> sources_;
  bool finishing_ = false;
};

}  // namespace

Limits Limits::within_descriptors(std::uint64_t count) const {
  constexpr std::uint64_t kOwnDescriptors = 32;
  Limits limits = *this;
  limits.connections = std::min(connections, (count - std::min(count, kOwnDescriptors)) / 2);
  return limits;
}

bool serve(const policy::Judge& judge, Sockets sockets, const Limits& limits) {
  return Gateway(judge, std::move(sockets), limits).run();
}

}  // namespace cordon::gateway
