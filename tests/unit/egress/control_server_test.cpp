// The test plays a gateway that has been taken over. Its servers are on loopback.

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/resource.h>

#include <array>

#include <asio/io_context.hpp>

#include "cordon/egress/egress.hpp"
#include "cordon/sys/channel.hpp"
#include "cordon/wire/control.hpp"
#include "unit/io/listener.hpp"

namespace cordon::egress {
namespace {

namespace control = wire::control;
using io::Listener;
using io::loopback_listener;
using policy::Reason;

bool is_readable(const sys::Fd& fd) {
  pollfd state{.fd = fd.get(), .events = POLLIN};
  return ::poll(&state, 1, 0) == 1;
}

policy::NetworkPolicy allowing_loopback(std::uint16_t port) {
  const auto rule =
      policy::Rule::parse("127.0.0.1:" + std::to_string(port), policy::RuleKind::kAllowPrivate);
  return {.rules = {rule}, .upstream = "none"};
}

class HostileGateway : public testing::Test, public Observer {
 protected:
  struct Answer {
    control::Message message;
    std::vector<sys::Fd> fds;
  };

  HostileGateway() { egress_.start(io_, std::move(channel_.near), {}, *this); }

  void attempted(const Attempt& attempt) override { attempts_.push_back(attempt); }
  void transferred(const Attempt& /*attempt*/, std::uint64_t out, std::uint64_t in) override {
    bytes_ += out + in;
  }
  void note(const std::string& /*text*/) override {}
  void lost(const std::string& /*text*/) override {}
  void process_gone(const std::string& /*who*/) override { gone_ = true; }

  void send(const control::Message& message) {
    sys::send_packet(channel_.far.get(), control::encode(message));
  }

  bool run_until(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!condition() && io_.run_one_until(deadline) > 0) {
    }
    return condition();
  }

  Answer answer() {
    if (!run_until([this] { return is_readable(channel_.far); }))
      throw std::runtime_error("no answer");
    std::array<char, control::kMaxPacket> buffer{};
    sys::Packet packet = sys::receive_packet(channel_.far.get(), buffer);
    return {control::decode(std::string_view(buffer.data(), packet.size)).value(),
            std::move(packet.fds)};
  }

  Reason rejection_of(const control::Dial& dial) {
    send(dial);
    const Answer reply = answer();
    EXPECT_TRUE(reply.fds.empty());
    return static_cast<Reason>(std::get<control::Rejected>(reply.message).reason);
  }

  control::Dial allowed_dial(std::uint32_t id) const {
    return {id, "127.0.0.1", allowed_.bound.port()};
  }

