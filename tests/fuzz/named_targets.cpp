// What a client sends to a named sandbox's socket.

#include <string>
#include <vector>

#include "cordon/control/exec_request.hpp"
#include "cordon/control/message.hpp"
#include "targets.hpp"

namespace cordon::fuzz {
namespace {

namespace protocol = cordon::control;

constexpr std::size_t kLimit = 4096;

struct Reading {
  std::vector<protocol::Frame> frames;
  bool refused = false;
  bool operator==(const Reading&) const = default;
};

Reading read_in_pieces(std::string_view input, std::size_t size) {
  Reading reading;
  protocol::FrameReader reader;
  try {
    for (std::size_t at = 0; at < input.size(); at += size) {
      reader.add(input.substr(at, size));
      while (auto frame = reader.next(kLimit)) reading.frames.push_back(std::move(*frame));
      require(reader.buffered() < kLimit + 5, "no more than a frame is kept");
    }
  } catch (const protocol::Refusal&) {
    reading.refused = true;
  }
  return reading;
}

void read_request(const protocol::Frame& frame) {
  const protocol::Json request = protocol::parse_request(frame);
  if (protocol::Order::from(*protocol::string_at(request, "request"), request)) return;
  const protocol::ExecRequest exec = protocol::ExecRequest::from(request);
  require(!exec.command.empty(), "an exec has a program");
  for (const std::string& word : exec.command) {
    require(word.find('\0') == std::string::npos, "no argument is cut short by a NUL");
  }
  for (const auto& [name, value] : exec.variables) {
    require(name.find('=') == std::string::npos && (name + value).find('\0') == std::string::npos,
            "a variable can't spell another");
  }
  const std::string text = protocol::text_of(exec.json());
  require(
      protocol::text_of(protocol::ExecRequest::from(protocol::parse_message(text)).json()) == text,
      "a request reads back as it was written");
}

}  // namespace

void named_request(std::string_view input) {
  const Reading whole = read_in_pieces(input, input.size());
  require(whole == read_in_pieces(input, 1), "frames read the same however they are cut");
  std::string again;
  for (const protocol::Frame& frame : whole.frames) again += encode(frame.channel, frame.payload);
  require(input.starts_with(again), "the frames are the bytes that came");

  std::vector<protocol::Frame> frames = whole.frames;
  frames.push_back({protocol::Channel::kMessage, std::string(input)});
  for (const protocol::Frame& frame : frames) {
    try {
      read_request(frame);
    } catch (const protocol::Refusal& refusal) {
      require(!refusal.code().empty() && *refusal.what() != '\0', "a refusal says why");
    }
  }
}

}  // namespace cordon::fuzz
