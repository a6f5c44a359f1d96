#include "cordon/init/init.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "command.hpp"
#include "cordon/confine/capabilities.hpp"
#include "cordon/confine/landlock.hpp"
#include "cordon/confine/remedy.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/confine/status.hpp"
#include "cordon/netns/network_namespace.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/process.hpp"
#include "cordon/view/root_builder.hpp"
#include "cordon/view/trust_files.hpp"
#include "monitor.hpp"

namespace cordon::init {
namespace {

using Kind = confine::Status::Kind;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

class Init {
 public:
  explicit Init(const InitLaunch& launch) : launch_(launch) {}

  int run() {
    static constexpr confine::Step<Init> kSetup[] = {
        {"close inherited descriptors", &Init::close_other_fds},
        {"start making the network", &Init::start_network},
        {"name the host", &Init::name_host},
        {"open the host's trees", &Init::open_host_trees},
        {"take the mapped ids", &Init::take_ids},
        {"mount the private tmpfs", &Init::make_scratch},
        {"assemble the file system", &Init::assemble},
        {"leave the host's root", &Init::pivot},
        {"cover the root certificates", &Init::cover_roots},
        {"enter the network namespace", &Init::join_network},
        {"enter the limits", &Init::enter_limits},
        {"set up streams and terminal", &Init::arrange_fds},
        {"drop capabilities", &Init::drop_privileges},
        {"offer the ssh agent", &Init::offer_ssh_agent},
        {"restrict with Landlock", &Init::apply_landlock},
        {"filter system calls", &Init::load_seccomp},
        {"trust the run's authority", &Init::trust_authority},
        {"wait for the network", &Init::await_gateway},
        {"execute the command", &Init::start},
    };
    for (const auto& [name, action] : kSetup) {
      confine::run_step(launch_.supervisor, launch_.timed, name,
                        [&, step = action] { (this->*step)(); });
    }
    monitor_command({.command = command_,
                     .timeout = launch_.policy.limits.timeout.value_or(std::chrono::milliseconds{}),
                     .supervisor = launch_.supervisor,
                     .socket_requests = launch_.socket_requests,
                     .exec_requests = launch_.exec_requests,
                     .terminal_master = terminal_.master.get(),
                     .guarded_calls = guarded_calls_.get()});
  }

 private:
  void close_other_fds() {
    sys::die_with_parent();
    std::vector<int> keep = {launch_.supervisor, launch_.gateway, launch_.socket_requests,
                             launch_.ssh_agent, launch_.exec_requests};
    // Holding each number keeps it from being handed out for something else.
    for (const PassedFd& passed : launch_.passed)
      keep.insert(keep.end(), {passed.number, passed.source});
    for (const sys::Fd& tree : launch_.mapped_trees) keep.push_back(tree.get());
    sys::close_all_except(keep);
  }

  void name_host() { view::name_host(); }

  void start_network() {
    if (launch_.policy.network.mode == policy::NetworkMode::kNone) own_network_.emplace();
  }

  void join_network() {
    if (launch_.policy.network.mode == policy::NetworkMode::kHost) return;
    const sys::Fd network =
        own_network_ ? own_network_->take()
                     : std::move(confine::await_status(launch_.gateway, Kind::kNetwork, 1).fds[0]);
    sys::check(::setns(network.get(), CLONE_NEWNET), "enter the network namespace");
  }

  void open_host_trees() {
    confine::await_status(launch_.supervisor, Kind::kMapped);
    root_.emplace(launch_.view, std::move(launch_.mapped_trees));
    root_->open_host_trees();
  }

  void take_ids() {
    confine::assume_ids(launch_.identity);
    sys::die_with_parent();
    // This process is a copy of the supervisor, and has the command's uid.
    sys::check(::prctl(PR_SET_DUMPABLE, 0), "shield init from the command");
  }

  void make_scratch() {
    root_->make_scratch(launch_.scratch_size);
    if (!launch_.policy.network.has_gateway()) return;
    const sys::Fd empty = root_->empty_directory();
    confine::send_status(launch_.gateway, {.kind = Kind::kEmptyRoot, .identity = launch_.identity},
                         std::array{empty.get()});
  }

  void assemble() {
    root_->assemble(launch_.files);
    if (!launch_.policy.network.has_gateway()) return;
    if (const sys::Fd file = root_->add_refusals_file()) {
      confine::send_status(launch_.supervisor, {.kind = Kind::kRefusalsFile},
                           std::array{file.get()});
    }
  }

  void pivot() { root_->pivot(); }

  void cover_roots() {
    if (launch_.files.trust) trust_.emplace(launch_.files.trust);
  }

  void trust_authority() {
    if (!trust_) return;
    for (const std::string& line : trust_->copy_roots()) {
      confine::send_status(launch_.supervisor, confine::Status::with_text(Kind::kNote, {}, line));
    }
    const confine::ReceivedStatus given =
        confine::await_status(launch_.supervisor, Kind::kAuthority, 1);
    const std::optional<std::string> pem = sys::read_all(given.fds.front().get());
    if (!pem) sys::fail("read the run's certificate authority");
    trust_->add_authority(*pem);
  }

