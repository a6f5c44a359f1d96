#include "launch.hpp"

#include <unistd.h>

#include <algorithm>

#include "cordon/confine/capabilities.hpp"
#include "cordon/confine/remedy.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/confine/status.hpp"
#include "cordon/control/names.hpp"
#include "cordon/supervisor/gateway_process.hpp"
#include "cordon/supervisor/named.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/view/id_mapping.hpp"
#include "cordon/view/kept_home.hpp"
#include "process_state.hpp"

namespace cordon::supervisor {
namespace {

using Kind = confine::Status::Kind;

class Launcher {
 public:
  Launcher(const RunRequest& request, const init::CallerState& caller, Journal& journal,
           Sandbox& sandbox)
      : request_(request),
        policy_(request.policy),
        journal_(journal),
        box_(sandbox),
        timed_(request.verbosity == Verbosity::kVerbose),
        caller_state_(caller) {}

  void run() {
    static constexpr confine::Step<Launcher> kSetup[] = {
        {"start the inspector", &Launcher::start_inspector},
        {"index the rules and bind published ports", &Launcher::prepare_network},
        {"start making the network", &Launcher::start_gateway},
        {"plan the file system", &Launcher::plan_files},
        {"prepare streams, environment and filter", &Launcher::prepare_command},
        {"prepare the home", &Launcher::prepare_home},
        {"prepare the limits", &Launcher::prepare_limits},
        {"instruct the inspector", &Launcher::instruct_inspector},
        {"create the namespaces", &Launcher::start_init},
        {"map user and group ids", &Launcher::map_ids},
        {"apply the limits", &Launcher::settle_limits},
        {"hand over the authority", &Launcher::send_authority},
    };
    for (const auto& [name, action] : kSetup) {
      const auto start = std::chrono::steady_clock::now();
      (this->*action)();
      journal_.timed(
          "supervisor", name,
          duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - start));
    }
  }

 private:
  /// It goes first, since loading OpenSSL takes longer than any other step.
  void start_inspector() {
    if (!policy_.network.inspects()) return;
    box_.secrets.require_values();
    box_.inspector.emplace();
  }

  void instruct_inspector() {
    if (!box_.inspector) return;
    inspector::Process& inspector = *box_.inspector;
    inspector.set_policy(policy_.network);
    inspector.set_roots(*request_.files);
    box_.secrets.hand_to(inspector, *request_.files);
    std::function<std::vector<std::string>()> refresh;
    if (inspector.has_files()) refresh = [&inspector] { return inspector.reread_files(); };
    box_.egress->inspect_through(inspector.take_control(), std::move(refresh));
  }

  void send_authority() {
    if (!box_.inspector) return;
    const std::string& certificate = box_.inspector->certificate();
    const sys::Pipe pipe = sys::make_pipe();
    if (!sys::write_all(pipe.write.get(), certificate)) sys::fail("pass on the run's authority");
    confine::send_status(box_.init_status.get(), {.kind = Kind::kAuthority},
                         std::array{pipe.read.get()});
  }

  void prepare_network() {
    box_.judge.emplace(policy_.network);
    box_.egress.emplace(*box_.judge, *request_.files);
    if (policy_.ssh_agent) box_.ssh_agent.emplace(caller_, *request_.files);
  }

  /// The network takes as long to make as the files take to plan and mount, so its process goes
  /// first, and is the one to create the user namespace.
  void start_gateway() {
    if (!policy_.network.has_gateway()) return;
    const sys::Fd status = connect(box_.gateway_status);
    const sys::Fd init = connect(init_to_gateway_);
    const sys::Fd control = connect(box_.gateway_control);
    const sys::Fd offer = request_.named != nullptr ? connect(box_.network_offer) : sys::Fd();
    const GatewayLaunch launch{.init = init.get(),
                               .status = status.get(),
                               .control = control.get(),
                               .offer = offer.get(),
                               .timed = timed_,
                               .synthetic_range_is_given = request_.synthetic_range_is_given};
    box_.gateway.emplace(start_gateway_process(launch, policy_.network));
    sys::nudge_to_another_cpu(box_.gateway->pid());
  }

