#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "command.hpp"
#include "cordon/config/suggestion.hpp"
#include "cordon/draft/commands.hpp"
#include "cordon/inspector/process.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/ssh/agent.hpp"
#include "cordon/supervisor/gateway_process.hpp"
#include "cordon/supervisor/report.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/message.hpp"
#include "cordon/upstream/upstream.hpp"

namespace cordon::cli {
namespace {

Command find_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const CommandEntry& entry : kCommands) {
    if (entry.name == name) return entry.make();
    names.push_back(entry.name);
  }
  throw policy::Invalid("\"" + std::string(name) + "\" is not one of cordon's commands (" +
                        config::one_of(names) +
                        "); to sandbox a program, write cordon run [OPTIONS] -- COMMAND");
}

/// Keeps cordon's own files from getting the number of a stream that the caller closed. Being
/// close-on-exec, the stand-ins leave it closed for the command.
void occupy_closed_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0)
      sys::check(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  }
}

int dispatch(std::span<const char* const> words) {
  if (words.empty()) {
    sys::write_all(STDERR_FILENO, general_help());
    return supervisor::kExitFailure;
  }
  const std::string_view first = words.front();
  if (first == "--version" || first == "-V") {
    print("cordon " CORDON_VERSION "\n");
    return 0;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    print(words.size() == 1 ? general_help() : command_help(find_command(words[1])));
    return 0;
  }
  const Command command = find_command(first);
  const Arguments arguments = parse_arguments(command, words.subspan(1));
  if (!arguments.has(kHelpFlag.name)) return command.main(arguments);
  print(command_help(command));
  return 0;
}

}  // namespace
}  // namespace cordon::cli

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[0]) == cordon::supervisor::kGatewayName) {
    ::_exit(cordon::supervisor::serve_as_gateway(argv[1]));
  }
  // With all of the heap in one piece, init can discard its copy.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_ARENA_MAX, 1);
  int status = cordon::supervisor::kExitFailure;
  try {
    if (argc == 1 && argv[0] == cordon::upstream::kForwarderName)
      cordon::upstream::serve_as_forwarder();
    if (argc == 1 && argv[0] == cordon::inspector::kInspectorName)
      cordon::inspector::serve_as_inspector();
    if (argc == 1 && argv[0] == cordon::ssh::kFilterName) cordon::ssh::serve_as_filter();
    if (argc == 1 && argv[0] == cordon::draft::kDifferName) cordon::draft::serve_as_differ();
    cordon::cli::occupy_closed_streams();
    status = cordon::cli::dispatch({argv + std::min(argc, 1), argv + argc});
  } catch (const std::exception& error) {
    cordon::sys::say(error.what());
  }
  std::fflush(nullptr);
  // A run may leave a thread stuck in a look-up, which must not meet static destructors.
  ::_exit(status);
}