  void enter_limits() {
    const bool has_cgroup =
        confine::await_status(launch_.supervisor, Kind::kLimited).status.value != 0;
    sys::check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
    if (has_cgroup) root_->mount_cgroup();
  }

  void open_terminal(const TerminalSettings& settings) {
    if (!terminal_.open(&settings.modes, settings.size)) sys::fail("create the command's terminal");
    confine::send_status(launch_.supervisor, {.kind = Kind::kTerminal},
                         std::array{terminal_.master.get()});
  }

  void arrange_fds() {
    sys::check(::setsid(), "start a session");
    if (launch_.terminal) open_terminal(*launch_.terminal);
    for (const auto [number, source] : launch_.passed) {
      const int fd = source == PassedFd::kTerminal ? terminal_.slave.get() : source;
      sys::check(fd == number ? ::fcntl(fd, F_SETFD, 0) : ::dup2(fd, number), "pass a descriptor");
    }
  }

  void drop_privileges() {
    confine::drop_capabilities();
    if (::chdir(launch_.view.directory.c_str()) != 0) sys::fail("enter " + launch_.view.directory);
  }

  void offer_ssh_agent() {
    if (launch_.ssh_agent < 0) return;
    const std::string path(kSshAgentPath);
    const std::string step = "offer the ssh agent at " + path;
    if (policy::shows_host(launch_.view.plan, path)) {
      throw sys::SetupError(step, "that directory is the host's",
                            "share only what you need of /run");
    }
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, path.size());
    sys::check(::bind(launch_.ssh_agent, reinterpret_cast<sockaddr*>(&address), sizeof address),
               step);
    sys::check(::chmod(path.c_str(), S_IRUSR | S_IWUSR), step);
    sys::check(::listen(launch_.ssh_agent, SOMAXCONN), step);
    sockets_.push_back(path);
  }

  void apply_landlock() {
    std::vector<int> numbers;
    for (const PassedFd& passed : launch_.passed) numbers.push_back(passed.number);
    confine::restrict_with_landlock(numbers, sockets_, launch_.view.programs, launch_.view.devices);
  }

  void load_seccomp() {
    proc_ = sys::open_at(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
    if (!proc_) sys::fail("open the sandbox's /proc");
    guarded_calls_ = confine::load_filter_with_listener(confine::command_filter(
        launch_.policy.seccomp.kind, launch_.identity.root_caller, !launch_.view.programs.empty()));
  }

  void await_gateway() {
    if (!launch_.policy.network.has_gateway()) return;
    confine::await_status(launch_.gateway, Kind::kLinked);
  }

  void start() {
    const sys::Fd scratch = root_->take_scratch();
    // Failing to send means that the supervisor has died, perhaps before init was tied to it.
    if (!confine::send_status(launch_.supervisor, {.kind = Kind::kStarted},
                              std::array{proc_.get(), scratch.get()})) {
      sys::fail("reach the supervisor");
    }
    if (!launch_.command.empty()) start_first_command();
    // A stream must end when the command closes it.
    sys::close_all_except({launch_.supervisor, launch_.socket_requests, launch_.exec_requests,
                           terminal_.master.get(), terminal_.slave.get(), guarded_calls_.get(),
                           proc_.get(), scratch.get()});
    proc_.reset();
    if (launch_.exec_requests >= 0)
      confine::send_status(launch_.supervisor, {.kind = Kind::kReady});
  }

  void start_first_command() {
    std::vector<std::string> arguments = launch_.command;
    std::vector<std::string> variables;
    for (const auto& [name, value] : launch_.environment) variables.push_back(name + '=' + value);
    std::vector<char*> argv = pointers_to(arguments);
    std::vector<char*> envp = pointers_to(variables);
    const Program program{{argv.data(), arguments.size()}, envp.data(), launch_.users_filter};
    const auto [pid, exec_error, failure] =
        start_command(program, launch_.caller, terminal_.slave.get());
    if (failure.step != nullptr) sys::fail_to_start(failure.step, failure.error);
    command_ = pid;
    if (exec_error != 0) {
      confine::send_status(launch_.supervisor, {.kind = Kind::kNotExecuted, .value = exec_error});
    }
  }

  const InitLaunch& launch_;
  std::vector<std::string> sockets_ = launch_.view.sockets;
  std::optional<netns::NetworkInTheMaking> own_network_;  ///< Where no gateway supplies one.
  std::optional<view::RootBuilder> root_;
  std::optional<view::TrustFiles> trust_;
  PrivateTerminal terminal_;
  sys::Fd proc_;
  sys::Fd guarded_calls_;
  pid_t command_ = -1;
};

}  // namespace

int run_init(const InitLaunch& launch) { return Init(launch).run(); }

}  // namespace cordon::init
