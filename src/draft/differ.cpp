#include "differ.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include "cordon/draft/commands.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "patch_text.hpp"

namespace cordon::draft {
namespace {

constexpr std::uint64_t kMaxPiece = std::uint64_t{4} << 30;

bool read_exactly(int fd, char* bytes, std::size_t size) {
  for (ssize_t count = 0; size > 0; bytes += count, size -= count) {
    if ((count = TEMP_FAILURE_RETRY(::read(fd, bytes, size))) <= 0) return false;
  }
  return true;
}

/// A piece is its length, and then its bytes.
bool send_piece(int fd, std::string_view piece) {
  const std::uint64_t size = piece.size();
  return sys::write_all(fd, {reinterpret_cast<const char*>(&size), sizeof size}) &&
         sys::write_all(fd, piece);
}

bool receive_piece(int fd, std::string& piece) {
  std::uint64_t size = 0;
  if (!read_exactly(fd, reinterpret_cast<char*>(&size), sizeof size) || size > kMaxPiece)
    return false;
  piece.resize(size);
  return read_exactly(fd, piece.data(), size);
}

}  // namespace

Differ::Differ() : helper_(kDifferName) {
  sys::Pipe there = sys::make_pipe();
  sys::Pipe back = sys::make_pipe();
  if (!sys::send_packet(helper_.channel.get(), "-", std::array{there.read.get(), back.write.get()}))
    sys::fail("start " + std::string(kDifferName));
  requests_ = std::move(there.write);
  answers_ = std::move(back.read);
}

Differ::Answer Differ::compare(std::string_view before, std::string_view after) {
  Answer answer;
  if (!send_piece(requests_.get(), before) || !send_piece(requests_.get(), after) ||
      !receive_piece(answers_.get(), answer.old_name) ||
      !receive_piece(answers_.get(), answer.new_name) ||
      !receive_piece(answers_.get(), answer.hunks)) {
    throw sys::SetupError("compare a file", std::string(kDifferName) + " has died",
                          "`cordon diff --json` lists the changes without it");
  }
  return answer;
}

void serve_as_differ() {
  const sys::Fd channel = confine::confine_helper(kDifferName);
  char byte = 0;
  const sys::Packet pipes = sys::receive_packet(channel.get(), {&byte, 1});
  if (pipes.fds.size() != 2) ::_exit(EXIT_FAILURE);
  const int in = pipes.fds[0].get();
  const int out = pipes.fds[1].get();
  for (std::string before, after; receive_piece(in, before) && receive_piece(in, after);) {
    const bool binary = is_binary(before) || is_binary(after);
    send_piece(out, blob_name(before));
    send_piece(out, blob_name(after));
    send_piece(out, binary ? binary_hunks(before, after) : text_hunks(before, after));
  }
  ::_exit(EXIT_SUCCESS);
}

}  // namespace cordon::draft
