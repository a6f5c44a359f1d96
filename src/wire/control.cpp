#include "cordon/wire/control.hpp"

#include "cordon/wire/bytes.hpp"

namespace cordon::wire::control {
namespace {

// A packet is the message's index in the variant, then its fields in the order given here.
void each_field(Dial& m, auto& codec) { codec(m.id)(m.host, kMaxHost)(m.port)(m.protocol); }
void each_field(Refused& m, auto& codec) {
  codec(m.host, kMaxHost)(m.port)(m.reason)(m.detail, kMaxDetail);
}
void each_field(Closed& m, auto& codec) {
  codec(m.id)(m.bytes_out)(m.bytes_in)(m.bytes_lost)(m.cut);
}
void each_field(Connected& m, auto& codec) { codec(m.id)(m.inspected); }
void each_field(Rejected& m, auto& codec) { codec(m.id)(m.reason); }
void each_field(NeedProtocol& m, auto& codec) { codec(m.id); }
void each_field(Finish& /*m*/, auto& /*codec*/) {}
void each_field(Resolve& m, auto& codec) { codec(m.id)(m.host, kMaxHost)(m.record_type); }
void each_field(Resolved& m, auto& codec) { codec(m.id)(m.found)(m.reply, kMaxDnsReply); }
void each_field(Ask& m, auto& codec) { codec(m.id)(m.host, kMaxHost)(m.port); }
void each_field(Approved& m, auto& codec) { codec(m.id); }
void each_field(AddRule& m, auto& codec) { codec(m.kind)(m.text, kMaxRule); }
void each_field(AddSocket& m, auto& codec) { codec(m.shows_held_syns)(m.open_port); }
void each_field(Commit& m, auto& codec) { codec(m.change)(m.complete); }
void each_field(Inspect& m, auto& codec) { codec(m.id)(m.host, kMaxHost)(m.port); }
void each_field(Seen& m, auto& codec) { codec(m.sight)(m.text, kMaxRule); }

struct Encoder {
  Encoder& operator()(auto number) {
    append(packet, number);
    return *this;
  }
  Encoder& operator()(std::string_view text, std::size_t limit) {
    text = text.substr(0, limit);
    append(packet, static_cast<std::uint16_t>(text.size()));
    packet += text;
    return *this;
  }

  std::string packet;
};

struct Decoder {
  template <typename Number>
  Decoder& operator()(Number& number) {
    if constexpr (std::is_same_v<Number, bool>)
      valid = valid && Reader(reader).number<std::uint8_t>() <= 1;
    number = reader.number<Number>();
    if constexpr (std::is_same_v<Number, Protocol>) valid = valid && number <= Protocol::kOpaque;
    return *this;
  }
  Decoder& operator()(std::string& text, std::size_t limit) {
    text = reader.counted(2);
    valid = valid && text.size() <= limit;
    return *this;
  }

  Reader reader;
  bool valid = true;
};

template <std::size_t kIndex = 0>
std::optional<Message> blank_message(std::size_t index) {
  if constexpr (kIndex == std::variant_size_v<Message>) {
    return std::nullopt;
  } else {
    if (index == kIndex) return Message(std::in_place_index<kIndex>);
    return blank_message<kIndex + 1>(index);
  }
}

}  // namespace

std::string encode(const Message& message) {
  Encoder encoder;
  encoder(static_cast<std::uint8_t>(message.index()));
  std::visit([&](auto copy) { each_field(copy, encoder); }, message);
  return std::move(encoder.packet);
}

std::optional<Message> decode(std::string_view packet) {
  Decoder decoder{Reader(packet)};
  std::optional<Message> message = blank_message(decoder.reader.number<std::uint8_t>());
  if (!message) return std::nullopt;
  std::visit([&](auto& fields) { each_field(fields, decoder); }, *message);
  if (!decoder.valid || !decoder.reader.ok() || !decoder.reader.rest().empty()) return std::nullopt;
  return message;
}

}  // namespace cordon::wire::control
