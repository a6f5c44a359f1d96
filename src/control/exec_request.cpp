#include "cordon/control/exec_request.hpp"

#include <algorithm>
#include <climits>
#include <csignal>

#include "cordon/policy/text.hpp"

namespace cordon::control {
namespace {

constexpr const char* kStreamKeys[] = {"stdin", "stdout", "stderr"};
constexpr std::string_view kStreamNames[] = {"null", "pipe", "terminal", "stdout", "descriptor"};
constexpr std::uint64_t kMaxTimeoutMs = std::uint64_t{100} * 365 * 24 * 3600 * 1000;

constexpr std::pair<const char*, tcflag_t termios::*> kModes[] = {{"input", &termios::c_iflag},
                                                                  {"output", &termios::c_oflag},
                                                                  {"control", &termios::c_cflag},
                                                                  {"local", &termios::c_lflag}};

winsize size_in(const Json& fields) {
  return {
      .ws_row = static_cast<unsigned short>(number_at(fields, "rows", USHRT_MAX).value_or(24)),
      .ws_col = static_cast<unsigned short>(number_at(fields, "columns", USHRT_MAX).value_or(80))};
}

termios modes_in(const Json& fields) {
  termios modes{};
  for (const auto& [key, flags] : kModes)
    modes.*flags = number_at(fields, key, UINT_MAX).value_or(0);
  const Json* characters = find(fields, "characters");
  if (characters == nullptr || !characters->is_array() || characters->size() > NCCS ||
      !std::ranges::all_of(*characters, &Json::is_number_unsigned)) {
    refuse_field("characters", "the numbers of c_cc");
  }
  std::ranges::transform(*characters, modes.c_cc, [](const Json& c) { return c.get<cc_t>(); });
  return modes;
}

void read_terminal(const Json& request, ExecRequest& exec) {
  const Json* terminal = find(request, "terminal");
  if (terminal == nullptr) return;
  if (!terminal->is_object()) refuse_field("terminal", "an object");
  exec.streams.fill(Stream::kTerminal);
  exec.size = size_in(*terminal);
  exec.wants_master = is_true(*terminal, "descriptor");
  if (const Json* modes = find(*terminal, "modes")) exec.modes = modes_in(*modes);
}

void read_streams(const Json& request, ExecRequest& exec) {
  for (std::size_t number = 0; number < exec.streams.size(); ++number) {
    const std::optional<std::string> name = string_at(request, kStreamKeys[number]);
    if (!name) continue;
    const auto* found = std::ranges::find(kStreamNames, *name);
    const auto stream = static_cast<Stream>(found - kStreamNames);
    if (found == std::end(kStreamNames) || (stream == Stream::kStdout && number != 2) ||
        (stream == Stream::kDescriptor && number != 0)) {
      refuse_field(kStreamKeys[number], R"("null", "pipe" or "terminal")");
    }
    exec.streams[number] = stream;
  }
  if (exec.has_terminal() != (find(request, "terminal") != nullptr)) {
    throw Refusal("invalid", R"("terminal" and a stream that is "terminal" need each other)");
  }
}

void read_variables(const Json& request, ExecRequest& exec) {
  for (std::string& name : strings_at(request, "passed")) exec.passed.insert(std::move(name));
  const Json* variables = find(request, "env");
  if (variables == nullptr) return;
  if (!variables->is_object()) refuse_field("env", "an object");
  for (const auto& [name, value] : variables->items()) {
    if (name.empty() || policy::has(name, '=') || policy::has(name, '\0')) {
      throw Refusal("invalid", policy::in_quotes(name) + " can't be the name of a variable");
    }
    exec.variables[name] = bytes_of(value, name);
  }
}

}  // namespace

ExecRequest ExecRequest::from(const Json& request) {
  ExecRequest exec{.command = strings_at(request, "command"),
                   .is_file_call = is_true(request, "builtin"),
                   .directory = string_at(request, "cwd").value_or(""),
                   .timeout = std::chrono::milliseconds(
                       number_at(request, "timeoutMs", kMaxTimeoutMs).value_or(0))};
  if (exec.command.empty()) refuse_field("command", "a list that starts with a program");
  read_variables(request, exec);
  read_terminal(request, exec);
  read_streams(request, exec);
  if (exec.is_file_call && exec.command.front() == "write" && find(request, "stdin") == nullptr) {
    throw Refusal("invalid", R"(a write without "stdin" would empty the file; ask for "pipe")");
  }
  return exec;
}

Json ExecRequest::json() const {
  Json request = {{"request", "exec"}};
  for (const std::string& word : command) request["command"].push_back(from_bytes(word));
  if (is_file_call) request["builtin"] = true;
  for (const auto& [name, value] : variables) request["env"][name] = from_bytes(value);
  for (const std::string& name : passed) request["passed"].push_back(from_bytes(name));
  if (!directory.empty()) request["cwd"] = from_bytes(directory);
  if (timeout.count() > 0) request["timeoutMs"] = timeout.count();
  for (std::size_t number = 0; number < streams.size(); ++number) {
    request[kStreamKeys[number]] = kStreamNames[static_cast<int>(streams[number])];
  }
  if (!has_terminal()) return request;
  Json& terminal = request["terminal"];
  terminal = {{"rows", size.ws_row}, {"columns", size.ws_col}, {"descriptor", wants_master}};
  if (!modes) return request;
  for (const auto& [key, flags] : kModes) terminal["modes"][key] = (*modes).*flags;
  terminal["modes"]["characters"] = modes->c_cc;
  return request;
}

bool ExecRequest::has_terminal() const {
  return std::ranges::count(streams, Stream::kTerminal) > 0;
}

std::optional<Order> Order::from(std::string_view type, const Json& fields) {
  if (type == "kill") return Order{.kind = Kind::kKill};
  if (type == "resize") return Order{.kind = Kind::kResize, .size = size_in(fields)};
  if (type == "close") {
    const std::uint64_t channel = number_at(fields, "channel", 2).value_or(0);
    if (channel == 0) refuse_field("channel", "1 or 2");
    return Order{.kind = Kind::kClose, .channel = static_cast<Channel>(channel)};
  }
  if (type != "signal") return std::nullopt;
  const int signal = static_cast<int>(number_at(fields, "signal", NSIG - 1).value_or(0));
  if (signal == 0) refuse_field("signal", "a signal's number");
  return Order{.kind = Kind::kSignal, .signal = signal, .to_group = is_true(fields, "group")};
}

}  // namespace cordon::control
