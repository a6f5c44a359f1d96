#include "cordon/view/generated_files.hpp"

#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "cordon/confine/remedy.hpp"
#include "cordon/sys/file.hpp"
#include "loopback_names.hpp"

namespace cordon::view {
namespace {

constexpr std::size_t kMaxHostsFile = std::size_t{64} << 20;

constexpr std::string_view kHostName = "cordon";

bool keeps_hosts_name() { return ::prctl(PR_GET_SECCOMP) != 0; }

std::string resolver_settings(const policy::NetworkPolicy& network) {
  if (network.mode == policy::NetworkMode::kHost) {
    return sys::read_file("/etc/resolv.conf").value_or("");
  }
  if (!network.has_gateway()) return "nameserver 127.0.0.1\n";
  return "nameserver " + policy::LinkAddresses::within(network.synthetic_range).gateway.text() +
         '\n';
}

std::string host_name() {
  utsname host{};
  return keeps_hosts_name() && ::uname(&host) == 0 ? host.nodename : std::string(kHostName);
}

std::string known_hosts(const policy::NetworkPolicy& network) {
  const sys::Fd file = sys::open_at(AT_FDCWD, "/etc/hosts", O_RDONLY | O_NONBLOCK);
  return "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 " + host_name() + '\n' +
         (network.mode == policy::NetworkMode::kHost
              ? sys::read_all(file.get(), kMaxHostsFile).value_or("")
              : loopback_names(file.get(), network));
}

}  // namespace

void name_host() {
  if (keeps_hosts_name()) return;
  // The first use of the new capabilities, which is where AppArmor refuses them.
  confine::with_remedies(confine::Facility::kUserNamespace, [] {
    sys::check(::sethostname(kHostName.data(), kHostName.size()), "use the user namespace");
  });
}

std::string user_name(const policy::Environment& caller) {
  const auto user = caller.find("USER");
  const auto harmless = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  const bool usable = user != caller.end() && !user->second.empty() && user->second != "root" &&
                      std::ranges::all_of(user->second, harmless);
  return usable ? user->second : "user";
}

GeneratedFiles generate_files(const policy::NetworkPolicy& network, const View& view,
                              policy::UserIds ids, const std::string& user) {
  const std::string uid = std::to_string(ids.uid);
  const std::string gid = std::to_string(ids.gid);
  const bool home_fits = view.home.find_first_of(":\n") == std::string::npos;

  GeneratedFiles files;
  files.etc = {
      {"resolv.conf", resolver_settings(network)},
      {"hosts", known_hosts(network)},
      {"hostname", host_name() + '\n'},
      // No nscd, sssd or systemd-resolved: each would answer around the gateway.
      {"nsswitch.conf",
       "passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\nservices: files\n"},
      {"passwd", user + ":x:" + uid + ':' + gid + "::" + (home_fits ? view.home : "/tmp") + ':' +
                     view.shell +
                     "\nroot:x:0:0::/root:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"},
      {"group", user + ":x:" + gid + ":\nroot:x:0:\nnogroup:x:65534:\n"},
  };
  // A login shell resets PATH there, and the user's own profile, which would mend it, is absent.
  if (const auto profile = sys::read_file("/etc/profile")) {
    files.etc["profile"] =
        "cordon_path=$PATH\n" + *profile + "\nPATH=$cordon_path\nunset cordon_path\n";
  }
  if (!view.git.user_config.empty()) files.home[".gitconfig"] = view.git.user_config;
  return files;
}

}  // namespace cordon::view
