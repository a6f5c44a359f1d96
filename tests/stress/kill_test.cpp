// SIGKILL at random moments to each process and each command of a named sandbox, a draft and a
// home. Afterwards nothing is left, and both hold exactly what they should.

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <random>
#include <set>
#include <thread>

#include <nlohmann/json.hpp>

#include "cordon/sys/fd.hpp"
#include "stress/stress.hpp"

namespace cordon::lab {
namespace {

using std::chrono::microseconds;
/// The text of each file, which is one line without its line feed.
using Files = std::map<std::string, std::string>;

const Args kKept{"--draft", "fix", "--home", "kept"};
const Args kNamed = Args{"work", "--secret", "KEY@a.test", "--allow", "a.test:7001"} + kKept;
const std::string kFetch = R"(curl -sSf -H "Authorization: $KEY" https://a.test/bytes/999999)";
const std::string kGreeting = "head -n1 </dev/tcp/";
const Options kWithKey{.env = {{"KEY", "a-key-that-stays-outside"}, {"SSH_AUTH_SOCK", "/tmp/a"}}};
/// Prints "./PATH:TEXT" for each file, and "./PATH" for an empty one.
const std::string kList = "grep -r '' .; grep -rL '' .; ";

Files parse(const std::string& listing) {
  Files files;
  for (const std::string& line : lines_of(listing)) {
    const std::size_t colon = std::min(line.find(':'), line.size());
    files[line.substr(2, colon - 2)] += line.substr(std::min(colon + 1, line.size()));
  }
  return files;
}

std::set<std::string> differences(const Files& a, const Files& b) {
  std::vector<std::pair<std::string, std::string>> odd;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(odd));
  std::set<std::string> paths;
  for (const auto& [path, text] : odd) paths.insert(path);
  return paths;
}

class KillAny : public Stress {
 protected:
  /// Finds the victim, given the command that was just started. 0 while there is none.
  using Finder = std::function<pid_t(pid_t command)>;

  static pid_t itself(pid_t command) { return command; }

  /// A process of that name; with `parent`, only a child of that.
  static pid_t find(std::string_view name, pid_t parent = 0) {
    for (const ProcessInfo& process : processes()) {
      if (process.name == name.substr(0, 15) && (parent == 0 || process.parent == parent))
        return process.pid;
    }
    return 0;
  }
  static Finder named(const char* name) {
    return [name](pid_t) { return find(name); };
  }

  void SetUp() override {
    write_etc("hosts", kPublic + " a.test\n");
    for (int i = 0; i < 20; ++i) {
      for (const std::string directory : {"yours/", "edited/", "batch0/"})
        put(directory + std::to_string(i), "0");
    }
    change_settings();
    edit();
    fill_home();
  }

  /// Repeats `attempt` until enough kills have hit, and checks everything after each.
  void repeat(const std::function<void()>& attempt) {
    ASSERT_NO_FATAL_FAILURE(check());
    const std::string before = leftovers();
    while (kills_ < sized(50, 1)) {
      ASSERT_LT(++round_, 200) << "the victim always ends first";
      SCOPED_TRACE(testing::Message() << "round " << round_);
      // The next launch has files to copy, and settings to merge.
      for (int i = 0; i < 20; ++i) put("yours/" + std::to_string(i), std::to_string(round_));
      change_settings();
      ASSERT_NO_FATAL_FAILURE(attempt());
      ASSERT_EQ(testing::PrintToString(survivors(kPatience)), "{}");
      ASSERT_NO_FATAL_FAILURE(check());
      ASSERT_EQ(leftovers(), before);
    }
    std::printf("%d kills in %d attempts\n", kills_, round_);
  }

