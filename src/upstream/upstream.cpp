#include "cordon/upstream/upstream.hpp"

#include <cstdlib>

#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/upstream/certificates.hpp"
#include "forwarder.hpp"
#include "pac_helper.hpp"

namespace cordon::upstream {
namespace {

struct Variable {
  std::string_view name;
  std::string_view value;
};

/// As for curl, the lower-case spelling wins, and an empty variable counts as unset.
Variable read_variable(const char* lower, const char* upper) {
  for (const char* name : {lower, upper}) {
    const char* value = std::getenv(name);
    if (value != nullptr && !policy::trimmed(value).empty()) return {name, value};
  }
  return {};
}

Route proxy_from(const char* lower, const char* upper) {
  const Variable variable = read_variable(lower, upper);
  return variable.value.empty() ? Route() : Proxy::parse(variable.value, variable.name);
}

const Route& either(const Route& first, const Route& second) { return first ? first : second; }

}  // namespace

Upstream::Upstream(std::string_view setting, hostfs::HostFiles& files)
    : no_proxy_(read_variable("no_proxy", "NO_PROXY").value) {
  setting = policy::trimmed(setting);
  const std::string start = policy::lower_case(setting.substr(0, 5));
  if (start == "none") return;
  const bool has_script = start.starts_with("pac+");
  if (has_script || start == "env") {
    read_environment();
  } else {
    other_ = Proxy::parse(setting, "--upstream");
  }

  bool needs_certificates = has_script;
  for (const Route& route : {http_, https_, other_}) {
    if (!route || has_script) continue;
    if (route->kind == Proxy::Kind::kUnix) hold_socket(*route, files);
    if (route->kind == Proxy::Kind::kHttps) needs_certificates = true;
  }
  if (needs_certificates) certificates_ = copy_named_certificates(files);
  if (has_script) pac_ = std::make_unique<PacHelper>(setting.substr(4), files, certificates());
  const Route& for_http = either(http_, other_);
  if (has_script || (for_http && for_http->speaks_http()))
    forwarder_ = std::make_unique<ForwarderProcess>();
}

Upstream::~Upstream() = default;

void Upstream::hold_socket(const Proxy& proxy, hostfs::HostFiles& files) {
  try {
    auto file =
        files.open(proxy.path, hostfs::HostFiles::Use::kSocket, "find the proxy " + proxy.text());
    socket_files_.emplace(proxy.path, std::move(file.fd));
  } catch (const sys::SetupError& error) {
    if (!error.remedy().empty()) throw;
    throw sys::SetupError(error.step(), error.cause(),
                          "start the proxy first, or use --upstream none");
  }
}

std::vector<Upstream::Helper> Upstream::helpers() const {
  std::vector<Helper> all;
  if (pac_) all.push_back({"the PAC helper", pac_->watch()});
  if (forwarder_)
    all.push_back({"the HTTP forwarder", sys::duplicate(forwarder_->process->pidfd())});
  return all;
}

sys::Fd Upstream::take_forwarder_channel() {
  return forwarder_ ? std::move(forwarder_->channel) : sys::Fd();
}

void Upstream::read_environment() {
  http_ = proxy_from("http_proxy", "HTTP_PROXY");
  https_ = proxy_from("https_proxy", "HTTPS_PROXY");
  other_ = proxy_from("all_proxy", "ALL_PROXY");
}

Route Upstream::route_to(const policy::Destination& destination, bool plain_http) const {
  if (bypasses_proxy(no_proxy_, destination.host)) return {};
  if (plain_http) return either(http_, other_);
  // There is no URL to take a scheme from, so the port stands in for it.
  const bool https = destination.port == 443 || destination.port == 8443;
  return https ? either(https_, other_) : either(other_, https_);
}

void Upstream::add_credentials(Proxy& proxy) const {
  for (const Route& known : {https_, http_, other_}) {
    const bool same = known && known->kind == proxy.kind && known->server == proxy.server;
    if (same && proxy.user_info.empty()) proxy.user_info = known->user_info;
  }
}

std::string Upstream::socket_path(const Proxy& proxy) const {
  return "/proc/self/fd/" + std::to_string(socket_files_.at(proxy.path).get());
}

}  // namespace cordon::upstream
