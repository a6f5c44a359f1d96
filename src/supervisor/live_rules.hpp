#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "launch.hpp"
#include "live_steering.hpp"
#include "questions.hpp"

namespace cordon::supervisor {

/// Adds rules to a sandbox that is running, in every place that enforces them. None is ever taken
/// away, so a deny is final.
class LiveRules {
 public:
  static constexpr std::size_t kMaxAdded = 10'000;

  struct Outcome {
    std::vector<std::string> added;
    std::size_t ended = 0;  ///< Connections.
    std::vector<std::string> notes;
  };

  LiveRules(asio::io_context& io, const RunRequest& request, Sandbox& box, Journal& journal,
            Questions& questions);

  /// All of the rules or none; they are of one kind. Changes take turns, and one that has begun is
  /// finished even if its caller is cancelled. Throws policy::Invalid or SetupError.
  io::Task<Outcome> add(std::vector<policy::Rule> rules);

  /// The first rules of the Judge are those of the launch, and this many.
  std::size_t launched_with() const { return first_.policy().rules.size(); }

 private:
  struct Change;

  io::Task<> take_offer(asio::io_context& io);
  io::Task<> take_turn(std::shared_ptr<Change> change);
  io::Task<> carry_out(Change& change);
  /// Drops repeats, and returns the Judge that has the rest.
  policy::Judge check(Change& change) const;
  void check_grant(const policy::Rule& rule, Outcome& outcome) const;
  void put_in_force(const policy::Judge& next, Change& change);

  const RunRequest& request_;
  Sandbox& box_;
  Journal& journal_;
  Questions& questions_;
  const policy::Judge first_;  ///< Keeps alive the policy that the supervisor's parts refer to.
  std::optional<LiveSteering> steering_;
  bool busy_ = false;
  io::Event turn_;
  io::Tasks tasks_;
};

}  // namespace cordon::supervisor
