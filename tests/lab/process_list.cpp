#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <ostream>
#include <thread>

#include "cordon/sys/file.hpp"
#include "lab/spawn.hpp"
#include "lab/suite.hpp"

namespace cordon::lab {
namespace {

// /proc/PID/stat begins "PID (NAME) STATE PARENT", and NAME may hold brackets.
std::optional<ProcessInfo> live_process(const std::string& directory) {
  const std::string stat = sys::read_file(directory + "/stat").value_or("");
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (close == std::string::npos || stat[close + 2] == 'Z' || stat[close + 2] == 'X') return {};
  std::string command = sys::read_file(directory + "/cmdline").value_or("");
  while (command.ends_with('\0')) command.pop_back();
  for (char& c : command) c = c == '\0' ? ' ' : c;
  return ProcessInfo{std::stoi(stat), std::stoi(stat.substr(close + 4)),
                     stat.substr(open + 1, close - open - 1), command};
}

}  // namespace

std::vector<ProcessInfo> processes() {
  suite();  // Outside the lab, /proc would list the whole machine.
  std::vector<ProcessInfo> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const long pid = std::strtol(entry.path().filename().c_str(), nullptr, 10);
    if (pid <= 1 || pid == ::getpid()) continue;
    if (const auto process = live_process(entry.path())) found.push_back(*process);
  }
  return found;
}

std::vector<ProcessInfo> descendants_of(pid_t ancestor) {
  const std::vector<ProcessInfo> all = processes();
  std::vector<ProcessInfo> found;
  for (std::size_t next = 0;; ancestor = found[next++].pid) {
    for (const ProcessInfo& process : all) {
      if (process.parent == ancestor) found.push_back(process);
    }
    if (next == found.size()) return found;
  }
}

std::vector<ProcessInfo> survivors(Duration limit) {
  wait_until([] { return processes().empty(); }, limit);
  return processes();
}

long proc_figure(pid_t pid, const std::string& file, const std::string& label) {
  const std::string text = sys::read_file("/proc/" + std::to_string(pid) + "/" + file).value_or("");
  const std::size_t at = text.find("\n" + label);
  return at == std::string::npos ? 0 : std::stol(text.substr(at + 1 + label.size()));
}

void end_processes() {
  wait_until([] {
    const std::vector<ProcessInfo> left = processes();
    for (const ProcessInfo& process : left) ::kill(process.pid, SIGKILL);
    return left.empty();
  });
}

std::ostream& operator<<(std::ostream& stream, const ProcessInfo& process) {
  return stream << process.pid << " (" << process.name << ") " << process.command;
}

bool wait_until(const std::function<bool()>& condition, Duration limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (Duration pause = 1ms; !condition(); pause = std::min(pause * 2, 20ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace cordon::lab
