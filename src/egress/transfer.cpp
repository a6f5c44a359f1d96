#include "transfer.hpp"

#include <fcntl.h>

#include <algorithm>

namespace cordon::egress {

bool is_denied(const policy::Judge& judge, const Attempt& attempt) {
  const std::optional<policy::Address> address = policy::Address::parse(attempt.address);
  return judge.denies(attempt.destination) ||
         (address && judge.denies({*address, attempt.destination.port}));
}

Transfer::~Transfer() {
  reporter_.live.open_.erase(this);
  if (!closed_) return;
  if (closed_->bytes_out > 0)
    failed(policy::Reason::kTimedOut, "proxy " + asked_proxy_ + " didn't answer");
  announce();

  io::Tally tally{closed_->bytes_out, closed_->bytes_lost, closed_->cut || later_.cut};
  tally.delivered = std::min(tally.delivered, later_.delivered);
  tally.lost = std::max(tally.lost + closed_->bytes_out - tally.delivered, later_.lost);
  reporter_.observer.transferred(attempt, tally.delivered, closed_->bytes_in);
  reporter_.tell_loss(attempt.destination.text(), tally);
}

void Transfer::connected(Attempt made, std::string asked_proxy) {
  attempt = std::move(made);
  asked_proxy_ = std::move(asked_proxy);
  if (asked_proxy_.empty()) announce();
}

bool Transfer::keep(const sys::Fd& socket) {
  if (!reporter_.live.keeps_sockets) return true;
  sys::Fd copy(::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) return false;
  origin.emplace(std::move(copy));
  reporter_.live.open_.insert(this);
  return true;
}

void Transfer::closed(const wire::control::Closed& counts) {
  closed_ = counts;
  reporter_.live.open_.erase(this);
  origin.reset();
}

void Transfer::announce() {
  if (!std::exchange(announced_, true)) reporter_.observer.attempted(attempt);
}

void Transfer::answered(int status) {
  announce();
  const bool is_name = std::holds_alternative<policy::HostName>(attempt.destination.host);
  if (status < 400 || attempt.delegated || !is_name) return;
  const std::string wanted = attempt.destination.text();
  reporter_.note("plain HTTP to " + wanted +
                 " got an error through the proxy, which may have put the address in the Host "
                 "header; if the name matters, add --upstream-resolves " +
                 wanted);
}

void Transfer::failed(policy::Reason reason, const std::string& detail) {
  if (announced_) return;
  attempt.reason = reason;
  attempt.detail = detail;
  announce();
}

void Transfer::overdue() {
  reporter_.note("still waiting for proxy " + asked_proxy_ + " to answer for " +
                 attempt.destination.text());
}

void Transfer::settled(const io::Tally& tally) {
  later_ = {std::min(later_.delivered, tally.delivered), std::max(later_.lost, tally.lost),
            later_.cut || tally.cut};
}

}  // namespace cordon::egress
