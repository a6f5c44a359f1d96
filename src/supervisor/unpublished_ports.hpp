#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cordon/policy/judge.hpp"

namespace cordon::supervisor {

/// Finds servers in the sandbox that wait for a visitor who can't come. Test suites are told apart
/// by what they do: they let the kernel pick the port, or soon connect to it themselves.
class UnpublishedPorts {
 public:
  static constexpr std::chrono::seconds kFirstLook{1};
  static constexpr std::chrono::seconds kBetweenLooks{2};

  explicit UnpublishedPorts(const policy::Judge& judge);

  /// Lines about the ports that have listened unused since the last look. `proc` is the sandbox's.
  std::vector<std::string> look(int proc);
  bool has_said_enough() const { return lines_ >= kMaxLines; }

 private:
  static constexpr std::size_t kMaxLines = 3;

  std::string line_about(std::uint16_t port) const;

  bool is_a_service_ = false;
  std::set<std::uint16_t> forwarded_;  ///< To the host.
  long forwarders_ = 0;                ///< The sockets that listen on those.
  std::set<std::uint16_t> settled_;    ///< Published, cordon's own, used inside, or named already.
  std::set<std::uint16_t> listening_;
  std::size_t lines_ = 0;
};

}  // namespace cordon::supervisor
