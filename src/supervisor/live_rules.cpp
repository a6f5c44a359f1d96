#include "live_rules.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <set>

#include "cordon/config/keys.hpp"
#include "cordon/gateway/gateway.hpp"
#include "cordon/io/socket.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/rule_list.hpp"
#include "cordon/sys/error.hpp"
#include "network_plan.hpp"

namespace cordon::supervisor {
namespace {

using policy::Invalid;
using policy::Rule;
using policy::RuleKind;

constexpr std::chrono::seconds kPatienceWithGateway{5};

[[noreturn]] void refuse(const Rule& rule, const std::string& why) {
  throw Invalid("cannot allow " + rule.text() + ": " + why);
}

/// The deny that leaves nothing of `rule`, perhaps with others, or null.
const Rule* denial_of(const Rule& rule, const std::vector<Rule>& rules) {
  const Rule* denial = nullptr;
  Rule part = rule;
  for (const policy::PortRange ports : rule.ports) {
    part.ports = {ports};
    const auto found = std::ranges::find_if(rules, [&](const Rule& other) {
      return other.kind == RuleKind::kDeny && other.covers(part);
    });
    if (found == rules.end()) return nullptr;
    denial = &*found;
  }
  return denial;
}

}  // namespace

struct LiveRules::Change {
  std::vector<Rule> rules;
  Outcome outcome;
  std::exception_ptr failure;
  bool done = false;
  io::Event finished;
};

LiveRules::LiveRules(asio::io_context& io, const RunRequest& request, Sandbox& box,
                     Journal& journal, Questions& questions)
    : request_(request),
      box_(box),
      journal_(journal),
      questions_(questions),
      first_(*box.judge),
      tasks_(io) {
  if (box.network_offer) tasks_.spawn(take_offer(io));
}

io::Task<> LiveRules::take_offer(asio::io_context& io) {
  busy_ = true;
  io::Socket offer(io, std::move(box_.network_offer));
  co_await offer.readable();
  try {
    steering_.emplace(io, offer.fd(), first_);
  } catch (const sys::SetupError&) {
    steering_.reset();  // The gateway's set-up has failed, and says why.
  }
  busy_ = false;
  turn_.notify();
}

io::Task<LiveRules::Outcome> LiveRules::add(std::vector<Rule> rules) {
  const auto change = std::make_shared<Change>();
  if (rules.empty()) co_return change->outcome;
  change->rules = std::move(rules);
  tasks_.spawn(take_turn(change));
  while (!change->done) co_await change->finished.wait();
  if (change->failure) std::rethrow_exception(change->failure);
  co_return std::move(change->outcome);
}

io::Task<> LiveRules::take_turn(std::shared_ptr<Change> change) {
  while (busy_) co_await turn_.wait();
  busy_ = true;
  try {
    co_await carry_out(*change);
  } catch (const Invalid&) {
    change->failure = std::current_exception();
  } catch (const sys::SetupError&) {
    change->failure = std::current_exception();
  }
  busy_ = false;
  turn_.notify();
  change->done = true;
  change->finished.notify();
}

policy::Judge LiveRules::check(Change& change) const {
  policy::NetworkPolicy next = box_.judge->policy();
  if (!next.has_gateway()) {
    throw Invalid("a sandbox with --net " + std::string(config::word_of(next.mode)) +
                  " has no rules to change; start it again with --net allowlist");
  }
  if (!steering_) sys::fail("reach the sandbox's network", ENETDOWN);
  if (next.rules.size() - launched_with() + change.rules.size() > kMaxAdded) {
    throw Invalid("a running sandbox can gain at most " + std::to_string(kMaxAdded) +
                  " rules; put them in a profile, and start it again");
  }
  std::map<policy::HostPattern, std::set<std::pair<RuleKind, std::string>>> known;
  for (const Rule& rule : change.rules) known[rule.host];
  for (const Rule& rule : next.rules) {
    if (rule.secret.empty() && known.contains(rule.host))
      known[rule.host].emplace(rule.kind, rule.text());
  }
  std::vector<Rule> fresh;
  for (Rule& rule : change.rules) {
    const std::string text = rule.text();
    if (text.size() > wire::control::kMaxRule) throw Invalid("a rule can be at most 8 KiB long");
    if (rule.grants()) check_grant(rule, change.outcome);
    if (!known[rule.host].emplace(rule.kind, text).second) continue;
    next.rules.push_back(rule);
    fresh.push_back(std::move(rule));
  }
  change.rules = std::move(fresh);
  return policy::Judge(std::move(next));
}

void LiveRules::check_grant(const Rule& rule, Outcome& outcome) const {
  const policy::NetworkPolicy& now = box_.judge->policy();
  if (const std::string ceiling = request_.ceiling_against_live_rule(rule); !ceiling.empty()) {
    refuse(rule, "it is more than " + ceiling + " grants; ask for less, or have it granted there " +
                     "and start the sandbox again");
  }
  if (const Rule* denial = denial_of(rule, now.rules)) {
    refuse(rule, "the deny of " + denial->text() + " (" + denial->origin +
                     ") covers it, and a deny lasts as long as the sandbox");
  }
  if (steering_->has_public_range() && names_public_range(rule)) {
    refuse(rule, "this sandbox's names lie in " + gateway::public_range().text() +
                     "; start it again with " + rule.flag());
  }
  if (policy::NetworkPolicy{.rules = {rule}}.inspects() && !box_.inspector) {
    refuse(rule, "it looks inside TLS, which a sandbox must be started for; start it again with " +
                     rule.flag() + ", or allow the whole host");
  }
  if (std::string doubt = policy::doubt_about_methods(rule); !doubt.empty())
    outcome.notes.push_back(std::move(doubt));
  if (now.mode == policy::NetworkMode::kPublic && rule.kind == RuleKind::kAllow) {
    outcome.notes.push_back(rule.text() + " has no effect: --net public allows every public host");
  } else if (rule.narrows()) {
    const auto wider = std::ranges::find_if(now.rules, [&](const Rule& other) {
      return other.grants() && other.kind >= rule.kind && !other.narrows() && other.covers(rule);
    });
    if (wider == now.rules.end()) return;
    outcome.notes.push_back(rule.text() + " narrows nothing: " + wider->text() + " stays allowed");
  }
}

void LiveRules::put_in_force(const policy::Judge& next, Change& change) {
  *box_.judge = next;
  for (const Rule& rule : change.rules) {
    const std::size_t ended = rule.grants() ? 0 : box_.egress->live().end_denied(rule);
    change.outcome.ended += ended;
    change.outcome.added.push_back(rule.text());
    journal_.changed({rule, journal_.now(), ended});
  }
  try {
    if (box_.inspector) box_.inspector->set_policy(next.policy());
  } catch (const sys::SetupError& error) {
    change.outcome.notes.push_back("HTTPS requests still meet the old rules: " +
                                   std::string(error.what()));
  }
}

// A deny holds from the first moment, whatever becomes of the steering: that only makes connect()
// fail sooner. An allow changes nothing until all that it needs is there.
io::Task<> LiveRules::carry_out(Change& change) {
  const policy::Judge next = check(change);
  if (change.rules.empty()) co_return;
  egress::Live& network = box_.egress->live();
  const bool grants = change.rules.front().grants();
  std::vector<egress::GatewaySocket> sockets;
  if (grants) sockets = co_await steering_->follow(next);
  network.send_change(change.rules, std::move(sockets));
  put_in_force(next, change);
  questions_.reconsider();
  try {
    if (!grants) co_await steering_->follow(next);
  } catch (const sys::SetupError& error) {
    change.outcome.notes.push_back("a denied connection may open before it is reset: " +
                                   std::string(error.what()));
  }
  const bool confirmed = co_await network.await_change(io::after(kPatienceWithGateway));
  if (confirmed) co_return;
  change.outcome.notes.emplace_back(
      grants ? "the sandbox's gateway hasn't taken up the change, so connections may still fail"
             : "the sandbox's gateway hasn't confirmed the change; it holds all the same");
}

}  // namespace cordon::supervisor