  /// Runs a command of cordon's, and kills the victim at a random moment of its life. The span to
  /// choose from grows with each hit and shrinks with each miss, so it comes to cover that life.
  Result kill_during(const Args& arguments, const Finder& finder = itself) {
    Process command = spawn_cordon(arguments, kWithKey);
    pid_t pid = 0;
    while ((pid = finder(command.pid())) == 0 && command.running()) std::this_thread::yield();
    const sys::Fd victim(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
    microseconds& span =
        spans_.try_emplace({arguments[0], pid == command.pid()}, 10ms).first->second;
    std::this_thread::sleep_for(microseconds(random_() % span.count()));
    pollfd ended{.fd = victim.get(), .events = POLLIN};
    const bool hit = victim && ::poll(&ended, 1, 0) == 0 &&
                     ::syscall(SYS_pidfd_send_signal, victim.get(), SIGKILL, nullptr, 0) == 0;
    kills_ += hit ? 1 : 0;
    if (pid != 0) span = std::clamp<microseconds>(hit ? span * 6 / 5 : span / 2, 200us, 500ms);
    Result result = command.wait();
    EXPECT_FALSE(result.timed_out) << result;
    return result;
  }

  /// The victim is a part of a sandbox, from its launch to its end.
  void kill_part(const Finder& finder, const Args& flags = {}) {
    repeat([&] {
      const std::string script = ": >" + mark() + "; setsid sleep 999 & " + kFetch + " >/dev/null";
      kill_during(Args{"start", "--foreground"} + kNamed + flags + Args{"--", "sh", "-c", script},
                  finder);
    });
  }

  /// The victim belongs to a request, and the sandbox goes on as before.
  void kill_request(
      const Args& arguments, const Finder& finder = itself,
      const std::function<void()>& then = [] {}) {
    repeat([&] {
      start();
      const std::size_t idle = processes().size();
      kill_during(arguments, finder);
      EXPECT_TRUE(wait_until([&] { return processes().size() == idle; }))
          << testing::PrintToString(processes());
      then();
      EXPECT_EQ(inside(kFetch + " | wc -c").out, "999999\n");
      must("cordon stop work");
    });
  }

  void start() {
    const Result result = cordon(Args{"start", "--json"} + kNamed, kWithKey);
    ASSERT_EQ(result.status, 0) << result;
    supervisor_ = nlohmann::json::parse(result.out).at("pid");
  }
  Result inside(const std::string& script) {
    return cordon({"exec", "work", "bash", "-c", script});
  }

  void put(const std::string& name, const std::string& text) {
    write_file(name, text + '\n');
    yours_[name] = drafted_[name] = text;
  }

  void change_settings() {
    write_file(home() + "/.gitconfig", "[user]\n\tname = " + std::to_string(round_) + '\n');
  }

  Result in_draft(const std::string& script, const Args& flags = {}) {
    Result result = sandboxed(Args{"-q", "--net", "none"} + kKept + flags, script);
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }

  /// Adds, modifies and deletes twenty files each.
  void edit() {
    const std::string text = std::to_string(++edits_);
    in_draft("rm -r batch*; mkdir batch" + text + "; for i in $(seq 0 19); do echo " + text +
             " | tee edited/$i >batch" + text + "/$i; done");
    std::erase_if(drafted_, [](const auto& file) { return file.first.starts_with("batch"); });
    for (int i = 0; i < 20; ++i) {
      for (const std::string& directory : {std::string("edited"), "batch" + text})
        drafted_[directory + '/' + std::to_string(i)] = text;
    }
  }

  void fill_home() {
    in_draft(
        "git config --global own.key kept; mkdir -p ~/cache; "
        "for i in $(seq 100); do echo $i >~/cache/$i; done");
  }

  /// The file that this round's command makes, if it gets that far.
  std::string mark() const { return "mark" + std::to_string(round_); }

  Files drafted_now() { return parse(in_draft(kList + "true").out); }
  Files yours_now() { return parse(sh(kList).out); }

  /// `cordon diff` goes first, since it relies on what the victim has left.
  void check() {
    const Result diff = cordon({"diff", "--json", "--draft", "fix"});
    ASSERT_EQ(diff.status, 0) << diff;
    std::set<std::string> listed;
    const auto answer = nlohmann::json::parse(diff.out);
    for (const auto& change : answer.at("changes")) listed.insert(change.at("path"));

    const Result run = in_draft(kList +
                                    "exec >&2; git config user.name; git config own.key; "
                                    "cd ~/cache; cat $(seq 100) | tr -d '\\n'",
                                {"--name", "work"});
    const Files drafted = parse(run.out);
    if (drafted.contains(mark())) drafted_[mark()] = "";
    std::string home = std::to_string(round_) + "\nkept\n";
    for (int i = 1; i <= 100; ++i) home += std::to_string(i);
    ASSERT_EQ(run.err, home);
    ASSERT_EQ(differences(drafted, drafted_), std::set<std::string>{});
    ASSERT_EQ(differences(yours_now(), yours_), std::set<std::string>{});
    ASSERT_EQ(listed, differences(yours_, drafted_));
  }

  /// Mounts, links, and every file but those of the workspace and its copy. A draft's `incoming`
  /// and a home's `seed` come with the first launch that needs them.
  std::string leftovers() {
    return must("cat /proc/self/mountinfo; ip -br link; find /tmp /var/tmp /run " + home() +
                    " -path '*/drafts/*/files' -prune -o ! -name incoming ! -name seed ! -name "
                    "work.log -print | sort",
                {.as = Caller::kRoot});
  }

  /// Each file is as in one of the two.
  static void expect_between(const Files& now, const Files& before, const Files& after) {
    const std::set<std::string> changed = differences(now, before);
    for (const std::string& path : differences(now, after))
      EXPECT_TRUE(!changed.contains(path) || contains(path, ".cordon-apply-")) << path;
  }

  Files yours_;
  Files drafted_;
  pid_t supervisor_ = 0;

 private:
  std::mt19937 random_;
  /// By the command, and whether it is the victim itself.
  std::map<std::pair<std::string, bool>, microseconds> spans_;
  int round_ = 0;
  int edits_ = 0;
  int kills_ = 0;
};

TEST_F(KillAny, Supervisor) { kill_part(itself); }
TEST_F(KillAny, Init) { kill_part(named("cordon-init")); }
TEST_F(KillAny, Gateway) { kill_part(named("cordon-gateway")); }
TEST_F(KillAny, Inspector) { kill_part(named("cordon-inspector")); }

TEST_F(KillAny, SshFilter) {
  // In an agent's place, since a process would count as a survivor.
  const sys::Fd agent(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address{AF_UNIX, "/tmp/a"};
  ASSERT_EQ(::bind(agent.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(::listen(agent.get(), SOMAXCONN) | ::chown(address.sun_path, uid(), gid()), 0);
  kill_part(named("cordon-ssh"), {"--ssh-agent"});
}

// With no gateway, the copier is the supervisor's first child.
TEST_F(KillAny, Copier) {
  repeat([&] {
    kill_during(Args{"run", "--net", "host"} + kKept + Args{"--", "true"},
                [](pid_t supervisor) { return find("cordon", supervisor); });
  });
}

TEST_F(KillAny, FirstLaunchOfADraftAndAHome) {
  repeat([&] {
    must("cordon drafts rm fix; cordon homes rm kept");
    drafted_ = yours_;
    kill_during(Args{"start", "--foreground"} + kNamed + Args{"--", "true"});
    ASSERT_EQ(testing::PrintToString(survivors(kPatience)), "{}");
    fill_home();
    edit();
  });
}

// It may have let go of the sandbox already, which then stays, whole.
TEST_F(KillAny, Start) {
  repeat([&] {
    kill_during(Args{"start"} + kNamed);
    const auto has_settled = [&] {
      return processes().empty() || cordon({"stop", "work"}).status == 0;
    };
    EXPECT_TRUE(wait_until(has_settled));
  });
}

const Args kExec{"exec", "work", "sh", "-c", "setsid sleep 999 & " + kFetch + " | wc; kill $!"};

TEST_F(KillAny, Exec) { kill_request(kExec); }
TEST_F(KillAny, ExecMonitor) { kill_request(kExec, named("cordon-exec")); }
TEST_F(KillAny, Watch) { kill_request({"watch", "work"}); }

const Args kAllow{"allow", "work", kPublicOther + ":7001"};
const Args kDeny{"deny", "work", "a.test:7001"};

TEST_F(KillAny, Allow) {
  kill_request(kAllow, itself, [&] {
    EXPECT_EQ(cordon(kAllow).status, 0);
    EXPECT_EQ(inside(kGreeting + kPublicOther + "/7001").out, "hello\n");
  });
}

TEST_F(KillAny, SteeringHelper) {
  const Finder helper = [&](pid_t) { return find("cordon", supervisor_); };
  kill_request(kAllow, helper, [&] {
    const Result again = cordon(kAllow);
    EXPECT_EQ(again.status, 0) << again;
    EXPECT_EQ(inside(kGreeting + kPublicOther + "/7001").out, "hello\n");
  });
}

TEST_F(KillAny, Deny) {
  kill_request(kDeny, itself, [&] {
    EXPECT_EQ(cordon(kDeny).status, 0);
    EXPECT_CONTAINS(inside(kGreeting + "a.test/7001").err, "blocked a.test:7001");
  });
}

TEST_F(KillAny, Stop) {
  repeat([&] {
    start();
    EXPECT_EQ(inside(": >" + mark() + "; sleep 999 &").status, 0);
    kill_during({"stop", "work"});
    cordon({"stop", "work"});
  });
}

TEST_F(KillAny, DiffAndItsHelper) {
  bool helper = false;
  repeat([&] {
    helper = !helper;
    kill_during({"diff", "--draft", "fix"}, helper ? named("cordon-diff") : Finder(itself));
  });
}

TEST_F(KillAny, Listings) {
  const Args commands[] = {{"ps"}, {"homes"}, {"drafts"}, {"logs", "-f", "work"}};
  std::size_t turn = 0;
  repeat([&] {
    start();
    kill_during(commands[turn++ % std::size(commands)]);
    must("cordon stop work");
  });
}

// Running it again finishes. If the draft had gone already, that says so.
TEST_F(KillAny, Apply) {
  bool looks_first = false;
  repeat([&] {
    in_draft("true");
    kill_during({"apply", "--draft", "fix"});
    expect_between(yours_now(), yours_, drafted_);
    looks_first = !looks_first;
    if (looks_first) EXPECT_EQ(drafted_now(), drafted_);
    const Result again = cordon({"apply", "--draft", "fix"});
    EXPECT_TRUE(again.status == 0 || contains(again.err, "has no draft")) << again;
    yours_ = drafted_;
    edit();
  });
}

TEST_F(KillAny, Discard) {
  bool looks_first = false;
  repeat([&] {
    kill_during({"discard", "--draft", "fix"});
    looks_first = !looks_first;
    if (looks_first) expect_between(drafted_now(), drafted_, yours_);
    const Result again = cordon({"discard", "--draft", "fix"});
    EXPECT_TRUE(again.status == 0 || contains(again.err, "has no draft")) << again;
    drafted_ = yours_;
    edit();
  });
}

// What is still listed is whole, and the rest goes when the command is run again.
TEST_F(KillAny, RemovalOfADraftOrAHome) {
  bool is_draft = false;
  repeat([&] {
    is_draft = !is_draft;
    const std::string kind = is_draft ? "drafts" : "homes";
    const Args removal{kind, "rm", is_draft ? "fix" : "kept"};
    kill_during(removal);
    if (contains(cordon({kind}).out, removal.back())) return;
    EXPECT_EQ(cordon(removal).status, 125);
    EXPECT_EQ(list_dir(home() + "/.local/state/cordon/" + kind), Args{});
    if (is_draft) drafted_ = yours_;
    is_draft ? edit() : fill_home();
  });
}

}  // namespace
}  // namespace cordon::lab
