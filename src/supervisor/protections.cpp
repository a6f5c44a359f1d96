#include "protections.hpp"

#include "cordon/confine/landlock.hpp"

namespace cordon::supervisor {

void describe_protections(const policy::Policy& policy, const confine::Identity& identity,
                          Report& report) {
  constexpr const char* kNetworkModes[] = {"allowlist", "public", "none", "host"};
  constexpr const char* kWorkspaceModes[] = {"rw", "ro", "discard", "none", "review"};
  const confine::Landlock landlock = confine::Landlock::current();
  const bool host_network = policy.network.mode == policy::NetworkMode::kHost;

  report.protections.insert({
      {"namespaces",
       host_network ? "user,mount,pid,ipc,uts,cgroup" : "user,net,mount,pid,ipc,uts,cgroup"},
      {"network", kNetworkModes[static_cast<int>(policy.network.mode)]},
      {"workspace", kWorkspaceModes[static_cast<int>(policy.files.workspace)]},
      {"capabilities", "none"},
      {"noNewPrivs", "on"},
      {"seccomp", policy.seccomp.name},
      {"landlock", landlock.guards_files() ? std::to_string(landlock.abi) : "off"},
      {"hostSockets", landlock.guards_sockets() ? "landlock" : "masked"},
      {"hostUser", identity.keeps_root_uid() ? "root"
                   : identity.switches_ids() ? "unprivileged"
                                             : "caller"},
      {"exec", policy.files.programs.empty() ? "any" : "listed"},
  });

  const auto gap = [&](bool open, const char* text) {
    if (open) report.gaps.emplace_back(text);
  };
  gap(!landlock.guards_sockets(),
      "a Unix socket that the host creates in a shared directory after the launch can be reached "
      "(Landlock ABI 9 closes this)");
  gap(host_network && !landlock.guards_abstract_sockets(),
      "the host's abstract Unix sockets can be reached (Landlock ABI 6 closes this)");
  gap(!landlock.guards_files(),
      "a file passed in for reading can be opened anew for writing (Landlock ABI 2 closes this)");
}

}  // namespace cordon::supervisor
