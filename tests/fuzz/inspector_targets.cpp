// What the command and its origins send to the inspector.

#include "inspector/git_push.hpp"
#include "inspector/inspection.hpp"
#include "targets.hpp"

namespace cordon::fuzz {
namespace {

using namespace inspector;

constexpr std::string_view kValue = "the-real-value-0123";
constexpr std::string_view kPlaceholder = "placeholder-0000000";

Rulebook rulebook() {
  policy::NetworkPolicy network;
  network.secrets.push_back({.name = "KEY"});
  for (const char* rule : {"https://a.test/api/", "git+https://a.test/app#agent/*"}) {
    network.rules.push_back(policy::Rule::parse_for_secret(rule, "KEY"));
  }
  Rulebook book{.judge = policy::Judge(network), .tell = [](const auto& /*message*/) {}};
  book.vault.set("KEY", std::string(kPlaceholder), std::string(kValue));
  return book;
}

}  // namespace

/// The first byte picks each side's version. The client's bytes follow, then "||" and the origin's.
void exchange(std::string_view input) {
  if (input.empty()) return;
  const std::size_t bar = std::min(input.find("||", 1), input.size());
  const Rulebook book = rulebook();
  const policy::Destination dialled = policy::Destination::parse("a.test:443").value();
  Pipe near;
  Pipe far;
  std::vector<std::unique_ptr<Inspection>> inspections;
  const ClientEnd::Listener listener{
      [&](std::shared_ptr<Exchange> made) {
        inspections.push_back(std::make_unique<Inspection>(book, dialled, true, std::move(made)));
      },
      [](policy::Reason /*reason*/, const std::string& /*detail*/) {}};
  const auto client = ((input[0] & 1) != 0 ? http2_client_end : http1_client_end)(near, listener);
  const auto origin = (input[0] & 2) != 0 ? http2_origin_end(far, true) : http1_origin_end(far);
  const auto settle = [&] {
    for (bool moved = true; moved;) {
      moved = client->step();
      for (const auto& inspection : inspections) {
        moved |= inspection->step();
        if (inspection->wants_origin() && origin->can_take(inspection->exchange())) {
          inspection->send_by(*origin);
          moved = true;
        }
      }
      moved |= origin->step();
    }
  };
  near.in.append(input.substr(1, bar - 1));
  settle();
  far.in.append(input.substr(std::min(bar + 2, input.size())));
  far.end = Pipe::End::kClosed;
  settle();
  // A refusal repeats the client's own path.
  const bool client_knew = input.substr(0, bar).find(kValue) != input.npos;
  require(client_knew || near.out.view().find(kValue) == input.npos,
          "the client never gets the value");
}

void git_push(std::string_view input) {
  const wire::Parsed<git::Push> push = git::parse_push(input);
  git::is_lfs_download(input);
  if (!push.done()) return;
  require(input.substr(0, push.size).ends_with("0000"), "the commands end with a flush");
  require(!git::parse_push(input.substr(0, push.size - 1)).done(), "no part passes for the whole");
  const std::vector<std::string> reasons(push.value.updates.size(), "no");
  require(git::rejection(push.value, reasons).ends_with("0000"), "so does the report");
}

/// The first byte picks the kind of body, and the size of the pieces that it comes in.
void response_body(std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input[0]);
  const std::size_t piece = 1 + choice / 4;
  const Scrubber scrubber = rulebook().vault.scrubber_for({"KEY"});
  const auto kind = static_cast<BodyFilter::Kind>(choice % 4);
  BodyFilter filter(kind);
  Buffer from;
  Buffer to;
  for (std::size_t at = 1; at < input.size(); at += piece) {
    from.append(input.substr(at, piece));
    while (!to.full() && filter.pass(scrubber, from, to, at + piece >= input.size())) continue;
  }
  // In a framed body, a frame's own header can complete the value by chance.
  const bool framed = kind == BodyFilter::Kind::kWebSocket || kind == BodyFilter::Kind::kMessages;
  require(framed || to.view().find(kValue) == input.npos, "the value doesn't pass");
}

}  // namespace cordon::fuzz
