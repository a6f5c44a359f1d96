#include "cordon/confine/status.hpp"

#include <unistd.h>

#include <chrono>

#include "cordon/sys/channel.hpp"
#include "cordon/sys/exit_codes.hpp"

namespace cordon::confine {
namespace {

void put(std::span<char> field, std::string_view text) {
  text.copy(field.data(), field.size() - 1);
}

}  // namespace

Status Status::with_text(Kind kind, std::string_view step, std::string_view cause) {
  Status status{.kind = kind};
  put(status.step, step);
  put(status.cause, cause);
  return status;
}

Status Status::failure(const std::exception& error) {
  const auto* known = dynamic_cast<const sys::SetupError*>(&error);
  if (known == nullptr) return with_text(Kind::kFailed, "set up the sandbox", error.what());
  Status status = with_text(Kind::kFailed, known->step(), known->cause());
  put(status.remedy, known->remedy());
  status.value = known->error_number();
  return status;
}

sys::SetupError Status::error() const { return {step, cause, remedy, value}; }

bool send_status(int channel, const Status& status, std::span<const int> fds) {
  return sys::send_packet(channel, {reinterpret_cast<const char*>(&status), sizeof status}, fds);
}

std::optional<ReceivedStatus> receive_status(int channel) {
  Status status;
  const std::span buffer(reinterpret_cast<char*>(&status), sizeof status);
  sys::Packet packet = sys::receive_packet(channel, buffer);
  // A peer that left with records unread causes one reset, ahead of what it had sent.
  if (packet.size < 0 && errno == ECONNRESET) packet = sys::receive_packet(channel, buffer);
  if (packet.size != sizeof status) return std::nullopt;
  for (const std::span<char> field : {std::span<char>(status.step), std::span<char>(status.cause),
                                      std::span<char>(status.remedy)}) {
    field.back() = '\0';
  }
  return ReceivedStatus{status, std::move(packet.fds)};
}

ReceivedStatus await_status(int channel, Status::Kind kind, std::size_t fd_count) {
  std::optional<ReceivedStatus> received = receive_status(channel);
  if (!received) ::_exit(sys::kExitFailure);
  if (received->status.kind != kind || received->fds.size() != fd_count) {
    throw sys::SetupError("hear from cordon's other processes", "a descriptor was lost on the way",
                          "raise the limit on open files (ulimit -n)");
  }
  return std::move(*received);
}

void run_step(int channel, bool timed, std::string_view name, const std::function<void()>& action) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  try {
    action();
  } catch (const std::exception& error) {
    send_status(channel, Status::failure(error));
    ::_exit(sys::kExitFailure);
  }
  if (!timed) return;
  Status status = Status::with_text(Status::Kind::kTimed, name);
  status.value = static_cast<int>(duration_cast<microseconds>(steady_clock::now() - start).count());
  send_status(channel, status);
}

}  // namespace cordon::confine
