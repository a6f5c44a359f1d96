#include "service.hpp"

#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <utility>

#include "command.hpp"

namespace cordon::supervisor {
namespace {

constexpr auto kPatienceWithClients = std::chrono::seconds(1);

sys::Fd non_blocking(sys::Fd fd) {
  sys::set_nonblocking(fd.get());
  return fd;
}

}  // namespace

Service::Service(asio::io_context& loop, const RunRequest& run, Sandbox& sandbox,
                 Journal& runs_journal, LiveNetwork& live_network, int sandboxes_proc,
                 std::function<void()> stop_sandbox)
    : io(loop),
      request(run),
      named(*run.named),
      box(sandbox),
      journal(runs_journal),
      network(live_network),
      proc(sandboxes_proc),
      stop(std::move(stop_sandbox)),
      exec_requests(io, non_blocking(std::move(box.exec_requests))),
      tasks(io),
      server_(io, named.listener.fd(),
              [this](control::Connection& client, const control::Json& asked) {
                return handle_request(*this, client, asked);
              }) {
  if (named.idle_timeout.count() > 0) tasks.spawn(stop_when_idle());
  journal.detail("the sandbox's name is " + named.listener.name());
  if (named.on_ready) named.on_ready();
  if (named.is_detached()) {
    tasks.spawn(fill_log(sys::duplicate(named.log_pipe.read.get())));
    tasks.spawn(fill_log(sys::duplicate(named.own_lines.read.get())));
  }
  ::malloc_trim(0);
}

void Service::attempted(const egress::Attempt& attempt) {
  if (commands.empty() || policy::verdict_of(attempt.reason) == policy::Verdict::kAllowed) return;
  const policy::Destination& destination = attempt.destination;
  const bool denied = policy::verdict_of(attempt.reason) == policy::Verdict::kDenied;
  const std::string message = control::text_of({{"type", denied ? "blocked" : "unreachable"},
                                                {"host", policy::host_text(destination.host)},
                                                {"port", destination.port},
                                                {"reason", policy::code_of(attempt.reason)},
                                                {"text", journal.describe(attempt)}});
  for (const auto& [id, command] : commands) command->tell_once(Command::kRefusals, message);
}

void Service::waits(const Question& question, const std::string& line) {
  const std::string message =
      control::text_of({{"type", "waiting"},
                        {"id", question.id},
                        {"host", policy::host_text(question.destination.host)},
                        {"port", question.destination.port},
                        {"text", line}});
  for (const auto& [id, command] : commands) command->tell_once(Command::kQuestions, message);
}

void Service::note(const std::string& line) {
  const std::string message = control::text_of({{"type", "note"}, {"text", line}});
  for (const auto& [id, command] : commands) command->tell_once(Command::kRefusals, message);
}

bool Service::is_ending() const {
  pollfd state{.fd = exec_requests.fd()};
  return has_ended || ::poll(&state, 1, 0) > 0;
}

std::size_t Service::running_commands() const {
  return std::ranges::count_if(commands,
                               [](const auto& entry) { return entry.second->is_running(); });
}

void Service::add_to_log(std::string_view bytes) {
  named.log.add(bytes);
  changed.notify();
}

io::Task<> Service::fill_log(sys::Fd pipe) {
  io::Socket watched(io, std::move(pipe));
  for (bool open = true; open;) {
    open = co_await watched.readable();
    if (named.fill_log()) changed.notify();
    co_await io::pause(kLogPause);
  }
}

io::Task<> Service::stop_when_idle() {
  io::Clock::duration left{};
  while (io::Clock::now() < idle_since_ + named.idle_timeout) {
    left = idle_since_ + named.idle_timeout - io::Clock::now();
    co_await io::pause(left);
    if (running_commands() > 0) keep_awake();
  }
  journal.note("stopped after " + policy::duration_text(named.idle_timeout) +
               " without a command; allow more with --idle-timeout");
  stop();
}

void Service::finish(std::function<void()> done) {
  const std::uint64_t enough = named.log.end() + Log::kKept;
  while (named.is_detached() && named.log.end() < enough && named.fill_log()) continue;
  has_ended = true;
  changed.notify();
  tasks.spawn(see_clients_out(std::move(done)));
}

io::Task<> Service::see_clients_out(std::function<void()> done) {
  const io::Deadline deadline = io::after(kPatienceWithClients);
  co_await server_.drain(deadline);
  done();
}

}  // namespace cordon::supervisor
