// How a connection passes from the gateway's channel to the inspector's.

#include "control_server.hpp"

namespace cordon::egress {

namespace control = wire::control;

void ControlServer::inspect_with(ControlServer& inspector, std::function<void()> before_each) {
  inspector_ = &inspector;
  before_inspecting_ = std::move(before_each);
}

// The gateway never holds the origin's socket, so even a subverted one can't get around a rule.
void ControlServer::interpose(std::uint32_t id, Dialled dialled) {
  Open open = std::move(open_.extract(id).mapped());
  sys::ChannelPair entrance = io::make_stream_pair();
  if (inspector_ == nullptr || !entrance.near || inspector_->open_.size() >= kMaxConnections) {
    return reject(
        id, {dialled.attempt.destination, policy::Reason::kOverloaded, "no inspector can take it"});
  }
  before_inspecting_();
  const std::uint32_t its_id = ++inspector_->last_inspect_id_ | control::kFirstInspectId;
  const policy::Destination destination = dialled.attempt.destination;
  open.connected = true;
  open.transfer->connected(std::move(dialled.attempt), std::move(dialled.asked_proxy));
  inspector_->open_.emplace(its_id, std::move(open));
  inspector_->send({control::Inspect{its_id, policy::host_text(destination.host), destination.port},
                    std::move(dialled.socket), std::move(entrance.far)});
  send({control::Connected{id, true}, std::move(entrance.near)});
}

bool ControlServer::on_seen(const control::Seen& seen) {
  constexpr std::size_t kMaxLearnedRules = 4096;
  if (sightings_ == nullptr) return false;
  if (seen.sight == control::Sight::kNote) {
    reporter_.note(seen.text);
  } else if (seen.sight == control::Sight::kSecret) {
    const auto uses = sightings_->secret_uses.find(seen.text);
    if (uses == sightings_->secret_uses.end()) return false;
    ++uses->second;
  } else if (sightings_->learned_rules.size() < kMaxLearnedRules) {
    sightings_->learned_rules.insert(seen.text);
  } else {
    reporter_.note("the command made more than 4096 different requests; the rest weren't learned");
  }
  return true;
}

}  // namespace cordon::egress
