#include "cordon/io/stream.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "traffic.hpp"

namespace cordon::io {
namespace {

using wire::Progress;
using wire::http::BodyScanner;
using wire::http::Framing;

constexpr std::size_t kReadSize = std::size_t{16} << 10;
// Past the limit on held bytes, a message that fits in this still gets through.
constexpr std::size_t kScarceReadSize = std::size_t{4} << 10;
// A transfer that moved this much at once is worth a pipe.
constexpr std::size_t kBulk = std::size_t{32} << 10;
constexpr std::size_t kSpliceSize = std::size_t{1} << 20;

}  // namespace

void Stream::limit_held_bytes(asio::io_context& io, std::size_t limit) {
  asio::use_service<Traffic>(static_cast<asio::execution_context&>(io)).held_limit = limit;
}

Stream::Stream(asio::io_context& io, sys::Fd fd)
    : traffic_(asio::use_service<Traffic>(static_cast<asio::execution_context&>(io))),
      socket_(io, std::move(fd)) {}

Stream::~Stream() { traffic_.held -= buffered_.size(); }

std::string Stream::take(std::size_t count) {
  std::string taken = buffered_.substr(0, count);
  buffered_.erase(0, count).shrink_to_fit();
  traffic_.held -= taken.size();
  return taken;
}

std::string Stream::peek(std::size_t count) const {
  std::string next(count, '\0');
  next.resize(std::max(::recv(socket_.fd(), next.data(), count, MSG_PEEK | MSG_DONTWAIT), 0L));
  return (buffered_.substr(0, count) + next).substr(0, count);
}

std::uint64_t Stream::unread() const {
  if (socket_.fd() < 0) return queues_at_close_.unread;
  return buffered_.size() + (ended_ ? 0 : queued(socket_.fd(), SIOCINQ).value_or(0));
}

std::uint64_t Stream::unsent() const {
  if (socket_.fd() < 0) return queues_at_close_.unsent;
  return unwritten_ + queued(socket_.fd(), SIOCOUTQNSD).value_or(0);
}

std::uint64_t Stream::unconfirmed() const {
  if (socket_.fd() < 0) return queues_at_close_.unconfirmed;
  return queued(socket_.fd(), SIOCOUTQNSD) ? queued(socket_.fd(), SIOCOUTQ).value_or(0) : 0;
}

Flow Stream::after_empty_read(long result) {
  // The kernel reports a reset once. If a write got it, a read sees what looks like a clean end.
  ended_ = result == 0 && !write_failed_;
  if (result == 0) return ended_ ? Flow::kEnded : Flow::kReadFailed;
  return errno == EAGAIN ? Flow::kOk : Flow::kReadFailed;
}

Task<bool> Stream::await_input() {
  if (!buffered_.empty()) co_return true;
  const Flow flow = co_await read_more();
  co_return flow != Flow::kReadFailed;
}

// Every read follows a wait, even where bytes are ready, so that no connection can hold the loop.
Task<Flow> Stream::read_more(Deadline deadline) {
  char* scratch = traffic_.scratch.get();
  while (co_await socket_.readable(deadline)) {
    const bool scarce = traffic_.held >= traffic_.held_limit;
    if (scarce && buffered_.size() >= kScarceReadSize) co_return Flow::kOverloaded;
    const std::size_t wanted = scarce ? kScarceReadSize - buffered_.size() : kReadSize;
    const long count = ::recv(socket_.fd(), scratch, wanted, MSG_DONTWAIT);
    if (count > 0) {
      buffered_.append(scratch, count);
      traffic_.held += count;
      bytes_read_ += count;
      co_return Flow::kOk;
    }
    if (const Flow flow = after_empty_read(count); flow != Flow::kOk) co_return flow;
  }
  co_return Clock::now() < deadline ? Flow::kReadFailed : Flow::kTimedOut;
}

long Stream::note_sent(long result) {
  if (result < 0 && errno == EAGAIN) return 0;
  write_failed_ = write_failed_ || result < 0;
  bytes_written_ += std::max(result, 0L);
  unwritten_ -= std::min<std::uint64_t>(unwritten_, std::max(result, 0L));
  return result;
}

long Stream::send_some(std::string_view bytes) {
  return note_sent(::send(socket_.fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

Task<bool> Stream::write(std::string bytes, Deadline deadline) {
  unwritten_ += bytes.size();
  for (std::string_view rest = bytes; !rest.empty();) {
    const long count = send_some(rest);
    if (count < 0) co_return false;
    rest.remove_prefix(count);
    if (rest.empty()) break;
    traffic_.held += bytes.size();
    const bool ready = co_await socket_.writable(deadline);
    traffic_.held -= bytes.size();
    if (!ready) co_return false;
  }
  co_return true;
}

// Only what the other socket takes is removed from this one. The rest waits in the kernel, so a
// slow reader costs no memory here, and TCP's own window slows the sender.
Task<Stream::Moved> Stream::copy_some(Stream& to, std::size_t wanted) {
  char* scratch = traffic_.scratch.get();
  wanted = std::min(wanted, Traffic::kScratchSize);
  const long seen = ::recv(socket_.fd(), scratch, wanted, MSG_PEEK | MSG_DONTWAIT);
  if (seen <= 0) co_return Moved{after_empty_read(seen)};
  const long sent = to.send_some({scratch, static_cast<std::size_t>(seen)});
  if (sent < 0) co_return Moved{Flow::kWriteFailed};
  if (sent > 0 && ::recv(socket_.fd(), scratch, sent, MSG_TRUNC | MSG_DONTWAIT) != sent) {
    co_return Moved{Flow::kReadFailed};
  }
  bytes_read_ += sent;
  bool open = true;
  if (sent < seen) open = co_await to.socket_.writable();
  co_return Moved{open ? Flow::kOk : Flow::kWriteFailed, static_cast<std::size_t>(sent)};
}

Task<Stream::Moved> Stream::splice_some(Stream& to, std::size_t wanted, sys::Pipe pipe) {
  const auto splice = [](int from, int into, std::size_t count) {
    return ::splice(from, nullptr, into, nullptr, count, SPLICE_F_NONBLOCK);
  };
  const long taken = splice(socket_.fd(), pipe.write.get(), wanted);
  bytes_read_ += std::max(taken, 0L);
  to.unwritten_ += std::max(taken, 0L);
  // Splicing also gives nothing at urgent data, so telling that from the end is left to a read.
  Moved moved{taken < 0 ? after_empty_read(taken) : Flow::kOk};
  while (moved.flow == Flow::kOk && std::cmp_less(moved.count, taken)) {
    const long sent = to.note_sent(splice(pipe.read.get(), to.socket_.fd(), taken - moved.count));
    bool open = sent >= 0;
    if (open) moved.count += sent;
    if (open && std::cmp_less(moved.count, taken)) open = co_await to.socket_.writable();
    if (!open) moved.flow = Flow::kWriteFailed;
  }
  traffic_.pipes.give_back(std::move(pipe), moved.flow == Flow::kOk);
  co_return moved;
}

Task<Flow> Stream::pass_content(Stream& to, BodyScanner& body) {
  Moved moved;
  while (moved.flow == Flow::kOk && body.content_ahead() > 0) {
    if (!co_await socket_.readable()) co_return Flow::kReadFailed;
    const std::size_t wanted = std::min<std::uint64_t>(body.content_ahead(), kSpliceSize);
    std::optional<sys::Pipe> pipe;
    if (moved.count >= kBulk) pipe = traffic_.pipes.borrow();
    Task<Moved> moving = pipe ? splice_some(to, wanted, std::move(*pipe)) : copy_some(to, wanted);
    moved = co_await std::move(moving);
    body.skip(moved.count);
    const bool goes_on = moved.count >= kBulk && body.content_ahead() > 0;
    if (pipe && !goes_on) traffic_.pipes.drop_spare();
  }
  co_return moved.flow;
}

Task<Flow> Stream::forward(Stream& to, std::string head, BodyScanner body) {
  Flow flow = Flow::kOk;
  while (flow == Flow::kOk) {
    head += take(body.scan(buffered_));
    if (body.progress() == Progress::kInvalid) co_return Flow::kInvalid;
    Task<bool> writing = to.write(std::exchange(head, {}));
    if (!co_await std::move(writing)) co_return Flow::kWriteFailed;
    if (body.progress() == Progress::kDone) break;
    if (ended_) co_return Flow::kEnded;
    if (body.content_ahead() > 0) {
      flow = co_await pass_content(to, body);
    } else {
      flow = co_await read_more();
    }
  }
  co_return flow;
}

Task<Flow> Stream::forward_all(Stream& to) {
  return forward(to, {}, BodyScanner({Framing::Kind::kUntilClose}));
}

void Stream::half_close() { ::shutdown(socket_.fd(), SHUT_WR); }

Task<> Stream::close_gracefully(Deadline deadline) {
  half_close();
  for (Flow flow = Flow::kOk; flow == Flow::kOk;) {
    take(buffered_.size());
    flow = co_await read_more(deadline);
  }
}

Task<> Stream::flush(Deadline deadline) {
  if (queued(socket_.fd(), SIOCOUTQNSD).value_or(0) == 0) co_return;
  // With this mark, the socket counts as writable only when nothing is left unsent.
  const int mark = 1;
  if (::setsockopt(socket_.fd(), SOL_TCP, TCP_NOTSENT_LOWAT, &mark, sizeof mark) != 0) co_return;
  pollfd state{.fd = socket_.fd(), .events = POLLOUT};
  while (::poll(&state, 1, 0) == 0) {
    if (!co_await socket_.writable(deadline)) break;
  }
}

Task<bool> Stream::await_reset() {
  const bool open = co_await socket_.has_error();
  pollfd state{.fd = socket_.fd()};
  co_return open&& ::poll(&state, 1, 0) > 0 && (state.revents & POLLERR) != 0;
}

void Stream::close() {
  queues_at_close_ = {unread(), unsent(), unconfirmed()};
  socket_.close();
}

void Stream::reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket_.fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close();
}

Task<> relay(std::shared_ptr<Stream> from, std::shared_ptr<Stream> to) {
  const Flow flow = co_await from->forward_all(*to);
  if (flow != Flow::kWriteFailed) co_await to->flush(kNever);
  if (flow == Flow::kEnded) to->half_close();
  // A plain close would make a cut-off stream look whole.
  if (flow == Flow::kReadFailed) to->reset();
}

}  // namespace cordon::io
