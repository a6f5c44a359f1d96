// start, exec, logs and stop.

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "cordon/control/client.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/variable_name.hpp"
#include "cordon/supervisor/exec.hpp"
#include "cordon/supervisor/named.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "launch.hpp"

namespace cordon::cli {
namespace {

using namespace std::chrono_literals;
using policy::Invalid;

std::chrono::milliseconds duration_of(const Arguments& arguments, const std::string& flag) {
  const std::optional<std::string> text = arguments.last(flag);
  try {
    return text ? policy::parse_duration(*text) : 0ms;
  } catch (const Invalid& invalid) {
    throw Invalid(flag + ": " + invalid.what());
  }
}

/// Takes the sandbox's name from the front of the operands.
std::string take_name(Arguments& arguments) {
  if (arguments.operands.empty()) throw Invalid("no sandbox is named; `cordon ps` lists them");
  std::string name = arguments.operands.front();
  arguments.operands.erase(arguments.operands.begin());
  control::check_name(name);
  return name;
}

std::string ended_with(int status) {
  return "the sandbox ended with status " + std::to_string(status);
}

bool supervisor_ends(const control::Client& client, std::chrono::milliseconds patience) {
  pollfd ended{.fd = client.link().pidfd.get(), .events = POLLIN};
  return ::poll(&ended, 1, static_cast<int>(patience.count())) > 0;
}

int start(const Arguments& given) {
  Arguments arguments = given;
  if (arguments.operands.empty())
    throw Invalid("the sandbox needs a name, as in cordon start work");
  const std::string name = take_name(arguments);
  const std::chrono::milliseconds idle_timeout = duration_of(arguments, "--idle-timeout");
  const auto serve = [&](const std::function<void()>& let_go) {
    supervisor::Named named(name);
    named.idle_timeout = idle_timeout;
    named.detach_streams();
    bool was_ready = false;
    const auto before_running = [&](supervisor::RunRequest& request) {
      request.named = &named;
      named.on_ready = [&, lifeline = request.lifeline_fd, events = request.events_fd] {
        const control::Json where = {
            {"name", name}, {"socket", named.listener.path()}, {"pid", ::getpid()}};
        if (arguments.has("--json")) print(control::text_of(where) + '\n');
        named.release_callers_fds({lifeline, events});
        was_ready = true;
        let_go();
      };
    };
    const supervisor::Report report =
        launch(arguments, {.before_running = before_running, .needs_command = false});
    if (was_ready) named.send_summary(report.exit_code, report.lost);
    if (was_ready && !named.was_stopped && !arguments.has("--lifeline")) {
      named.leave_log(ended_with(report.exit_code));
    }
    return report.exit_code;
  };
  return arguments.has("--foreground") ? serve([] {}) : supervisor::run_detached(serve);
}

int exec(const Arguments& given) {
  Arguments arguments = given;
  if (arguments.operands.size() < 2) {
    throw Invalid(
        "cordon exec needs a sandbox's name and a command, as in cordon exec work -- bash; "
        "`cordon ps` lists the names");
  }
  const std::string name = take_name(arguments);
  control::ExecRequest request{.command = std::move(arguments.operands),
                               .directory = arguments.last("-C").value_or(""),
                               .timeout = duration_of(arguments, "--timeout")};
  // The sandbox's are those of the terminal that it was started from, if any.
  for (const char* variable : {"TERM", "COLORTERM"}) {
    const char* value = ::getenv(variable);
    if (value != nullptr && has_terminal()) request.variables[variable] = value;
  }
  for (const std::string& entry : arguments.all("--env")) {
    const std::size_t equals = entry.find('=');
    const std::string variable = entry.substr(0, equals);
    if (equals != std::string::npos) {
      request.variables[variable] = entry.substr(equals + 1);
      continue;
    }
    for (const auto& [own, value] : policy::parse_environment(::environ)) {
      if (!policy::covers_name(variable, own)) continue;
      request.variables[own] = value;
      request.passed.insert(own);
    }
  }
  return supervisor::exec(name, std::move(request), arguments.has("--quiet"));
}

int logs(const Arguments& given) {
  Arguments arguments = given;
  const std::string name = take_name(arguments);
  if (!arguments.operands.empty()) throw Invalid("cordon logs takes one name");
  std::optional<control::Link> link = control::connect_to(name);
  if (const auto left = link ? std::nullopt : control::left_log(name)) {
    print(*left);
    return 0;
  }
  control::Client client =
      link ? control::Client(std::move(*link)) : control::Client::connect(name);
  client.request({{"request", "logs"}, {"follow", arguments.has("--follow")}, {"summary", true}});
  if (!arguments.has("--follow") && !client.wait(10s)) client.answer(1ms);
  bool was_answered = false;
  while (const std::optional<control::Frame> frame = client.receive_frame()) {
    was_answered = true;
    if (frame->channel != control::Channel::kMessage) {
      print(frame->payload);
      continue;
    }
    const std::uint64_t dropped = control::parse_answer(*frame).value("dropped", std::uint64_t{0});
    if (dropped > 0) {
      sys::say(std::to_string(dropped) +
               " older bytes are not shown: the log keeps the last 1 MiB");
    }
    if (const std::optional<control::Json> summary = client.receive()) {
      print(summary->value("text", "") +
            sys::message_line(ended_with(summary->value("exitCode", 0))) + '\n');
    }
    return 0;
  }
  // One that is writing its report takes no more requests, and leaves its log afterwards.
  if (!was_answered && supervisor_ends(client, 30s)) {
    if (const auto left = control::left_log(name)) {
      print(*left);
      return 0;
    }
  }
  throw sys::SetupError("read the log of " + name, "the sandbox has died");
}

/// Returns once the supervisor has gone, and with it the report has been written.
void end_sandbox(control::Client& client) {
  const std::string& name = client.link().name;
  const int supervisor = client.link().pidfd.get();
  const auto ends_after = [&](int signal, std::chrono::milliseconds patience) {
    ::syscall(SYS_pidfd_send_signal, supervisor, signal, nullptr, 0);
    return supervisor_ends(client, patience);
  };
  client.request({{"request", "stop"}, {"summary", true}});
  // It may be suspended, or still in its launch.
  if (!client.wait(200ms)) ends_after(SIGCONT, 0ms);
  if (client.wait(5s)) {
    client.receive();
    // It ends the processes itself, but delivering their last bytes has no time limit.
    if (ends_after(0, 30s)) return;
  }
  if (ends_after(SIGTERM, 5s)) return;
  sys::say("the sandbox " + name + " doesn't answer, so it was killed");
  if (!ends_after(SIGKILL, 10s)) {
    throw sys::SetupError("stop " + name, "its supervisor is stuck in the kernel");
  }
}

/// Repeats what `cordon run` would have said at its end. False if the sandbox has lost data.
bool stop_sandbox(const std::string& name) {
  control::Client client = control::Client::connect(name);
  end_sandbox(client);
  while (client.wait(0ms)) {
    const std::optional<control::Json> message = client.receive();
    if (!message) break;
    if (message->value("type", "") != "summary") continue;
    sys::write_all(STDERR_FILENO, message->value("text", ""));
    return control::strings_at(*message, "lost").empty();
  }
  return true;
}

int stop(const Arguments& arguments) {
  if (arguments.operands.empty()) throw Invalid("no sandbox is named; `cordon ps` lists them");
  int status = 0;
  for (const std::string& name : arguments.operands) {
    try {
      if (!stop_sandbox(name)) status = supervisor::kExitFailure;
    } catch (const std::exception& error) {
      sys::say(error.what());
      status = supervisor::kExitFailure;
    }
  }
  return status;
}

}  // namespace

Command start_command() {
  constexpr std::string_view kGroup = "The sandbox";
  return {
      .name = "start",
      .operands = "NAME [[--] COMMAND [ARG...]]",
      .summary = "Start a named sandbox in the background",
      .examples =
          "cordon start work --profile npm          # then: cordon exec work -- npm ci\n"
          "cordon start web -p 3000 -- npm run dev  # then: cordon logs web\n"
          "cordon start repl --net none --idle-timeout 10m\n",
      .flags = launch_flags({
          {"--idle-timeout", "", "TIME", "Stop once no `cordon exec` has run for this long",
           kGroup},
          {"--json", "", "", "Print the name, the socket's path and the pid once it is ready",
           kGroup},
          {"--foreground", "", "", "Don't return: stay as the sandbox's supervisor", kGroup},
      }),
      .wraps_command = true,
      .main = start,
      .operands_before_command = 1,
  };
}

Command exec_command() {
  return {
      .name = "exec",
      .operands = "NAME [--] COMMAND [ARG...]",
      .summary = "Run a command in a named sandbox",
      .examples =
          "cordon exec work -- bash\n"
          "cordon exec work -C tests -e CI=1 --timeout 5m -- pytest\n",
      .flags = {{"--env", "-e", "NAME[=VALUE]", "Pass a variable of yours, or set one", ""},
                {"-C", "", "DIR", "Start in this directory of the sandbox", ""},
                {"--timeout", "", "TIME", "End the command and all that it started, and exit 124",
                 ""},
                {"--quiet", "-q", "", "Don't mention refusals", ""}},
      .wraps_command = true,
      .main = exec,
      .operands_before_command = 1,
  };
}

Command logs_command() {
  return {
      .name = "logs",
      .operands = "NAME",
      .summary = "Show what a named sandbox has printed in the background",
      .examples = "cordon logs web\ncordon logs --follow web\n",
      .flags = {{"--follow", "-f", "", "Go on until the sandbox ends", ""}},
      .main = logs,
  };
}

Command stop_command() {
  return {
      .name = "stop",
      .operands = "NAME...",
      .summary = "End a named sandbox",
      .examples = "cordon stop work\n",
      .main = stop,
  };
}

}  // namespace cordon::cli
