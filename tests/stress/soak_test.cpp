// One named sandbox with a secret, a draft and a home, in use for an hour.

#include <algorithm>
#include <csignal>
#include <map>
#include <optional>
#include <random>
#include <thread>

#include "stress/stress.hpp"

namespace cordon::lab {
namespace {

constexpr int kFiles = 32;
/// What a process may gain between the second quarter of the soak and the last.
constexpr long kSlackKib = 256;
/// A rule lasts as long as the sandbox, in the policy and for the report.
constexpr long kKibForEachRule = 2;

class Soak : public Stress {
 protected:
  /// One process that lasts throughout, with its figures after each round.
  struct Watched {
    std::string name;
    pid_t pid;
    long fds = 0;
    std::vector<long> memory_kib;
  };

  void SetUp() override {
    const std::string keys = make_dir(scratch() + "/origin");
    must(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=origin "
        "-addext subjectAltName=DNS:a.test -keyout key.pem -out cert.pem",
        {.cwd = keys});
    const std::string script = write_file("soak.cjs", read_file(source_dir() + kScript));
    origin_ = spawn({"node", script, "origin", keys}, {.side = Side::kFar});
    ASSERT_TRUE(wait_for_listener(9442, Side::kFar)) << origin_->err();
    for (int i = 0; i < kFiles; ++i) write_file(name_of(i), "yours");
    change_key(0);

    // The command fills the log, which would otherwise grow until it is full.
    sandbox_ = spawn_cordon(
        Args{"start", "work", "--foreground", "--json", "--secret", "KEY@a.test:9442",
             "--secret-file", "KEY=" + scratch() + "/key", "--allow", "a.test:7002"} +
            kKept + Args{"--", "sh", "-c", "head -c 3000000 /dev/zero; exec sleep infinity"},
        {.env = {{"SSL_CERT_FILE", keys + "/cert.pem"}}});
    ASSERT_TRUE(sandbox_->wait_for_out("\n")) << sandbox_->err();
    streams_ = spawn_cordon({"exec", "work", "-q", "node", script, "client"}, {.keep_stdin = true});
    watch_ = spawn({"sh", "-c", "exec cordon watch work >/dev/null"});
    streams_->write("ready\n");
    ASSERT_TRUE(streams_->wait_for_out("ready")) << streams_->err();

    watched_ = {{"supervisor", sandbox_->pid()},
                {"cordon exec", streams_->pid()},
                {"cordon watch", watch_->pid()}};
    for (const ProcessInfo& process : descendants_of(sandbox_->pid())) {
      if (process.name.starts_with("cordon")) watched_.push_back({process.name, process.pid});
    }
    ASSERT_EQ(watched_.size(), 7U) << testing::PrintToString(processes());
    process_count_ = processes().size();
  }

  static std::string name_of(int file) { return "file" + std::to_string(file); }

  static Args exec_of(const std::string& script) {
    return {"exec", "work", "-q", "sh", "-c", script};
  }

