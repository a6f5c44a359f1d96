#include "cordon/control/client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "cordon/sys/channel.hpp"
#include "cordon/sys/error.hpp"

namespace cordon::control {
namespace {

using namespace std::chrono;

constexpr std::size_t kMaxAnswerSize = std::size_t{64} << 20;
constexpr std::size_t kMaxNamesOffered = 8;
constexpr seconds kPatienceForStatus{3};
constexpr std::size_t kAskedAtOnce = 128;

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

/// Nothing if the sandbox has ended meanwhile.
std::optional<Json> status_from(Client& client, steady_clock::time_point deadline) {
  const Link& link = client.link();
  const bool answers = client.wait(ceil<milliseconds>(deadline - steady_clock::now()));
  std::optional<Json> status = answers ? client.receive() : Json{{"pid", link.pid}};
  if (!status) return std::nullopt;
  status->erase("type");
  status->update({{"name", link.name}, {"socket", link.path}, {"answers", answers}});
  return status;
}

}  // namespace

Client Client::connect(const std::string& name) {
  if (std::optional<Link> link = connect_to(name)) return Client(std::move(*link));
  if (seems_sandboxed()) {
    throw sys::SetupError("reach the sandbox " + name, "none can be reached from inside a sandbox",
                          "run this command in a terminal outside");
  }
  const std::vector<std::string> names = list_names();
  std::string remedy;
  for (const std::string& other : names)
    remedy += (remedy.empty() ? "running now: " : ", ") + other;
  if (names.empty()) remedy = "start one with `cordon start " + name + "`";
  if (names.size() > kMaxNamesOffered) remedy = "`cordon ps` lists those that are";
  if (left_log(name)) remedy = "it has ended, and `cordon logs " + name + "` shows its output";
  throw sys::SetupError("reach the sandbox " + name, "no sandbox of that name is running", remedy);
}

void Client::request(Json message, std::span<const int> fds) {
  message["version"] = kVersion;
  const std::string text = text_of(message);
  if (text.size() > kMaxRequestSize) {
    throw Refusal("invalid", "the request is over the limit of 8 MiB; pass less, or use a file");
  }
  const std::string bytes = encode(Channel::kMessage, text);
  // If the sandbox has closed the connection, its reason is waiting to be received.
  const std::size_t first = fds.empty() ? 0 : std::min(bytes.size(), kOutputFrameSize);
  if (first == 0 || sys::send_packet(link_.socket.get(), {bytes.data(), first}, fds)) {
    send_all(link_.socket.get(), std::string_view(bytes).substr(first));
  }
}

bool Client::send(const Json& message) const {
  return send_all(link_.socket.get(), encode(Channel::kMessage, text_of(message)));
}

bool Client::has_frame() {
  if (!ready_) ready_ = reader_.next(kMaxAnswerSize);
  return ready_.has_value();
}

bool Client::read_more() {
  char buffer[2 * kOutputFrameSize];
  sys::Packet packet = sys::receive_packet(link_.socket.get(), buffer);
  if (packet.size <= 0) return false;
  if (!packet.fds.empty()) descriptor_ = std::move(packet.fds.front());
  reader_.add({buffer, static_cast<std::size_t>(packet.size)});
  return true;
}

bool Client::wait(milliseconds patience) {
  pollfd readable{.fd = link_.socket.get(), .events = POLLIN};
  return has_frame() || ::poll(&readable, 1, std::max(static_cast<int>(patience.count()), 0)) > 0;
}

std::optional<Frame> Client::receive_frame() {
  while (!has_frame()) {
    if (!read_more()) return std::nullopt;
  }
  return std::exchange(ready_, std::nullopt);
}

std::optional<Json> Client::receive() {
  while (const std::optional<Frame> frame = receive_frame()) {
    if (frame->channel == Channel::kMessage) return parse_answer(*frame);
  }
  return std::nullopt;
}

Json Client::answer(milliseconds patience) {
  const std::string step = "hear from the sandbox " + link_.name;
  if (patience.count() > 0 && !wait(patience)) {
    throw sys::SetupError(step, "it doesn't answer", "if it is suspended, continue it with fg");
  }
  std::optional<Json> message = receive();
  if (!message) throw sys::SetupError(step, "it has ended");
  return std::move(*message);
}

Json parse_answer(const Frame& frame) {
  Json message = Json::parse(frame.payload, nullptr, false);
  if (string_at(message, "type").value_or("error") != "error") return message;
  throw Refusal(string_at(message, "code").value_or("invalid"),
                string_at(message, "message").value_or("the sandbox's answer can't be read"));
}

std::vector<Json> list_sandboxes() {
  std::vector<Json> statuses;
  std::vector<std::string> names = list_names();
  for (auto name = names.begin(); name != names.end();) {
    std::vector<Client> asked;
    for (; name != names.end() && asked.size() < kAskedAtOnce; ++name) {
      try {
        if (std::optional<Link> link = connect_to(*name)) {
          asked.emplace_back(std::move(*link)).request({{"request", "status"}});
        }
      } catch (const sys::SetupError&) {
        continue;  // What listens there is no sandbox that this process could use.
      }
    }
    const auto deadline = steady_clock::now() + kPatienceForStatus;
    for (Client& client : asked) {
      std::optional<Json> status;
      try {
        status = status_from(client, deadline);
      } catch (const Refusal&) {
        const Link& link = client.link();
        status = {
            {"name", link.name}, {"pid", link.pid}, {"socket", link.path}, {"answers", false}};
      }
      if (status) statuses.push_back(std::move(*status));
    }
  }
  return statuses;
}

}  // namespace cordon::control
