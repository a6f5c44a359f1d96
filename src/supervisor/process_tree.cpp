#include "process_tree.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cordon/init/exec.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/directory.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::supervisor {
namespace {

constexpr pid_t kInit = 1;

/// The fields of /proc/PID/stat, counted from the one after the name.
enum Field { kState = 0, kParent = 1, kSession = 3, kStartTime = 19, kExitSignal = 35 };

struct Process {
  /// Nothing if it has gone.
  static std::optional<Process> open(int proc, pid_t pid) {
    sys::Fd directory = sys::open_at(proc, std::to_string(pid), O_RDONLY | O_DIRECTORY);
    const std::string stat = directory ? sys::read_file("stat", directory.get()).value_or("") : "";
    // The name may hold anything, parentheses too.
    const auto fields = sys::split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() <= kExitSignal) return std::nullopt;
    const auto number = [&](Field field) {
      return policy::whole_number<std::uint64_t>(fields[field]).value_or(0);
    };
    const auto parent = static_cast<pid_t>(number(kParent));
    return Process{std::move(directory),
                   parent,
                   static_cast<pid_t>(number(kSession)),
                   number(kStartTime),
                   parent == kInit && number(kExitSignal) == init::kMonitorExitSignal,
                   fields[kState] == "Z"};
  }

  /// A process's directory serves as its pidfd, so this reaches no other that gets its number.
  void signal(int number) const {
    ::syscall(SYS_pidfd_send_signal, directory.get(), number, nullptr, 0);
  }

  sys::Fd directory;
  pid_t parent;
  pid_t session;
  std::uint64_t start_time;
  bool is_monitor;
  bool is_zombie;
};

std::vector<pid_t> numbers_in(int proc, const std::string& directory) {
  std::vector<pid_t> numbers;
  const auto entries = sys::list_directory(directory, SIZE_MAX, proc);
  if (!entries) return numbers;
  for (const sys::DirectoryEntry& entry : *entries) {
    if (const auto number = policy::whole_number<pid_t>(entry.name)) numbers.push_back(*number);
  }
  return numbers;
}

class Family {
 public:
  explicit Family(int proc) : proc_(proc) {
    // A kernel without CONFIG_PROC_CHILDREN leaves only a search of all processes.
    if (::faccessat(proc, "1/task/1/children", F_OK, 0) == 0) return;
    searched_.emplace();
    for (const pid_t pid : numbers_in(proc, ".")) {
      if (const auto process = Process::open(proc, pid))
        (*searched_)[process->parent].push_back(pid);
    }
  }

  /// The youngest of each thread's last.
  std::vector<pid_t> children_of(pid_t pid) {
    if (searched_) return (*searched_)[pid];
    std::vector<pid_t> children;
    const std::string tasks = std::to_string(pid) + "/task/";
    for (const pid_t task : numbers_in(proc_, tasks)) {
      const std::string list =
          sys::read_file(tasks + std::to_string(task) + "/children", proc_, SIZE_MAX).value_or("");
      for (const std::string_view word : sys::split(list, ' ')) {
        children.push_back(policy::whole_number<pid_t>(word).value_or(0));
      }
    }
    return children;
  }

 private:
  int proc_;
  std::optional<std::map<pid_t, std::vector<pid_t>>> searched_;
};

}  // namespace

std::uint64_t ticks_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  const auto ticks = static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
  return now.tv_sec * ticks + now.tv_nsec * ticks / 1'000'000'000;
}

void signal_descendants(int proc, pid_t monitor, std::initializer_list<int> signals) {
  // A command that forks without pause must not keep the supervisor here.
  constexpr std::size_t kMaxPerCall = 8192;
  const std::optional<Process> root = Process::open(proc, monitor);
  if (!root || !root->is_monitor) return;
  Family family(proc);
  std::set<pid_t> found = {monitor};
  for (std::vector<pid_t> next = family.children_of(monitor);
       !next.empty() && found.size() < kMaxPerCall;) {
    const pid_t pid = next.back();
    next.pop_back();
    const std::optional<Process> process = Process::open(proc, pid);
    if (!process || !found.contains(process->parent) || !found.insert(pid).second) continue;
    // One that keeps forking and exiting leaves no time to look at its children first. SIGKILL is
    // repeated until the monitor has no child, so they may be missed.
    const bool kills = *signals.begin() == SIGKILL;
    if (kills) process->signal(SIGKILL);
    for (const pid_t child : family.children_of(pid)) next.push_back(child);
    if (kills) continue;
    for (const int signal : signals) process->signal(signal);
  }
}

bool kill_strays(int proc, pid_t monitor, std::uint64_t since) {
  // Its channel closes before its children are given away.
  const std::optional<Process> dying = Process::open(proc, monitor);
  bool none_left = !dying || !dying->is_monitor || dying->is_zombie;
  const std::vector<pid_t> children = Family(proc).children_of(kInit);
  for (auto pid = children.rbegin(); pid != children.rend(); ++pid) {
    const std::optional<Process> process = Process::open(proc, *pid);
    if (!process) none_left = false;  // It may have left a child.
    if (!process || process->parent != kInit || process->is_monitor || process->session == kInit ||
        process->start_time < since) {
      continue;
    }
    process->signal(SIGKILL);
    none_left = false;
  }
  return none_left;
}

}  // namespace cordon::supervisor
