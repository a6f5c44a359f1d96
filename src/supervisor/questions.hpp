#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "cordon/egress/live.hpp"
#include "journal.hpp"

namespace cordon::supervisor {

/// The destinations that wait under --ask. A question is closed by a rule that decides it, by a
/// refusal or by its time-out, and not by its client giving up: a retry joins it.
class Questions {
 public:
  static constexpr std::size_t kMaxOpen = 1024;

  struct Open {
    Question question;
    io::Deadline deadline;
    io::Event answered;
  };

  /// `judge` is the one that live changes replace.
  Questions(const RunRequest& request, const policy::Judge& judge, Journal& journal)
      : request_(request), judge_(judge), journal_(journal) {}

  /// As egress::Live::ask. The gateway's word that a destination may be asked counts for nothing.
  io::Task<std::optional<egress::Attempt>> ask(policy::Destination destination);
  /// Closes those that the rules now decide.
  void reconsider();
  void refuse(std::uint64_t id) { close(id, Answer::kRefused); }
  /// Refuses these and all later ones.
  void end();

  /// By id, so the oldest comes first.
  const std::map<std::uint64_t, std::shared_ptr<Open>>& open() const { return open_; }

 private:
  std::shared_ptr<Open> join(const policy::Destination& destination);
  void close(std::uint64_t id, Answer answer);

  const RunRequest& request_;
  const policy::Judge& judge_;
  Journal& journal_;
  std::map<std::uint64_t, std::shared_ptr<Open>> open_;
  std::map<policy::Destination, std::uint64_t> ids_;
  std::uint64_t last_id_ = 0;
  bool ended_ = false;
};

}  // namespace cordon::supervisor
