// A packed plan is a Header, the filter, room for the pointers of argv and envp, and then the
// directory, the arguments and the variables, each with a NUL. Only the supervisor writes one.

#include "exec_plan.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace cordon::init {
namespace {

struct Header {
  ExecSettings settings;
  std::size_t instructions;
  std::size_t arguments;
  std::size_t variables;
};

}  // namespace

std::string pack(const ExecPlan& plan) {
  Header header;
  std::memset(static_cast<void*>(&header), 0, sizeof header);
  header.settings = plan.settings;
  header.instructions = plan.users_filter.size();
  header.arguments = plan.command.size();
  header.variables = plan.environment.size();
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes.append(reinterpret_cast<const char*>(plan.users_filter.data()),
               plan.users_filter.size_bytes());
  bytes.append((header.arguments + header.variables + 2) * sizeof(char*), '\0');
  bytes.append(plan.directory).push_back('\0');
  for (const std::string& argument : plan.command) bytes.append(argument).push_back('\0');
  for (const auto& [name, value] : plan.environment) {
    bytes.append(name).append("=").append(value).push_back('\0');
  }
  return bytes;
}

std::optional<MappedPlan> map_plan(int file) {
  const auto size = static_cast<std::size_t>(::lseek(file, 0, SEEK_END));
  void* const memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  if (memory == MAP_FAILED) return std::nullopt;
  auto* const header = static_cast<Header*>(memory);
  auto* const filter = reinterpret_cast<sock_filter*>(header + 1);
  auto* const arguments = reinterpret_cast<char**>(filter + header->instructions);
  char** const variables = arguments + header->arguments + 1;
  char* const directory = reinterpret_cast<char*>(variables + header->variables + 1);

  char* text = directory;
  const auto next = [&] { return text += std::strlen(text) + 1; };
  for (char*& argument : std::span(arguments, header->arguments)) argument = next();
  for (char*& variable : std::span(variables, header->variables)) variable = next();
  return MappedPlan{.settings = header->settings,
                    .directory = directory,
                    .program = {.arguments = {arguments, header->arguments},
                                .variables = variables,
                                .users_filter = {filter, header->instructions},
                                .is_file_call = header->settings.is_file_call},
                    .mapping = {static_cast<char*>(memory), size}};
}

}  // namespace cordon::init
