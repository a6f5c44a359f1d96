// The requests that start a command, and those that steer one.

#include <algorithm>
#include <memory>
#include <utility>

#include "command.hpp"
#include "cordon/config/added_variable.hpp"
#include "requests.hpp"

namespace cordon::supervisor {
namespace {

using control::Channel;
using control::Connection;
using control::Json;
using control::Order;

/// A client that is still sending input may take a failed write for the end, and miss its answer.
constexpr auto kPatienceWithInput = std::chrono::seconds(2);

/// However the handler ends, as by its cancellation.
struct Release {
  void operator()(Command* command) const { command->release(); }
};

/// Whatever value an exec gives it.
bool holds_placeholder(const policy::Policy& policy, const std::string& variable) {
  return std::ranges::any_of(policy.network.secrets, [&](const policy::Secret& secret) {
    return secret.name == variable && !secret.stands_in_file;
  });
}

void obey(Command& command, const std::string& text) {
  const Json message = control::parse_message(text);
  const std::string type = control::string_at(message, "type").value_or("");
  if (const std::optional<Order> order = Order::from(type, message)) command.obey(*order);
}

io::Task<> take_input(Connection& client, std::shared_ptr<Command> command) {
  std::optional<control::Frame> frame;
  // A terminal has no input to write to before that.
  co_await command->await_started();
  do {
    frame = co_await client.receive();
    if (frame && frame->channel == Channel::kMessage) {
      obey(*command, frame->payload);
    } else if (frame && frame->channel != Channel::kStdin) {
      throw control::Refusal("invalid", "a client sends only on channels 0 and 3");
    } else {
      std::string bytes;
      if (frame) bytes = std::move(frame->payload);
      co_await command->streams().write_input(std::move(bytes));
    }
  } while (frame);
}

/// Null if it has ended.
std::shared_ptr<Command> command_named_in(const Service& service, const Json& request) {
  const std::uint64_t id = control::number_at(request, "id", service.last_command_id).value_or(0);
  if (id == 0) control::refuse_field("id", "that of a command");
  const auto found = service.commands.find(id);
  return found == service.commands.end() ? nullptr : found->second;
}

}  // namespace

io::Task<> handle_exec(Service& service, Connection& client, const Json& request) {
  const control::ExecRequest exec = control::ExecRequest::from(request);
  for (const auto& [name, value] : exec.variables) {
    if (holds_placeholder(service.request.policy, name)) continue;
    config::check_added_variable(service.request, name, value, exec.passed.contains(name));
  }
  const std::shared_ptr<Command> command = Command::start(service, exec, client.take_descriptor());
  std::unique_ptr<Command, Release> until_answered(command.get());
  client.spawn(take_input(client, command));
  std::optional<CommandStreams::Outgoing> frame = co_await command->streams().next();
  while (frame) {
    client.queue(frame->channel, frame->payload, frame->descriptor.get());
    co_await client.flush();
    frame = co_await command->streams().next();
  }
  until_answered.reset();
  const control::Stream input = exec.streams[0];
  if (input != control::Stream::kPipe && input != control::Stream::kTerminal) co_return;
  client.end_sending();
  co_await io::pause(kPatienceWithInput);
}

io::Task<> handle_order(Service& service, Connection& client, const Json& request) {
  const std::optional<Order> order =
      Order::from(control::string_at(request, "request").value_or(""), request);
  const std::shared_ptr<Command> command = command_named_in(service, request);
  if (command && order) command->obey(*order);
  return client.send({{"type", "ok"}});
}

io::Task<> handle_wait(Service& service, Connection& client, const Json& request) {
  const std::shared_ptr<Command> command = command_named_in(service, request);
  if (command) co_await command->await_reported();
  const Json ok = {{"type", "ok"}};
  co_await client.send(ok);
}

}  // namespace cordon::supervisor
