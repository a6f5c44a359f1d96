// Settings that would have no effect: refused where they contradict another, and noted otherwise.

#include <algorithm>
#include <tuple>

#include "cordon/config/keys.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/variable_name.hpp"
#include "resolve_steps.hpp"

namespace cordon::config {
namespace {

using policy::NetworkMode;
using policy::RuleKind;

[[noreturn]] void refuse(const std::string& setting, const std::string& because) {
  throw policy::Invalid(setting + " would have no effect " + because);
}

/// The first setting of `layer` that only a gateway can carry out.
std::optional<std::string> needing_gateway(const Layer& layer) {
  if (!layer.rules.empty()) return cite(layer.rules.front());
  for (const Key& key : keys()) {
    if (key.needs != Key::Needs::kGateway || key.field.origin == nullptr) continue;
    if (const std::string* origin = key.field.origin(layer)) return cite(key.name, "", *origin);
  }
  return std::nullopt;
}

void check_mode(const Layer& layer, const Setting<NetworkMode>& mode, bool overridden) {
  const std::string with = "with " + cite("mode", word_of(mode.value), mode.origin);
  for (const policy::Rule& rule : layer.rules) {
    if (mode.value == NetworkMode::kHost && rule.kind == RuleKind::kDeny) {
      refuse(cite(rule), with + ", which filters nothing; remove it, or use --net public");
    }
    if (mode.value == NetworkMode::kPublic && rule.kind == RuleKind::kAllow && !overridden &&
        !layer.shipped && rule.secret.empty()) {
      refuse(cite(rule),
             with + ", which allows every public host; remove it, or use --net allowlist");
    }
  }
  if (mode.value == NetworkMode::kPublic && layer.ask && layer.ask->value && !overridden) {
    refuse(cite("ask", "", layer.ask->origin),
           with + ", which allows every public host; remove it, or use --net allowlist");
  }
  if (overridden || mode.value == NetworkMode::kAllowlist || mode.value == NetworkMode::kPublic) {
    return;
  }
  if (const auto setting = needing_gateway(layer)) {
    refuse(*setting, with + "; remove it, or use --net allowlist");
  }
  if (mode.value == NetworkMode::kHost && !layer.publish.empty()) {
    const auto& port = layer.publish.front();
    refuse(cite("publish", port.value.text(), port.origin),
           with + ", whose ports are the host's already; remove it");
  }
}

/// The index of the last layer that sets `member`, or the number of layers.
template <typename Member>
std::size_t last_to_set(const Layers& layers, Member member) {
  for (std::size_t i = layers.size(); i-- > 0;) {
    if (layers[i].*member) return i;
  }
  return layers.size();
}

void check_delegation(const Layers& layers) {
  const std::size_t decides = last_to_set(layers, &Layer::upstream);
  if (decides == layers.size() || layers[decides].upstream->value != "none") return;
  for (std::size_t i = decides; i < layers.size(); ++i) {
    const auto rule =
        std::ranges::find(layers[i].rules, RuleKind::kUpstreamResolves, &policy::Rule::kind);
    if (rule == layers[i].rules.end()) continue;
    refuse(cite(*rule), "with " + cite("upstream", "none", layers[decides].upstream->origin) +
                            "; remove it, or name a proxy");
  }
}

void check_asking(const Layers& layers) {
  const std::size_t times = last_to_set(layers, &Layer::ask_timeout);
  // A file serves many runs, so it may set the time for those that ask.
  if (times == layers.size() || !layers[times].ask_timeout->origin.starts_with('-')) return;
  const std::size_t asks = last_to_set(layers, &Layer::ask);
  if (asks < layers.size() && layers[asks].ask->value) return;
  refuse(layers[times].ask_timeout->origin, "while nothing is asked; remove it, or add --ask");
}

void check_ways_in(const Layers& layers) {
  if (!std::ranges::all_of(layers, [](const Layer& layer) { return layer.publish.empty(); }))
    return;
  const std::string because = "while no port is published; remove it, or add --publish";
  for (const Layer& layer : layers) {
    for (const auto& peers : layer.publish_from) {
      refuse(cite("publishFrom", peers.value.text(), peers.origin), because);
    }
    if (const auto& host = layer.advertise_host) {
      refuse(cite("advertiseHost", host->value, host->origin), because);
    }
  }
}

void check_draft(const Layers& layers) {
  const std::size_t named = last_to_set(layers, &Layer::draft);
  if (named == layers.size()) return;
  const auto& [draft, mode] = std::tie(layers[named].draft, layers[named].workspace);
  if (!mode || mode->value == policy::WorkspaceMode::kReview) return;
  refuse(cite("draft", draft->value, draft->origin),
         "with " + cite("workspace", word_of(mode->value), mode->origin) + "; remove one of them");
}

}  // namespace

void refuse_ineffective(const Layers& layers) {
  if (const std::size_t decides = last_to_set(layers, &Layer::mode); decides < layers.size()) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      check_mode(layers[i], *layers[decides].mode, i < decides);
    }
  }
  check_delegation(layers);
  check_asking(layers);
  check_ways_in(layers);
  check_draft(layers);
}

void note_unpassed_variables(Layer& request, const Surroundings& here) {
  const bool drops_proxies = request.network_mode() != NetworkMode::kHost;
  for (const Setting<std::string>& name : request.pass) {
    if (request.set.contains(name.value)) continue;
    const auto note = [&](const char* why) {
      request.notes.push_back(cite("pass", name.value, name.origin) + " has no effect: " + why);
    };
    // In sorted order, the first name from a pattern's stem on matches it if any does.
    const auto first = here.environment.lower_bound(name.value.substr(0, name.value.find('*')));
    if (first == here.environment.end() || !policy::covers_name(name.value, first->first)) {
      // A file serves many runs, so the variables that it names are optional.
      if (name.origin.starts_with('-')) note("no such variable is set");
    } else if (drops_proxies && policy::is_proxy_variable(here.defaults, name.value)) {
      note("cordon goes through your proxy itself; for one inside, use --proxy-env");
    }
  }
}

}  // namespace cordon::config
