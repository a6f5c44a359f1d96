#include "requests.hpp"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "cordon/draft/session.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::supervisor {
namespace {

using control::Connection;
using control::Json;

io::Task<> handle_status(Service& service, Connection& client, const Json& /*request*/) {
  constexpr const char* kNetworkModes[] = {"allowlist", "public", "none", "host"};
  const policy::Policy& policy = service.request.policy;
  Json status = {{"type", "status"},
                 {"name", service.named.listener.name()},
                 {"pid", ::getpid()},
                 {"command", service.box.secrets.names().applied(service.request.command)},
                 {"workspace", policy.files.directory},
                 {"network", kNetworkModes[static_cast<int>(policy.network.mode)]},
                 {"detached", service.named.is_detached()},
                 {"startedAt", std::chrono::system_clock::to_time_t(service.started_at)},
                 {"commands", service.running_commands()}};
  if (policy.files.workspace == policy::WorkspaceMode::kReview) {
    status["draft"] = policy.files.draft.value_or(std::string(draft::kDefaultName));
  }
  status["urls"] = Json::object();
  for (const auto& [variable, url] : service.box.egress->environment()) {
    status["urls"][variable.substr(variable.rfind('_') + 1)] = url;  // CORDON_URL_<PORT>
  }
  return client.send(status);
}

void queue_ok(Connection& client, std::uint64_t dropped) {
  client.queue({{"type", "ok"}, {"dropped", dropped}});
}

/// A sandbox in the foreground says its last lines on its own stderr.
bool gets_summary(const Service& service, const Json& request) {
  return control::is_true(request, "summary") && service.named.is_detached();
}

io::Task<> handle_logs(Service& service, Connection& client, const Json& request) {
  const Log& log = service.named.log;
  const bool follows = control::is_true(request, "follow");
  const bool sums_up = follows && gets_summary(service, request);
  const std::uint64_t end = log.end();
  std::uint64_t at = 0;
  std::uint64_t sent = 0;
  while (follows ? at < log.end() || !service.has_ended : at < end) {
    at = std::max(at, log.begin());
    const std::string_view bytes = log.from(at).substr(0, control::kOutputFrameSize);
    at += bytes.size();
    sent += bytes.size();
    if (bytes.empty()) {
      co_await service.changed.wait();
    } else {
      client.queue(control::Channel::kStdout, bytes);
      co_await client.flush();
    }
  }
  queue_ok(client, at - sent);
  if (!sums_up) co_return;
  co_await client.flush();
  service.named.await_summary.push_back(client.stay_open());
}

io::Task<> handle_stop(Service& service, Connection& client, const Json& request) {
  const bool sums_up = gets_summary(service, request);
  const int connection = client.stay_open();
  if (sums_up) service.named.await_summary.push_back(connection);
  if (!service.is_ending()) service.journal.note("stopped by `cordon stop`");
  service.named.was_stopped = true;
  service.stop();
  return client.send({{"type", "ok"}});
}

template <auto Method>
io::Task<> handle_network(Service& service, Connection& client, const Json& request) {
  return (service.network.*Method)(client, request);
}

io::Task<> handle_activity(Service& service, Connection& client, const Json& /*request*/) {
  return client.send(service.network.activity(service.proc));
}

io::Task<> handle_rules(Service& service, Connection& client, const Json& /*request*/) {
  return client.send(service.network.rules());
}

struct Request {
  std::string_view name;
  Handler* handler;
};

constexpr Request kRequests[] = {
    {"exec", handle_exec},      //
    {"signal", handle_order},   //
    {"resize", handle_order},   //
    {"kill", handle_order},     //
    {"close", handle_order},    //
    {"wait", handle_wait},      //
    {"status", handle_status},  //
    {"logs", handle_logs},      //
    {"allow", handle_network<&LiveNetwork::allow>},
    {"deny", handle_network<&LiveNetwork::deny>},
    {"answer", handle_network<&LiveNetwork::answer>},
    {"events", handle_network<&LiveNetwork::events>},
    {"activity", handle_activity},
    {"rules", handle_rules},
    {"stop", handle_stop},  //
};

}  // namespace

io::Task<> handle_request(Service& service, Connection& client, const Json& request) {
  const std::string name = control::string_at(request, "request").value_or("");
  const auto* found = std::ranges::find(kRequests, name, &Request::name);
  if (found == std::end(kRequests)) {
    throw control::Refusal(
        "unknown-request",
        "this sandbox has no request " + policy::in_quotes(name) + "; a newer cordon may have it");
  }
  return found->handler(service, client, request);
}

}  // namespace cordon::supervisor
