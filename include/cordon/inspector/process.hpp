#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confine/helper.hpp"
#include "cordon/hostfs/host_files.hpp"
#include "cordon/policy/network.hpp"

namespace cordon::inspector {

/// The inspector's argv[0], by which main() knows to call serve_as_inspector().
inline constexpr std::string_view kInspectorName = "cordon-inspector";

[[noreturn]] void serve_as_inspector();

/// What stands for one of the policy's secrets inside, and what it becomes.
struct SecretValue {
  std::string name;
  std::string placeholder;
  std::string value;
  /// For --secret-file: when this file changes, `read_again` gives the new value, or throws.
  std::string file;
  std::function<std::string()> read_again;
};

/// The supervisor's hold on the inspector. Every call may throw SetupError.
class Process {
 public:
  /// Forks and returns at once, while the child loads OpenSSL and makes the run's CA.
  Process();

  /// The rules and the secrets' rules. It may be called again while the sandbox runs: a request
  /// that begins after the call meets the new ones, and connections that they refuse are ended.
  void set_policy(const policy::NetworkPolicy& network);
  /// A secret that is never given a value is never swapped.
  void set_secret(SecretValue secret);
  /// Has origins verified with the system's roots, and those of SSL_CERT_FILE and SSL_CERT_DIR.
  void set_roots(hostfs::HostFiles& files);
  /// The CA's certificate as PEM. The first call waits for it, so make that as late as can be.
  const std::string& certificate();

  /// Passes on the values whose files have changed. Returns a line for each that can't be used.
  std::vector<std::string> reread_files();
  bool has_files() const { return !watched_.empty(); }
  /// The channel on which it speaks wire::control.
  sys::Fd take_control() { return std::move(control_); }

 private:
  struct Watched {
    SecretValue secret;  ///< Without its value.
    std::string version;
  };

  confine::HelperProcess helper_;
  sys::Fd control_;
  std::string certificate_;
  std::vector<Watched> watched_;
};

}  // namespace cordon::inspector
