#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "job.hpp"
#include "step_process.hpp"

namespace cordon::job {

/// The steps that go on running while later ones do.
class Services {
 public:
  struct Hooks {
    /// Starts a sandbox with the step's policy and `ci`. Throws if it can't.
    std::function<std::unique_ptr<StepProcess>(const Step&, const std::vector<std::string>& command,
                                               config::CiLayer ci, StepOutput&)>
        start;
    /// Hears that a service is ready, as passed, and later how it ended.
    std::function<void(const Step&, StepResult)> settled;
  };

  Services(const Job& job, Log& log, Cancellation& cancellation, StepProcesses& processes,
           Hooks hooks);

  /// The job's layer, with the step's own ports and the services that it may reach.
  config::CiLayer layer_for(const Step& step) const;
  /// The same for the command that tells whether a service is ready.
  config::CiLayer layer_for_check(const Step& step) const;

  /// Returns once the service is ready, or has ended.
  void start(const Step& step);
  /// As StepProcesses::await_event. It also names the services that have ended early.
  void await_event(Clock::time_point until = Clock::time_point::max(), int fd = -1);
  bool any_running() const;
  /// Ends them one by one, the last first.
  void stop_all();

 private:
  struct Running {
    const Step& step;
    StepOutput output;
    std::unique_ptr<StepProcess> process;
    Clock::time_point start = Clock::now();
    std::optional<std::chrono::milliseconds> ready_after;
    bool is_watched = false;  ///< Whether await_event is to notice its end.
    StepResult checks;        ///< What its readiness checks tried to reach.
  };
  struct Wait;

  void add_links(config::CiLayer& ci, const std::string& name) const;
  void launch(Running& service);
  bool goes_on(Wait& wait);
  void pause(Wait& wait, Clock::duration time);
  bool await_port(Wait& wait, std::uint16_t port);
  bool await_check(Wait& wait);
  void give_up(Running& service, const Wait& wait);
  void end(Running& service);
  static StepResult stopped(Running& service);
  StepResult ended_early(Running& service);
  void settle(Running& service, StepResult outcome);

  const Job& job_;
  Log& log_;
  Cancellation& cancellation_;
  StepProcesses& processes_;
  Hooks hooks_;
  std::map<std::string, int> channels_;
  std::list<Running> running_;
};

}  // namespace cordon::job
