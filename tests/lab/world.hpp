#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lab/process.hpp"
#include "lab/servers.hpp"

namespace cordon::lab {

/// Moves the program into the lab's PID and mount namespaces (and, for an ordinary user, a user
/// namespace). Call it first in main(). Whatever way the program ends, they end with it.
/// The cordon under test is the one built beside the program, or $LAB_CORDON.
void enter();

/// Whether real root started the program.
bool have_root();

/// A sealed machine, "the host", whose one link leads to "the far side" and its servers. Networks,
/// mounts, /etc, /run, /tmp, /var/tmp and the scratch directories are new for each World, and
/// vanish with it, as do its processes. One exists at a time. Failures throw.
///
/// A command's environment is PATH, HOME, USER, LOGNAME, SHELL, LANG=C.UTF-8 and TERM=dumb.
class World {
 public:
  enum class Tmp { kPrivate, kShared };

  explicit World(Caller caller = Caller::kUser, Tmp tmp = Tmp::kPrivate);
  ~World();

  // Who and where. The directories are on the real disk and belong to the caller.

  Caller caller() const;
  /// The caller's ids: 0, or the ordinary user's (4242, "tester", in a suite started by root).
  uid_t uid() const;
  gid_t gid() const;
  /// The commands' current directory. It is neither in home() nor in /tmp.
  std::string workspace() const;
  std::string home() const;
  /// The parent of both: a place for files that a sandbox should not see.
  std::string scratch() const;
  /// The checkout, at a path that the ordinary user can reach too. Read-only.
  std::string source_dir() const;
  /// The binary under test. It is on PATH as `cordon`, and visible in a sandbox.
  static std::string cordon_path();
  /// tests/probes/NAME.cpp, built. It is on PATH as `probe-NAME`, and visible in a sandbox.
  static std::string probe(const std::string& name);

  // Commands.

  /// `cordon ARGS...`
  Result cordon(const Args& args, const Options& options = {});
  Process spawn_cordon(const Args& args, const Options& options = {});
  /// `cordon run FLAGS... -- sh -c SCRIPT`
  Result sandboxed(const Args& flags, const std::string& script, const Options& options = {});
  Process spawn_sandboxed(const Args& flags, const std::string& script,
                          const Options& options = {});
  /// Any command, outside a sandbox.
  Result run(const Args& command, const Options& options = {});
  Process spawn(const Args& command, const Options& options = {});
  Result sh(const std::string& script, const Options& options = {});
  /// A step of a test's set-up: like sh(), but throws unless it succeeds. Returns its output.
  std::string must(const std::string& script, const Options& options = {});

  // Files. A relative path is in the workspace. What is made, parents included, is the caller's.

  std::string path(const std::string& name) const;
  /// Both return the absolute path.
  std::string write_file(const std::string& name, std::string_view text, mode_t mode = 0644);
  std::string make_dir(const std::string& name, mode_t mode = 0755);
  /// Empty if it can't be read.
  std::string read_file(const std::string& name) const;
  /// True for a dangling link too.
  bool exists(const std::string& name) const;
  /// The names in a directory, sorted.
  std::vector<std::string> list_dir(const std::string& name = ".") const;
  /// Puts a new file at /etc/NAME by a rename, as a network manager would. Root owns it.
  void write_etc(const std::string& name, std::string_view text, mode_t mode = 0644);
  /// Makes resolv.conf, hosts and hostname mount points, as they are in a Docker container.
  void bind_etc_like_docker();

  // The network. servers.hpp lists the addresses, the names and what listens.

  /// Successive look-ups of `name` get successive answers, counted per record type; the last stays.
  void set_dns(const std::string& name, std::vector<Answer> answers);
  /// One lasting answer.
  void set_address(const std::string& name, const std::string& address);
  /// Answers HTTP and HTTPS requests whose target starts with `prefix`. The longest prefix wins.
  void route(const std::string& prefix, Route route);
  /// Serves `port` (0 picks one) on every far address, in place of a standard server. Returns it.
  int serve_far(int port, Handler handler);
  /// The same on one address of the host's. `http()` as the handler makes it a web server.
  int serve_host(int port, Handler handler, const std::string& address = "127.0.0.1");
  /// The standard HTTP server, routes and log included.
  Handler http();
  /// Connects from outside any sandbox. The result is false on failure, with errno set.
  Connection dial(const std::string& address, int port, Side from = Side::kHost);
  /// Waits until a TCP socket listens on `port`, without connecting to it.
  bool wait_for_listener(int port, Side side = Side::kHost);
  /// Leaves the host a route to the private addresses only, as on a company network.
  void cut_direct_route();
  /// The host's look-ups get NXDOMAIN, bar names given to set_dns. The far side's still work.
  void cut_outside_dns();

  // What the servers saw, in order. An entry is made before its answer is sent.

  /// Every connection to a lab server, on either side, DNS aside. Includes any still in a backlog.
  std::vector<Arrival> arrivals() const;
  std::vector<Request> requests() const;
  /// From each TLS hello; "" where it had none.
  std::vector<std::string> server_names() const;
  std::vector<Query> queries() const;
  bool was_looked_up(const std::string& name) const;
  /// Empties the four logs: for use between a control and the blocked case.
  void clear_logs();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace cordon::lab
