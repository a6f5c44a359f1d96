#include "cordon/egress/egress.hpp"

#include <asio/post.hpp>

#include "control_server.hpp"
#include "cordon/publish/listeners.hpp"
#include "cordon/publish/publisher.hpp"

namespace cordon::egress {
namespace {

/// A delivery that takes longer than this is explained.
constexpr std::chrono::seconds kNoticeableWait{3};

/// Everything that is tied to the event loop, from start() to stop().
class Service {
 public:
  Service(asio::io_context& io, const policy::Judge& judge, upstream::Upstream& upstream,
          sys::Fd gateway, std::function<sys::Fd(int)> inside_socket, Observer& observer)
      : io_(io),
        reporter_{observer},
        resolver_(io),
        connector_(io, upstream, resolver_),
        dialer_(io, judge, upstream, resolver_, connector_),
        names_(judge, resolver_, reporter_),
        publisher_(
            io, judge.policy(),
            {.inside_socket = std::move(inside_socket),
             .note = [this](const std::string& text) { reporter_.note(text); },
             .settled = [this](const std::string& peer,
                               const io::Tally& tally) { reporter_.tell_loss(peer, tally); }}),
        has_gateway_(gateway),
        tasks_(io) {
    if (gateway) {
      control_.emplace(io, std::move(gateway), dialer_, names_, reporter_,
                       [this] { on_gateway_gone(); });
      control_->carry_changes();
    }
    for (auto& helper : upstream.helpers()) tasks_.spawn(watch_helper(std::move(helper)));
  }

  void inspect_through(sys::Fd channel, Sightings& sightings,
                       std::function<std::vector<std::string>()> refresh) {
    inspector_.emplace(io_, std::move(channel), dialer_, names_, reporter_, [this] {
      has_inspector_ = false;
      inspector_gone_.notify();
      on_helper_gone("the inspector");
    });
    has_inspector_ = true;
    inspector_->hear_inspector(sightings);
    refresh_ = std::move(refresh);
    control_->inspect_with(*inspector_, [this] { refresh_secrets(); });
    if (refresh_) tasks_.spawn(keep_secrets_fresh());
  }

  publish::Publisher& publisher() { return publisher_; }

  Live& live() { return reporter_.live; }

  void finish(std::function<void()> done) {
    reporter_.command_has_ended = true;
    if (reporter_.live.on_finish) reporter_.live.on_finish();
    publisher_.stop_accepting();
    if (has_gateway_) control_->send_finish();
    tasks_.spawn(finish_then(std::move(done)));
  }

  /// In the order in which the bytes flow.
  void stop() {
    if (control_) control_->stop();
    if (inspector_) inspector_->stop();
    connector_.stop();
    publisher_.stop();
  }

 private:
  io::Task<> finish_then(std::function<void()> done) {
    io::Tasks delivering(io_);
    delivering.spawn(deliver());
    const bool quick = co_await delivering.join(io::after(kNoticeableWait));
    if (!quick) reporter_.observer.note("the command has ended; still delivering what it sent");
    co_await delivering.join();
    // The caller may stop the service from `done`, so nothing of ours is on the stack then.
    asio::post(io_, std::move(done));
  }

  io::Task<> deliver() {
    if (has_gateway_) co_await gateway_gone_.wait();
    if (has_inspector_ && inspector_->has_inspected()) {
      inspector_->send_finish();
      co_await inspector_gone_.wait();
    }
    co_await connector_.finish();
    co_await publisher_.finish();
  }

  io::Task<> watch_helper(upstream::Upstream::Helper helper) {
    io::Socket ended(io_, std::move(helper.ended));
    co_await ended.readable();
    on_helper_gone(helper.name);
  }

  void on_helper_gone(const std::string& name) {
    if (!reporter_.command_has_ended) reporter_.observer.process_gone(name);
  }

  void refresh_secrets() {
    if (!refresh_) return;
    for (const std::string& line : refresh_()) reporter_.observer.note(line);
  }

  io::Task<> keep_secrets_fresh() {
    constexpr std::chrono::seconds kBetweenLooks{1};
    while (true) {
      co_await io::pause(kBetweenLooks);
      refresh_secrets();
    }
  }

  void on_gateway_gone() {
    has_gateway_ = false;
    gateway_gone_.notify();
    on_helper_gone("the gateway");
  }

  asio::io_context& io_;
  Reporter reporter_;
  io::Resolver resolver_;
  upstream::Connector connector_;
  Dialer dialer_;
  NameQueries names_;
  publish::Publisher publisher_;
  std::optional<ControlServer> control_;
  std::optional<ControlServer> inspector_;
  std::function<std::vector<std::string>()> refresh_;
  bool has_inspector_ = false;
  io::Event inspector_gone_;
  bool has_gateway_;
  io::Event gateway_gone_;
  io::Tasks tasks_;
};

}  // namespace

class Egress::State {
 public:
  State(const policy::Judge& network_judge, hostfs::HostFiles& files)
      : judge(network_judge),
        upstream(judge.policy().has_gateway() ? std::string_view(judge.policy().upstream) : "none",
                 files),
        ports(publish::bind_published_ports(judge.policy())) {}

  const policy::Judge& judge;
  upstream::Upstream upstream;
  std::vector<publish::PublishedPort> ports;
  sys::Fd inspector;
  std::function<std::vector<std::string>()> refresh_secrets;
  Sightings sightings;
  std::optional<Service> service;
};

Egress::Egress(const policy::Judge& judge, hostfs::HostFiles& files)
    : state_(std::make_unique<State>(judge, files)) {}

Egress::~Egress() = default;

std::map<std::string, std::string> Egress::environment() const {
  std::map<std::string, std::string> variables;
  for (const publish::PublishedPort& port : state_->ports) {
    variables.emplace("CORDON_URL_" + std::to_string(port.inside_port), port.url);
  }
  return variables;
}

std::vector<std::string> Egress::announcements() const {
  return publish::announcements(state_->ports, state_->judge.policy());
}

void Egress::inspect_through(sys::Fd channel, std::function<std::vector<std::string>()> refresh) {
  state_->inspector = std::move(channel);
  state_->refresh_secrets = std::move(refresh);
  for (const policy::Secret& secret : state_->judge.policy().secrets) {
    state_->sightings.secret_uses[secret.name] = 0;
  }
}

const Sightings& Egress::sightings() const { return state_->sightings; }

void Egress::start(asio::io_context& io, sys::Fd gateway, std::function<sys::Fd(int)> inside_socket,
                   Observer& observer) {
  Service& service = state_->service.emplace(
      io, state_->judge, state_->upstream, std::move(gateway), std::move(inside_socket), observer);
  if (state_->inspector) {
    service.inspect_through(std::move(state_->inspector), state_->sightings,
                            state_->refresh_secrets);
  }
  for (publish::PublishedPort& port : state_->ports) {
    for (publish::Listener& listener : port.listeners) {
      service.publisher().serve(std::move(listener.socket), port.inside_port);
    }
  }
  service.publisher().serve_steps();
}

Live& Egress::live() { return state_->service->live(); }

void Egress::finish(std::function<void()> done) {
  if (!state_->service) return done();
  state_->service->finish(std::move(done));
}

void Egress::stop() {
  if (state_->service) state_->service->stop();
  state_->service.reset();
}

}  // namespace cordon::egress