  Listener allowed_ = loopback_listener();
  Listener other_ = loopback_listener();
  policy::Judge judge_{allowing_loopback(allowed_.bound.port())};
  sys::ChannelPair channel_ = sys::make_channel();
  asio::io_context io_;
  hostfs::HostFiles files_;
  Egress egress_{judge_, files_};
  std::vector<Attempt> attempts_;
  std::uint64_t bytes_ = 0;
  bool gone_ = false;
};

TEST_F(HostileGateway, GetsASocketOnlyForWhatThePolicyAllows) {
  EXPECT_EQ(policy::verdict_of(rejection_of({1, "127.0.0.1", other_.bound.port()})),
            policy::Verdict::kDenied);
  EXPECT_EQ(rejection_of({2, "0x7f.1", allowed_.bound.port()}), Reason::kInvalidHost);
  EXPECT_EQ(attempts_.back().detail, "0x7f.1");
  EXPECT_EQ(rejection_of({3, std::string("127.0.0.1\0x", 11), allowed_.bound.port()}),
            Reason::kInvalidHost);
  EXPECT_FALSE(is_readable(other_.socket));
  EXPECT_FALSE(is_readable(allowed_.socket));

  send(allowed_dial(4));
  EXPECT_EQ(answer().fds.size(), 1);
  EXPECT_TRUE(is_readable(allowed_.socket));
  EXPECT_EQ(attempts_.back().address, "127.0.0.1");
}

TEST_F(HostileGateway, HoldsTheOnlyCopyOfItsSocket) {
  send(allowed_dial(1));
  answer();
  const sys::Fd accepted(::accept4(allowed_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  io_.poll();
  pollfd ended{.fd = accepted.get(), .events = POLLRDHUP};
  EXPECT_EQ(::poll(&ended, 1, 30'000), 1);
}

TEST_F(HostileGateway, CannotCountBytesForAConnectionThatItLacks) {
  send(allowed_dial(1));
  answer();
  for (const std::uint32_t id : {7, 1, 1}) send(control::Closed{id, 10, 5});
  rejection_of({2, "", 1});
  EXPECT_EQ(bytes_, 15);
}

TEST_F(HostileGateway, CannotReportAnAllowedConnection) {
  send(control::Refused{"a.test", 443, static_cast<std::uint8_t>(Reason::kListed), ""});
  EXPECT_TRUE(run_until([this] { return gone_; }));
  EXPECT_TRUE(attempts_.empty());
}

TEST_F(HostileGateway, EndsTheRunByReusingAnId) {
  send(allowed_dial(1));
  send(allowed_dial(1));
  EXPECT_TRUE(run_until([this] { return gone_; }));
}

TEST_F(HostileGateway, EndsTheRunByAnOversizedPacket) {
  sys::send_packet(channel_.far.get(), std::string(control::kMaxPacket + 1, 'x'));
  EXPECT_TRUE(run_until([this] { return gone_; }));
}

TEST_F(HostileGateway, EndsTheRunBySendingADescriptor) {
  const int fd = other_.socket.get();
  sys::send_packet(channel_.far.get(), control::encode(allowed_dial(1)), {&fd, 1});
  EXPECT_TRUE(run_until([this] { return gone_; }));
  EXPECT_FALSE(is_readable(allowed_.socket));
}

TEST_F(HostileGateway, EndsTheRunByNeverReadingItsAnswers) {
  for (std::uint32_t id = 0; id < 100'000 && !gone_; ++id) {
    send(control::Dial{id, "", 1});
    if (id % 32 == 0) io_.poll();
    attempts_.clear();
  }
  EXPECT_TRUE(gone_);
}

TEST_F(HostileGateway, AnswersWaitInOrderWhileTheChannelIsFull) {
  constexpr std::uint32_t kCount = 2000;
  for (std::uint32_t id = 0; id < kCount; ++id) {
    send(control::Dial{id, "", 1});
    io_.poll();
  }
  for (std::uint32_t id = 0; id < kCount; ++id)
    ASSERT_EQ(std::get<control::Rejected>(answer().message).id, id);
}

TEST_F(HostileGateway, RunningOutOfDescriptorsGivesRefusalsThenRecovery) {
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit lowered{static_cast<rlim_t>(sys::duplicate(channel_.far.get()).get()),
                       before.rlim_max};
  for (std::uint32_t round = 0; round < 2; ++round) {  // The first has yet to list own addresses.
    ::setrlimit(RLIMIT_NOFILE, &lowered);
    const Reason reason = rejection_of(allowed_dial(round));
    ::setrlimit(RLIMIT_NOFILE, &before);
    EXPECT_EQ(reason, Reason::kOverloaded);
    send(allowed_dial(round));
    EXPECT_EQ(answer().fds.size(), 1);
  }
}

TEST_F(HostileGateway, FinishWaitsForItsLastReport) {
  send(allowed_dial(1));
  answer();
  bool done = false;
  egress_.finish([&] { done = true; });
  io_.poll();
  EXPECT_FALSE(done);
  send(control::Closed{1, 3, 4});
  channel_.far.reset();
  EXPECT_TRUE(run_until([&] { return done; }));
  EXPECT_EQ(bytes_, 7);
  EXPECT_FALSE(gone_);
}

TEST_F(HostileGateway, IsNotServedAfterStop) {
  send(allowed_dial(1));
  egress_.stop();
  io_.run();
  EXPECT_TRUE(attempts_.empty());
  EXPECT_FALSE(gone_);
}

}  // namespace
}  // namespace cordon::egress