  void plan_files() {
    view::ViewRequest wanted{policy_,         request_.defaults,      caller_,
                             *request_.files, request_.guarded_files, request_.home_directories,
                             request_.command};
    if (policy_.files.workspace == policy::WorkspaceMode::kReview) {
      wanted.drafts =
          box_.draft.emplace(policy_.files, caller_, *request_.files, request_.defaults).copies();
    }
    box_.identity = confine::choose_identity(policy_.user);
    plan_view(wanted);
    // With --user the ids are real on the host, and ownership is what it is.
    if (!box_.identity.switches_ids() || policy_.user) return;
    if (auto trees = view::map_owned_trees(box_.view.plan, box_.identity.host)) {
      mapped_trees_ = std::move(*trees);
      return;
    }
    box_.identity = confine::keeping_callers_ids(box_.identity);
    box_.view.kept_home.reset();
    plan_view(wanted);
  }

  void plan_view(const view::ViewRequest& wanted) {
    box_.view = view::plan_view(wanted, box_.identity);
    if (!box_.draft) return;
    const bool quiet = request_.verbosity == Verbosity::kQuiet;
    for (std::string& line : box_.draft->prepare(box_.view.plan, quiet))
      box_.view.notes.push_back(std::move(line));
  }

  void prepare_command() {
    std::vector<init::PassedFd> stand_ins;
    if (const Named* named = request_.named; named != nullptr && named->is_detached()) {
      const int log = named->log_pipe.write.get();
      stand_ins = {{STDIN_FILENO, named->null.get()}, {STDOUT_FILENO, log}, {STDERR_FILENO, log}};
    }
    box_.streams.emplace(policy_, box_.identity, std::move(stand_ins));
    if (auto terminal = Terminal::among(box_.streams->passed())) {
      box_.terminal.emplace(std::move(*terminal));
    }
    const std::string user = view::user_name(caller_);
    policy::Environment own = {
        {"HOME", box_.view.home}, {"PWD", box_.view.directory}, {"USER", user}, {"LOGNAME", user}};
    // --env-all corrects the caller's values, but adds no names.
    for (const char* name : {"PWD", "LOGNAME"}) {
      if (policy_.env.pass_all && !caller_.contains(name)) own.erase(name);
    }
    own.merge(box_.egress->environment());
    own.merge(box_.view.variables);
    if (policy_.ssh_agent) own["SSH_AUTH_SOCK"] = init::kSshAgentPath;
    environment_ = policy::command_environment(policy_, request_.defaults, caller_, own);
    box_.secrets.disguise(environment_);
    box_.secrets.disguise(box_.view);
    view::TrustPlan trust;
    if (box_.inspector) trust = view::plan_trust(box_.view, environment_);
    box_.secrets.add_stand_ins(trust);
    files_ = view::generate_files(policy_.network, box_.view, box_.identity.inside, user);
    files_.trust = std::move(trust);
    if (policy_.ssh_agent) carry_ssh_settings();
    if (policy_.seccomp.kind == policy::SeccompPolicy::Kind::kFile) {
      users_filter_ = confine::compile_filter(policy_.seccomp.filter);
      confine::require_loadable(users_filter_);
    }
  }

  void carry_ssh_settings() {
    box_.ssh_settings =
        ssh::ClientSettings::read(box_.view.home, *request_.files, policy_.files.hidden);
    files_.home.merge(box_.ssh_settings.home_files);
    if (policy::shows_host(box_.view.plan, box_.view.real_home + "/.ssh/config")) return;
    for (const std::string& line : box_.ssh_settings.notes) box_.view.notes.push_back(line);
  }

  void prepare_home() {
    if (box_.view.kept_home) box_.view.kept_home->prepare(box_.view, files_);
  }

  void prepare_limits() { box_.limiter.emplace(policy_.limits, box_.identity.keeps_root_uid()); }

  /// Makes a channel to a child that is about to be forked, and returns the child's end.
  static sys::Fd connect(sys::Fd& ours) {
    sys::ChannelPair pair = sys::make_channel();
    ours = std::move(pair.near);
    return std::move(pair.far);
  }

