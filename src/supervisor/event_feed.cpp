#include "event_feed.hpp"

#include <algorithm>

namespace cordon::supervisor {
namespace {

bool wants(const EventFeed::Reader& reader, std::string_view line) {
  constexpr std::string_view kStart = R"({"event":")";
  const std::string_view rest = line.substr(kStart.size());
  return reader.only.empty() || std::ranges::count(reader.only, rest.substr(0, rest.find('"'))) > 0;
}

}  // namespace

std::shared_ptr<EventFeed::Reader> EventFeed::subscribe(std::vector<std::string> only) {
  has_readers();
  auto reader = std::make_shared<Reader>(Reader{.only = std::move(only)});
  readers_.push_back(reader);
  return reader;
}

bool EventFeed::has_readers() {
  std::erase_if(readers_, [](const auto& reader) { return reader.expired(); });
  return !readers_.empty();
}

void EventFeed::publish(std::string_view line) {
  if (!has_readers()) return;
  std::size_t held = 0;
  for (const auto& reader : readers_) held += reader.lock()->bytes;
  for (const auto& each : readers_) {
    Reader& reader = *each.lock();
    if (!wants(reader, line)) continue;
    // One that keeps up isn't made to pay for those that don't.
    const bool has_room =
        reader.bytes == 0 || (reader.bytes < kMaxBytesForOne && held < kMaxBytesForAll);
    if (has_room && reader.lost == 0) {
      add(reader, line);
    } else {
      ++reader.lost;
    }
    reader.changed.notify();
  }
}

void EventFeed::add(Reader& reader, std::string_view line) {
  if (!wants(reader, line)) return;
  const std::string_view members = line.substr(1, line.size() - 2);  // Less "{" and the line end.
  reader.waiting.push_back(R"({"type":"event",)" + std::string(members));
  reader.bytes += reader.waiting.back().size();
}

void EventFeed::end() {
  ended_ = true;
  if (!has_readers()) return;
  for (const auto& reader : readers_) reader.lock()->changed.notify();
}

}  // namespace cordon::supervisor
