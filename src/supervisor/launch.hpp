#pragma once

#include <optional>

#include "bound_secrets.hpp"
#include "cordon/draft/session.hpp"
#include "cordon/egress/egress.hpp"
#include "cordon/inspector/process.hpp"
#include "cordon/limits/limiter.hpp"
#include "cordon/ssh/agent.hpp"
#include "cordon/ssh/client.hpp"
#include "cordon/supervisor/run.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/process.hpp"
#include "cordon/view/view.hpp"
#include "journal.hpp"
#include "streams.hpp"
#include "terminal.hpp"

namespace cordon::supervisor {

/// What each further command of a named sandbox gets, as the first does.
struct CommandDefaults {
  policy::Environment environment;
  std::vector<sock_filter> users_filter;
  rlimit open_files{};
};

/// The parts of a sandbox that has been set going. They are destroyed from the bottom up, so the
/// processes are gone before their cgroup is removed.
struct Sandbox {
  std::optional<draft::Session> draft;
  std::optional<policy::Judge> judge;
  BoundSecrets secrets;
  std::optional<inspector::Process> inspector;
  std::optional<egress::Egress> egress;
  std::optional<ssh::Agent> ssh_agent;
  ssh::ClientSettings ssh_settings;
  confine::Identity identity;
  view::View view;
  std::optional<Streams> streams;
  std::optional<Terminal> terminal;
  std::optional<limits::Limiter> limiter;
  sys::Fd init_status;
  sys::Fd gateway_status;
  sys::Fd gateway_control;
  sys::Fd network_offer;  ///< For a named sandbox with a gateway.
  sys::Fd socket_requests;
  sys::Fd exec_requests;
  CommandDefaults for_commands;
  sys::Fd scratch;  ///< The tmpfs behind the sandbox's own directories.
  std::optional<sys::Child> gateway;
  std::optional<sys::Child> init;
};

/// Plans the sandbox and forks its processes, which then finish their set-up on their own and
/// report through their status channels. Starts no thread. Throws SetupError or policy::Invalid.
void launch(const RunRequest& request, const init::CallerState& caller, Journal& journal,
            Sandbox& sandbox);

}  // namespace cordon::supervisor
