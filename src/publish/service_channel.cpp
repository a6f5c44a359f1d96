#include "cordon/publish/service_channel.hpp"

#include <cerrno>
#include <string>

#include "cordon/io/socket.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/channel.hpp"

namespace cordon::publish {
namespace {

/// Both directions carry one number, and at most one descriptor.
struct Message {
  std::uint16_t number = 0;
  sys::Fd fd;
};

bool send_message(int channel, int number, const sys::Fd& fd) {
  const int sent = fd.get();
  return sys::send_packet(channel, std::to_string(number), {&sent, fd ? 1U : 0U});
}

std::optional<Message> receive_message(int channel) {
  char digits[8];
  sys::Packet packet = sys::receive_packet(channel, digits);
  if (packet.size == 0 || (packet.size < 0 && errno == ECONNRESET)) errno = EPIPE;
  if (packet.size <= 0) return std::nullopt;
  const std::string_view text(digits, packet.size);
  return Message{policy::whole_number<std::uint16_t>(text).value_or(0),
                 packet.fds.empty() ? sys::Fd() : std::move(packet.fds.front())};
}

}  // namespace

sys::Fd request_connection(int channel, std::uint16_t port) {
  sys::ChannelPair answer = io::make_stream_pair();
  if (answer.near && send_message(channel, port, answer.far)) return std::move(answer.near);
  if (errno == ECONNRESET || errno == EBADF) errno = EPIPE;
  return {};
}

sys::Fd take_connection(int answer) {
  std::optional<Message> message = receive_message(answer);
  if (!message) return {};
  // A descriptor that doesn't fit in this process is dropped on the way.
  errno = message->number != 0 ? message->number : EMFILE;
  return std::move(message->fd);
}

std::optional<ConnectionRequest> receive_request(int channel) {
  std::optional<Message> message = receive_message(channel);
  if (!message) return std::nullopt;
  return ConnectionRequest{message->number, std::move(message->fd)};
}

void answer_request(const ConnectionRequest& request, const sys::Fd& socket, int error_number) {
  if (!send_message(request.answer.get(), socket ? 0 : error_number, socket)) {
    send_message(request.answer.get(), errno, {});
  }
}

}  // namespace cordon::publish