  void start_init() {
    // Init opens each of the host's trees before it mounts the first.
    require_open_files(
        std::ranges::count(box_.view.plan, policy::Mount::Kind::kHost, &policy::Mount::kind));
    const sys::Fd status = connect(box_.init_status);
    const sys::Fd gateway = std::move(init_to_gateway_);
    const sys::Fd requests =
        policy_.network.publish.empty() ? sys::Fd() : connect(box_.socket_requests);
    const sys::Fd execs = request_.named == nullptr ? sys::Fd() : connect(box_.exec_requests);
    const std::vector<std::string> command = box_.secrets.disguised(request_.command);
    const init::InitLaunch launch{
        .policy = policy_,
        .command = command,
        .environment = environment_,
        .identity = box_.identity,
        .view = box_.view,
        .files = files_,
        .mapped_trees = mapped_trees_,
        .scratch_size = box_.limiter->scratch_size(),
        .users_filter = users_filter_,
        .passed = box_.streams->passed(),
        .terminal = box_.terminal ? std::optional(box_.terminal->settings()) : std::nullopt,
        .caller = caller_state_,
        .supervisor = status.get(),
        .gateway = gateway.get(),
        .socket_requests = requests.get(),
        .ssh_agent = box_.ssh_agent ? box_.ssh_agent->listener.get() : -1,
        .exec_requests = execs.get(),
        .timed = timed_};
    const auto body = [&] {
      replace_arguments(control::kInitName);
      return init::run_init(launch);
    };
    const int cgroup = box_.limiter->cgroup();
    try {
      box_.init.emplace(
          box_.gateway ? sys::Child::start_beside(*box_.gateway, body,
                                                  init::kInitNamespaces & ~CLONE_NEWUSER, cgroup)
                       : sys::Child::start(body, init::kInitNamespaces, cgroup));
    } catch (const sys::SetupError& error) {
      if (!error.remedy().empty()) throw root_cause(error);
      throw root_cause({"create a user namespace", error.cause(), {}, error.error_number()});
    }
    mapped_trees_.clear();
    if (execs) box_.for_commands = {environment_, users_filter_, caller_state_.open_files};
  }

  void map_ids() {
    try {
      confine::map_ids(box_.init->pid(), box_.identity);
    } catch (const sys::SetupError& error) {
      throw root_cause(error);
    }
    confine::send_status(box_.init_status.get(), {.kind = Kind::kMapped});
  }

  /// If a child has failed already, that is why its namespace can't be used.
  sys::SetupError root_cause(const sys::SetupError& error) const {
    for (const sys::Fd* channel : {&box_.gateway_status, &box_.init_status}) {
      if (!*channel) continue;
      sys::set_nonblocking(channel->get());
      while (const auto early = confine::receive_status(channel->get())) {
        if (early->status.kind == Kind::kFailed) return early->status.error();
      }
    }
    return with_remedy(confine::Facility::kUserNamespace, error);
  }

  void settle_limits() {
    box_.limiter->adopt(box_.init->pid(), policy_.network.has_gateway());
    const bool has_cgroup = box_.limiter->settle();
    // Said before the command can write anything.
    for (const auto& lines : {policy_.notes, box_.view.notes}) {
      for (const std::string& line : lines) journal_.note(box_.secrets.names().applied(line));
    }
    for (const auto& [text, despite_quiet] : box_.view.gaps) {
      despite_quiet ? journal_.gap(text) : journal_.note(text);
    }
    if (const auto line = box_.limiter->fallback_notice()) journal_.note(*line);
    if (policy_.seccomp.kind == policy::SeccompPolicy::Kind::kNone) {
      journal_.note("seccomp is off (--seccomp none): only the base filter remains");
    }
    for (const std::string& line : box_.egress->announcements()) journal_.warn(line);
    confine::send_status(box_.init_status.get(),
                         {.kind = Kind::kLimited, .value = has_cgroup ? 1 : 0});
  }

  const RunRequest& request_;
  const policy::Policy& policy_;
  Journal& journal_;
  Sandbox& box_;
  bool timed_;
  const init::CallerState& caller_state_;
  policy::Environment caller_ = policy::parse_environment(::environ);
  policy::Environment environment_;
  view::GeneratedFiles files_;
  std::vector<sock_filter> users_filter_;
  std::vector<sys::Fd> mapped_trees_;
  sys::Fd init_to_gateway_;
};

}  // namespace

void launch(const RunRequest& request, const init::CallerState& caller, Journal& journal,
            Sandbox& sandbox) {
  if (control::seems_sandboxed()) {
    throw sys::SetupError("start a sandbox", "this is one already, and nothing can mount inside it",
                          "run the command as it is, or start cordon outside");
  }
  Launcher(request, caller, journal, sandbox).run();
}

}  // namespace cordon::supervisor
