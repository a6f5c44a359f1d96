#include "cordon/egress/egress.hpp"

#include <asio/post.hpp>

#include "cordon/egress/control_server.hpp"
#include "cordon/egress/listeners.hpp"
#include "cordon/egress/publisher.hpp"

namespace cordon::egress {
namespace {

bool shuts_everyone_out(const std::vector<policy::Prefix>& peers,
                        const std::vector<PublishedPort>& ports) {
  for (const PublishedPort& port : ports) {
    for (const Listener& listener : port.listeners) {
      const policy::Address bound = listener.bound.address();
      if (!bound.is_loopback()) return false;
      const auto loopback = policy::Prefix::around(bound, bound.is_v4() ? 8 : 128);
      for (const policy::Prefix& block : peers) {
        if (block.overlaps(loopback)) return false;
      }
    }
  }
  return !ports.empty() && !peers.empty();
}

/// How long after the command's end its last bytes may take to be delivered.
constexpr std::chrono::seconds kFinishTime{5};

/// Everything that is tied to the event loop, from start() to stop().
class Service {
 public:
  Service(asio::io_context& io, const policy::Judge& judge, const Upstream& upstream,
          sys::Fd gateway, std::function<sys::Fd(int)> inside_socket, Observer& observer)
      : io_(io),
        observer_(observer),
        deliveries_(io),
        dialer_(io, judge, upstream, observer, deliveries_),
        publisher_(io, judge.policy(), std::move(inside_socket), observer, deliveries_),
        tasks_(io) {
    if (gateway) {
      control_.emplace(io, std::move(gateway), dialer_, observer, [this] { on_gateway_gone(); });
    }
    if (const PacHelper* helper = upstream.pac()) tasks_.spawn(outlive(helper->watch()));
  }

  Publisher& publisher() { return publisher_; }

  void finish(std::function<void()> done) {
    publisher_.stop_accepting();
    finished_ = std::make_shared<Event>(io_, kFinishTime);
    if (control_ && !gateway_gone_) {
      control_->send_finish();
    } else {
      await_deliveries();
    }
    tasks_.spawn(call_after(finished_, std::move(done)));
  }

 private:
  /// The caller may stop the service from `callback`, so nothing of ours is on the stack then.
  static Task<> call_after(std::shared_ptr<Event> event, std::function<void()> callback) {
    co_await event->wait();
    asio::post(co_await asio::this_coro::executor, std::move(callback));
  }

  Task<> outlive(sys::Fd pac_helper) {
    Socket ended(io_, std::move(pac_helper));
    co_await ended.readable();
    if (finished_) co_return;
    observer_.note("the PAC helper has died");
    observer_.gateway_gone();
  }

  void on_gateway_gone() {
    gateway_gone_ = true;
    if (finished_) return await_deliveries();
    observer_.gateway_gone();
  }

  void await_deliveries() {
    deliveries_.when_idle([finished = finished_] { finished->set(); });
  }

  asio::io_context& io_;
  Observer& observer_;
  Tasks deliveries_;  ///< Those that carry the command's bytes outward.
  Dialer dialer_;
  Publisher publisher_;
  std::optional<ControlServer> control_;
  bool gateway_gone_ = false;
  std::shared_ptr<Event> finished_;
  Tasks tasks_;
};

}  // namespace

class Egress::State {
 public:
  State(const policy::Judge& network_judge, const std::function<void()>& confine_helper)
      : judge(network_judge),
        upstream(judge.policy().has_gateway() ? std::string_view(judge.policy().upstream) : "none",
                 confine_helper),
        ports(bind_published_ports(judge.policy())) {}

  const policy::Judge& judge;
  Upstream upstream;
  std::vector<PublishedPort> ports;
  std::optional<Service> service;
};

Egress::Egress(const policy::Judge& judge, const std::function<void()>& confine_helper)
    : state_(std::make_unique<State>(judge, confine_helper)) {}

Egress::~Egress() = default;

std::map<std::string, std::string> Egress::environment() const {
  std::map<std::string, std::string> variables;
  for (const PublishedPort& port : state_->ports) {
    variables.emplace("CORDON_URL_" + std::to_string(port.inside_port), port.url);
  }
  return variables;
}

std::vector<std::string> Egress::announcements() const {
  std::vector<std::string> lines;
  for (const PublishedPort& port : state_->ports) {
    if (!port.announcement.empty()) lines.push_back(port.announcement);
  }
  if (shuts_everyone_out(state_->judge.policy().publish_from, state_->ports)) {
    lines.emplace_back(
        "--publish-from admits no loopback peer, but every published port is on loopback; "
        "name an address that those peers reach, as in --publish ADDR:HOSTPORT:PORT");
  }
  return lines;
}

void Egress::start(asio::io_context& io, sys::Fd gateway, std::function<sys::Fd(int)> inside_socket,
                   Observer& observer) {
  Service& service = state_->service.emplace(
      io, state_->judge, state_->upstream, std::move(gateway), std::move(inside_socket), observer);
  for (PublishedPort& port : state_->ports) {
    for (Listener& listener : port.listeners) {
      service.publisher().serve(std::move(listener.socket), port.inside_port);
    }
  }
}

void Egress::finish(std::function<void()> done) {
  if (!state_->service) return done();
  state_->service->finish(std::move(done));
}

void Egress::stop() { state_->service.reset(); }

}  // namespace cordon::egress
