#include "services.hpp"

#include <algorithm>
#include <cerrno>
#include <ranges>

#include "cordon/policy/text.hpp"
#include "cordon/publish/service_channel.hpp"
#include "cordon/sys/channel.hpp"

namespace cordon::job {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kBetweenConnects{20};
constexpr milliseconds kFirstPauseBetweenChecks{100};
constexpr milliseconds kLongestPauseBetweenChecks{1000};

/// Adds what a readiness check tried to reach, so that --fail-on-denied and --learn see it too.
void add_attempts(StepResult& to, const StepResult& from) {
  constexpr std::size_t kMostRefusals = 4096;
  for (const Refusal& refusal : from.refusals) {
    const auto known = std::ranges::find_if(to.refusals, [&](const Refusal& one) {
      return one.destination == refusal.destination && one.reason == refusal.reason;
    });
    if (known != to.refusals.end()) {
      known->count += refusal.count;
    } else if (to.refusals.size() < kMostRefusals) {
      to.refusals.push_back(refusal);
    } else {
      ++to.refusals_omitted;
    }
  }
  to.refusals_omitted += from.refusals_omitted;
  if (to.violation.empty()) to.violation = from.violation;
  for (const auto& [kind, rules] : from.learnt) to.learnt[kind].insert(rules.begin(), rules.end());
}

}  // namespace

/// The wait for one service to be ready.
struct Services::Wait {
  Running& service;
  Clock::time_point deadline;
  bool cancelled = false;
  std::string obstacle;  ///< Why it isn't ready yet.
  std::optional<StepResult> last_check;
  bool check_cannot_run = false;
};

Services::Services(const Job& job, Log& log, Cancellation& cancellation, StepProcesses& processes,
                   Hooks hooks)
    : job_(job),
      log_(log),
      cancellation_(cancellation),
      processes_(processes),
      hooks_(std::move(hooks)) {}

void Services::add_links(config::CiLayer& ci, const std::string& name) const {
  const auto channel = channels_.find(name);
  for (const std::uint16_t port : job_.step(name).service->ports) {
    ci.services.push_back(
        {policy::lower_case(name), port, channel != channels_.end() ? channel->second : -1});
  }
}

config::CiLayer Services::layer_for(const Step& step) const {
  config::CiLayer ci = job_.ci;
  for (const std::string& name : step.services) add_links(ci, name);
  if (!step.service) return ci;
  for (const std::uint16_t port : step.service->ports) ci.served.push_back({.port = port});
  return ci;
}

config::CiLayer Services::layer_for_check(const Step& step) const {
  config::CiLayer ci = job_.ci;
  ci.publishes = false;
  add_links(ci, step.name);
  for (const std::string& name : step.services) add_links(ci, name);
  return ci;
}

void Services::start(const Step& step) {
  Running& service =
      running_.emplace_back(Running{step, StepOutput(log_, StepOutput::Shown::kByLine, step.name)});
  Wait wait{service, service.start + step.service->ready_timeout};
  log_.wait_only_until(wait.deadline);
  try {
    launch(service);
    const auto listens = [&](std::uint16_t port) { return await_port(wait, port); };
    if (!std::ranges::all_of(step.service->ports, listens) || !await_check(wait)) {
      return give_up(service, wait);
    }
  } catch (const std::exception& error) {
    log_.say(error.what());
    service.process.reset();
    return settle(service, sandbox_error());
  }
  service.ready_after = since(service.start);
  service.is_watched = true;
  settle(service, {.status = Status::kPassed, .output = service.output.tail()});
}

void Services::launch(Running& service) {
  // The far end closes here, so the channel breaks when the service's supervisor has gone.
  sys::ChannelPair channel = sys::make_channel();
  sys::set_nonblocking(channel.near.get());
  sys::set_nonblocking(channel.far.get());
  channels_[service.step.name] = processes_.hold_channel(std::move(channel.near));
  config::CiLayer ci = layer_for(service.step);
  for (policy::Publication& port : ci.served) port.channel = channel.far.get();
  service.process = hooks_.start(service.step, service.step.command, ci, service.output);
}

bool Services::goes_on(Wait& wait) {
  wait.cancelled |= cancellation_.take_new();
  return !wait.cancelled && !wait.service.process->ended() && Clock::now() < wait.deadline;
}

void Services::pause(Wait& wait, Clock::duration time) {
  const Clock::time_point until = std::min(Clock::now() + time, wait.deadline);
  while (goes_on(wait) && Clock::now() < until) await_event(until);
}

bool Services::await_port(Wait& wait, std::uint16_t port) {
  wait.obstacle = "nothing listens on its port " + std::to_string(port);
  while (goes_on(wait)) {
    const sys::Fd answer = publish::request_connection(channels_.at(wait.service.step.name), port);
    while (answer && goes_on(wait)) {
      if (publish::take_connection(answer.get())) return true;
      if (errno != EAGAIN) break;
      await_event(wait.deadline, answer.get());
    }
    pause(wait, kBetweenConnects);
  }
  return false;
}

