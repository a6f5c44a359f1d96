#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cordon/sys/fd.hpp"

namespace cordon::supervisor {

/// The latest refusals, for /run/cordon/blocked and for the summary at the end of a run.
class RefusalList {
 public:
  struct Refusal {
    std::string destination;
    std::string line;  ///< As on stderr.
    std::string flag;  ///< Empty if none would help.
  };

  /// One that is listed already moves to the end.
  void add(Refusal refusal);
  /// The file also shows the first few open questions of --ask, after the refusals.
  void add_waiting(std::uint64_t id, const std::string& line);
  void remove_waiting(std::uint64_t id);
  /// From now on `file` holds the lines, the latest last.
  void show_in(sys::Fd file);

  bool empty() const { return latest_.empty(); }
  /// The destinations and the flags that allow them, in at most two lines.
  std::vector<std::string> summary() const;

 private:
  void write_file() const;

  std::deque<Refusal> latest_;
  std::map<std::uint64_t, std::string> waiting_;
  sys::Fd file_;
};

}  // namespace cordon::supervisor
