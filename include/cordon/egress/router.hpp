#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cordon/egress/own_addresses.hpp"
#include "cordon/egress/pac_script.hpp"
#include "cordon/egress/resolver.hpp"
#include "cordon/egress/upstream.hpp"

namespace cordon::egress {

struct Routes {
  std::vector<Route> in_order;  ///< Empty on failure.
  std::string error;
};

/// Picks the ways to a destination that the policy has already allowed.
class Router {
 public:
  static constexpr std::size_t kMaxEvaluations = 8;
  static constexpr std::size_t kMaxWaiting = 1024;
  static constexpr int kMaxQueriesPerEvaluation = 1000;
  static constexpr std::chrono::seconds kEvaluationTime{30};
  static constexpr std::chrono::seconds kKeepAnswers{30};
  static constexpr std::chrono::seconds kCoolDown{60};

  Router(asio::io_context& io, const Upstream& upstream, Resolver& resolver, OwnAddresses& own);

  Task<Routes> routes_to(const policy::Destination& destination, bool plain_http);
  /// Sends the proxy to the end of every list for a while.
  void cool_down(const Proxy& proxy);

 private:
  using Question = std::pair<std::string, std::string>;  ///< URL and host.

  Task<PacOutcome> ask_script(Question question);
  Task<> evaluate_waiting();
  Task<PacOutcome> evaluate(const Question& question);
  Task<std::string> address_for(PacPacket query, std::string name);

  asio::io_context& io_;
  const Upstream& upstream_;
  Resolver& resolver_;
  OwnAddresses& own_;
  std::map<std::string, Clock::time_point> cooling_until_;
  Memo<Question, PacOutcome> answers_;
  std::deque<Question> waiting_;
  std::size_t evaluating_ = 0;
  Tasks tasks_;
};

}  // namespace cordon::egress