bool Services::await_check(Wait& wait) {
  const Step& step = wait.service.step;
  if (step.service->ready.empty()) return true;
  wait.obstacle = "its ready.run didn't end";
  for (milliseconds time = kFirstPauseBetweenChecks; goes_on(wait);
       time = std::min(2 * time, kLongestPauseBetweenChecks)) {
    StepOutput output(log_, StepOutput::Shown::kNotAtAll);
    const auto check = hooks_.start(step, step.service->ready, layer_for_check(step), output);
    while (!check->ended() && goes_on(wait)) await_event(wait.deadline);
    const bool finished = check->ended();
    check->kill();
    while (!check->ended()) await_event();
    const StepResult outcome = check->result();
    add_attempts(wait.service.checks, outcome);
    if (finished || !wait.last_check) wait.last_check = outcome;
    if (!finished) break;
    if (outcome.status == Status::kPassed) return true;
    wait.obstacle = "its ready.run failed (" + outcome.problem + ')';
    // A shell gives 127 for a program that is missing, and waiting won't bring that.
    wait.check_cannot_run = is_own_failure(outcome) || outcome.exit_code == sys::kExitNotFound;
    if (wait.check_cannot_run) break;
    pause(wait, time);
  }
  return false;
}

void Services::give_up(Running& service, const Wait& wait) {
  if (service.process->ended() && !wait.cancelled) return settle(service, ended_early(service));
  const std::string limit = policy::duration_text(service.step.service->ready_timeout);
  if (!wait.cancelled) {
    if (wait.last_check) service.output.write(Log::kOut, wait.last_check->output);
    log_.say("the service " + service.step.name + " isn't ready" +
             (wait.check_cannot_run ? ": " + wait.obstacle
                                    : " after " + limit + ": " + wait.obstacle +
                                          "; if it needs longer, raise its ready.timeout"));
  }
  end(service);
  StepResult outcome = stopped(service);
  outcome.status = wait.cancelled ? Status::kCancelled : Status::kFailed;
  if (wait.cancelled) {
    outcome.problem.clear();
  } else if (wait.check_cannot_run) {
    outcome.exit_code = wait.last_check->exit_code;
    outcome.problem = is_own_failure(*wait.last_check) ? kSandboxError : "its check can't run";
  } else {
    outcome.exit_code = supervisor::kExitTimeout;
    outcome.problem = "not ready after " + limit;
  }
  settle(service, std::move(outcome));
}

void Services::await_event(Clock::time_point until, int fd) {
  processes_.await_event(until, fd);
  for (Running& service : running_) {
    if (!service.is_watched || !service.process->ended()) continue;
    service.is_watched = false;
    settle(service, ended_early(service));
  }
}

StepResult Services::ended_early(Running& service) {
  StepResult outcome = service.process->result();
  const std::string cause = outcome.problem.empty() ? "exit code 0" : outcome.problem;
  const std::string remedy =
      outcome.problem.empty()        ? "; its command must keep running in the foreground"
      : outcome.problem == kTimedOut ? "; its limits.timeout must cover the steps that follow it"
                                     : "";
  log_.say("the service " + service.step.name + " ended before " +
           (service.ready_after ? "the job did (" : "it was ready (") + cause + ')' + remedy);
  outcome.status = Status::kFailed;
  if (!is_own_failure(outcome)) outcome.problem = "ended early: " + cause;
  return outcome;
}

void Services::end(Running& service) {
  service.is_watched = false;
  service.process->stop();
  log_.wait_only_until(Clock::now() + StepProcess::kGrace);
  while (!service.process->ended()) await_event();
}

StepResult Services::stopped(Running& service) {
  StepResult outcome = service.process->result();
  // However it answers the request to end, that isn't a failure.
  if (!is_own_failure(outcome) && outcome.problem != kTimedOut && outcome.problem != kOutOfMemory) {
    outcome.status = Status::kPassed;
    outcome.problem.clear();
    outcome.exit_code.reset();
  }
  return outcome;
}

bool Services::any_running() const { return std::ranges::any_of(running_, &Running::is_watched); }

void Services::stop_all() {
  if (!any_running()) return;
  await_event(Clock::now());
  for (Running& service : std::views::reverse(running_)) {
    if (!service.is_watched) continue;
    end(service);
    settle(service, service.process->ended_by_itself() ? ended_early(service) : stopped(service));
  }
  log_.wait_only_until(std::nullopt);
}

void Services::settle(Running& service, StepResult outcome) {
  add_attempts(outcome, service.checks);
  if (service.output.withheld()) lose_output(outcome);
  outcome.duration = since(service.start);
  outcome.ready_after = service.ready_after;
  hooks_.settled(service.step, std::move(outcome));
}

}  // namespace cordon::job