  std::string random_bytes(std::size_t most) {
    std::string bytes(random_() % most, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  void change_key(int round) {
    const std::string fresh =
        write_file(scratch() + "/key.new",
                   "ghp_R3alV4lueThatStaysOutside" + std::to_string(1'000'000 + round));
    std::filesystem::rename(fresh, scratch() + "/key");
  }

  /// Writes one file of the draft and its twin in the home, and reads another pair back.
  void use_files(int round) {
    const std::string written = name_of(round % kFiles);
    files_[written] = random_bytes(std::size_t{1} << 17);
    const auto& [read, bytes] = *std::next(files_.begin(), std::ssize(files_) * (round % 7) / 7);
    const Result result =
        cordon(exec_of("tee " + written + " >~/" + written + "; cat " + read + " ~/" + read),
               {.input = files_[written]});
    ASSERT_TRUE(result.status == 0 && result.out == bytes + bytes) << result.status << result.err;
  }

  void end_commands_badly() {
    ASSERT_EQ(cordon({"exec", "work", "no-such-program"}).status, 127);
    ASSERT_EQ(
        cordon({"exec", "work", "--timeout", "1ms", "sh", "-c", "setsid sleep 600 & wait"}).status,
        124);
    ASSERT_EQ(cordon(exec_of("echo to the log &")).status, 0);
  }

  /// A destination is refused, allowed, used and denied, and its open connection ends.
  void change_rules(int round) {
    const std::string number = std::to_string(round);
    // Some changes need new steering, and some only a new policy.
    const std::string host = rules_ % 4 == 0 ? "h" + number + ".test" : kPublicOther;
    const std::string port = std::to_string(rules_ % 4 == 0 ? kGreetingPort : 20'000 + round);
    if (rules_ % 4 != 0) {
      serve_far(20'000 + round, [](Connection& client) {
        client.write("hello\n");
        client.read_to_end();
      });
    }
    const Args listen{"exec", "work", "-q", "bash", "-c", "cat </dev/tcp/" + host + "/" + port};
    ASSERT_NE(cordon(listen).status, 0);
    const Result allowed = cordon({"allow", "work", host + ":" + port});
    ASSERT_TRUE(allowed.status == 0 && allowed.err.empty()) << allowed;
    Process open = spawn_cordon(listen);
    ASSERT_TRUE(open.wait_for_out("hello\n")) << open.err();
    const Result denied = cordon({"deny", "work", host + ":" + port});
    ASSERT_EQ(denied.status, 0) << denied;
    const Result cut = open.wait();
    ASSERT_TRUE(cut.status != 0 && !cut.timed_out) << cut;
    rules_ += 2;
  }

  void kill_a_client(int round) {
    const Args clients[] = {
        exec_of("setsid sleep 600 & yes"),
        exec_of("curl -sS --cacert /run/cordon-ca/authority.pem --limit-rate 4m -T /dev/zero "
                "-H \"Authorization: Bearer $KEY\" https://a.test:9442/ >/dev/null"),
        {"exec", "work", "-q", "bash", "-c", "cat /dev/zero >/dev/tcp/a.test/7002"},
        {"allow", "work", "a.test:7002"},
        {"deny", "work", "b.test"},
        {"watch"},
        {"logs", "-f", "work"},
        {"ps"},
        {"diff"},
    };
    Process client = spawn_cordon(clients[round % std::size(clients)]);
    // Each order of magnitude is as likely, from 0.25 ms to 64 ms.
    const std::size_t span = std::size_t{250} << random_() % 8;
    std::this_thread::sleep_for(std::chrono::microseconds(span + random_() % span));
    client.signal(SIGKILL);
    const Result result = client.wait();
    ASSERT_TRUE(result.signal == SIGKILL || result.status == 0) << result.status << result.err;
    kills_ += result.signal == SIGKILL ? 1 : 0;
  }

  void play(int round) {
    const std::string mark = "<" + std::to_string(round) + ">\n";
    streams_->write(mark);
    if (round % 10 == 0) change_key(round);
    ASSERT_NO_FATAL_FAILURE(use_files(round));
    ASSERT_NO_FATAL_FAILURE(kill_a_client(2 * round));
    if (round % 10 == 1) ASSERT_NO_FATAL_FAILURE(change_rules(round));
    ASSERT_NO_FATAL_FAILURE(end_commands_badly());
    ASSERT_NO_FATAL_FAILURE(kill_a_client(2 * round + 1));
    ASSERT_TRUE(streams_->wait_for_out(mark)) << streams_->err();
    ASSERT_TRUE(wait_until([&] { return processes().size() == process_count_; }))
        << testing::PrintToString(processes());
    clear_logs();
  }

  /// During the warm-up, notes the descriptors. After it, there may be no more.
  void measure(bool is_warm) {
    for (Watched& process : watched_) {
      if (is_warm) {
        ASSERT_TRUE(wait_until([&] { return descriptors_of(process.pid) <= process.fds; }))
            << process.name << ": " << descriptors_of(process.pid) << " descriptors, from "
            << process.fds;
      } else {
        process.fds = std::max(process.fds, descriptors_of(process.pid));
      }
      process.memory_kib.push_back(proc_figure(process.pid, "status", "RssAnon:"));
      ASSERT_GT(process.memory_kib.back(), 0) << process.name << " has ended";
    }
  }

  static long median_of_quarter(const Watched& process, int quarter) {
    const std::ptrdiff_t size = std::ssize(process.memory_kib) / 4;
    const auto start = process.memory_kib.begin() + quarter * size;
    std::vector<long> part(start, start + size);
    std::ranges::sort(part);
    return part[part.size() / 2];
  }

  void expect_flat_memory() {
    for (const Watched& process : watched_) {
      std::printf("%-16s %3ld descriptors; KiB in each quarter: %ld %ld %ld %ld\n",
                  process.name.c_str(), descriptors_of(process.pid), median_of_quarter(process, 0),
                  median_of_quarter(process, 1), median_of_quarter(process, 2),
                  median_of_quarter(process, 3));
      // In a few seconds the heap has not yet met its largest batch.
      const long slack = short_form() ? 16 * kSlackKib : kSlackKib;
      EXPECT_LE(median_of_quarter(process, 3),
                median_of_quarter(process, 1) + slack + kKibForEachRule * rules_ / 2)
          << process.name;
    }
  }

  void expect_every_file_kept() {
    std::string names;
    std::string all;
    for (const auto& [name, bytes] : files_) {
      EXPECT_EQ(read_file(name), "yours");
      names += ' ' + name;
      all += bytes;
    }
    EXPECT_TRUE(sandboxed(kKept, "cat" + names + "; cd; cat" + names).out == all + all);
    EXPECT_EQ(cordon({"apply"}).status, 0);
    EXPECT_TRUE(must("cat" + names) == all);
  }

  static inline const std::string kScript = "/tests/stress/soak.cjs";
  static inline const Args kKept{"--workspace", "review", "--home", "soak"};

  std::optional<Process> origin_;
  std::optional<Process> sandbox_;
  std::optional<Process> streams_;
  std::optional<Process> watch_;
  std::vector<Watched> watched_;
  std::size_t process_count_ = 0;
  std::map<std::string, std::string> files_;
  std::mt19937 random_;
  int rules_ = 0;
  int kills_ = 0;
};

TEST_F(Soak, KeepsEveryByteAndHoldsNoMoreAtTheEnd) {
  // A round each second leaves the machine mostly idle. The short form doesn't pause.
  const int rounds = sized(3600, 24);
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < rounds; ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    ASSERT_NO_FATAL_FAILURE(play(round));
    if (!short_form()) std::this_thread::sleep_until(start + 1s * (round + 1));
    ASSERT_NO_FATAL_FAILURE(measure(round >= sized(60, 12)));
    if ((round + 1) % 60 != 0) continue;
    std::printf("minute %d, KiB:", (round + 1) / 60);
    for (const Watched& process : watched_) std::printf(" %ld", process.memory_kib.back());
    std::printf("\n");
    std::fflush(stdout);
  }
  expect_flat_memory();

  streams_->close_stdin();
  const Result streams = streams_->wait();
  ASSERT_EQ(streams.status, 0) << streams.err;
  std::printf("%s; %d live rules; %d clients killed\n", lines_of(streams.out).back().c_str(),
              rules_, kills_);
  const Result stopped = cordon({"stop", "work"});
  EXPECT_EQ(stopped.status, 0) << stopped << sandbox_->err();
  EXPECT_EQ(watch_->wait().status, 0);
  origin_.reset();
  EXPECT_EQ(testing::PrintToString(survivors()), "{}");
  expect_every_file_kept();
}

}  // namespace
}  // namespace cordon::lab
