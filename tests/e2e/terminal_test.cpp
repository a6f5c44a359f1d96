#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

/// An interactive bash on a real pty, as a person has.
class Terminal : public EachCaller {
 protected:
  void SetUp() override {
    const winsize size{.ws_row = 24, .ws_col = 200};
    ASSERT_EQ(::openpty(&master_, &slave_, nullptr, nullptr, &size), 0);
    for (const int fd : {master_, slave_}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    shell_ =
        spawn({"bash", "--norc", "-i"}, {.env = {{"PS1", "outer> "}, {"TERM", "xterm"}},
                                         .fds = {{0, slave_}, {1, slave_}, {2, slave_}},
                                         .before_exec = [this] { ::ioctl(slave_, TIOCSCTTY, 0); }});
    ASSERT_TRUE(sees("outer> "));
  }

  void TearDown() override {
    ::close(master_);
    ::close(slave_);
  }

  void type(std::string_view keys) const {
    ASSERT_GT(::write(master_, keys.data(), keys.size()), 0);
  }

  /// Waits for `text` on the screen, and moves past it.
  testing::AssertionResult sees(std::string_view text) {
    const bool found = wait_until(
        [&] {
          char buffer[4096];
          for (pollfd ready{.fd = master_, .events = POLLIN}; ::poll(&ready, 1, 0) > 0;) {
            screen_.append(buffer, std::max<ssize_t>(::read(master_, buffer, sizeof buffer), 0));
          }
          return screen_.find(text, seen_) != std::string::npos;
        },
        20s);
    if (!found)
      return testing::AssertionFailure() << "no \"" << text << "\" in " << screen_.substr(seen_);
    seen_ = screen_.find(text, seen_) + text.size();
    return testing::AssertionSuccess();
  }

  testing::AssertionResult answers(std::string_view keys, std::string_view text) {
    type(keys);
    return sees(text);
  }

  bool echoes() const {
    termios modes{};
    return ::tcgetattr(slave_, &modes) == 0 && (modes.c_lflag & ECHO) != 0;
  }

  int master_ = -1;
  int slave_ = -1;
  std::string screen_;
  std::size_t seen_ = 0;
  std::optional<Process> shell_;
};
LAB_FOR_EACH_CALLER(Terminal);

TEST_P(Terminal, BashHasJobControlInside) {
  ASSERT_TRUE(answers("cordon run -e 'PS1=in''ner> ' bash --norc\n", "inner> "));
  ASSERT_TRUE(answers("sh -c 'echo $((6*7)) >/dev/tty; exec cat'\n", "42\r\n"));
  ASSERT_TRUE(answers("\x1a", "Stopped"));
  ASSERT_TRUE(sees("inner> "));
  ASSERT_TRUE(answers("fg\n", "exec cat"));
  ASSERT_TRUE(answers("again\n", "again\r\nagain\r\n"));
  ASSERT_TRUE(answers("\x03", "inner> "));
  ASSERT_TRUE(answers("exit 5\n", "outer> "));
  EXPECT_TRUE(answers("echo status $?\n", "status 5"));
}

TEST_P(Terminal, AnExecHasATerminalOfItsOwn) {
  ASSERT_EQ(cordon({"start", "work"}).status, 0);
  ASSERT_TRUE(answers("cordon exec work -e 'PS1=in''ner> ' bash --norc\n", "inner> "));
  ASSERT_TRUE(answers("echo $TERM-$((6*7)); stty size\n", "xterm-42\r\n24 200"));
  const winsize size{.ws_row = 31, .ws_col = 111};
  ::ioctl(master_, TIOCSWINSZ, &size);
  ASSERT_TRUE(answers("until stty size | grep ^31; do :; done\n", "31 111"));
  ASSERT_TRUE(answers("sh -c 'echo $((6*7)) >/dev/tty; exec cat'\n", "42\r\n"));
  ASSERT_TRUE(answers("\x1a", "Stopped"));
  ASSERT_TRUE(sees("inner> "));
  ASSERT_TRUE(answers("fg\n", "exec cat"));
  ASSERT_TRUE(answers("again\n", "again\r\nagain\r\n"));
  ASSERT_TRUE(answers("\x03", "inner> "));
  ASSERT_TRUE(answers("exit 5\n", "outer> "));
  EXPECT_TRUE(answers("echo status $?\n", "status 5"));
}

TEST_P(Terminal, AnExecCanBeSuspendedAndWorksInAPipeline) {
  ASSERT_EQ(cordon({"start", "work"}).status, 0);
  write_file("note.txt", "first line\n");
  ASSERT_TRUE(answers("cordon exec work vim -u NONE -n note.txt\n", "first line"));
  ASSERT_TRUE(answers("\x1a", "Stopped"));
  ASSERT_TRUE(sees("outer> "));
  ASSERT_TRUE(answers("fg\n", "first line"));
  ASSERT_TRUE(answers("A edited\x1b:wq\n", "outer> "));
  EXPECT_EQ(read_file("note.txt"), "first line edited\n");

  ASSERT_TRUE(answers(
      "cordon exec work sh -c 'echo ask$((1+1)) >&2; read a; echo $a' | tr a-z A-Z\n", "ask2"));
  ASSERT_TRUE(answers("reply\n", "REPLY"));
  ASSERT_TRUE(answers("cordon exec work sh -c 'echo $((6*7)); exec sleep 600'\n", "42\r\n"));
  ASSERT_TRUE(answers("\x03", "outer> "));
  EXPECT_TRUE(answers("echo status $?\n", "status 130"));
}

TEST_P(Terminal, ARunGetsANameByItself) {
  ASSERT_TRUE(answers("cordon run sh -c 'echo mine >/tmp/a; echo $((6*7)); read a'\n", "42\r\n"));
  const std::vector<std::string> names = lines_of(cordon({"ps", "--names"}).out);
  ASSERT_EQ(names.size(), 1U);
  EXPECT_TRUE(names[0].starts_with("sh-")) << names[0];
  EXPECT_EQ(cordon({"exec", names[0], "cat", "/tmp/a"}).out, "mine\n");
  ASSERT_TRUE(answers("\n", "outer> "));
  EXPECT_EQ(cordon({"ps", "--names"}).out, "");
}

TEST_P(Terminal, RefusalsWaitWhileAFullScreenProgramRuns) {
  write_file("screen.sh",
             "stty -icanon; curl -s http://b.test/; until [ -s /run/cordon/blocked ]; do :; done\n"
             "echo drawn; head -c 1; stty icanon");
  ASSERT_TRUE(answers("cordon run sh screen.sh\n", "drawn"));
  EXPECT_LACKS(screen_, "b.test");
  ASSERT_TRUE(answers("q", "refused during the run: b.test"));
  EXPECT_TRUE(sees("add --allow b.test"));
  EXPECT_TRUE(answers("cordon run sh -c 'curl -s http://b.test/; read a'\n", "blocked b.test"));
}

TEST_P(Terminal, CtrlCInterruptsAReplWithoutEndingIt) {
  ASSERT_TRUE(answers("cordon run python3 -q\n", ">>> "));
  ASSERT_TRUE(answers("import time; print(6*7); time.sleep(60)\n", "42\r\n"));
  ASSERT_TRUE(answers("\x03", "KeyboardInterrupt"));
  ASSERT_TRUE(sees(">>> "));
  ASSERT_TRUE(answers("print('\\033[31m' + str(7*7))\n", "\033[31m49"));
  ASSERT_TRUE(sees(">>> "));
  EXPECT_TRUE(answers("\x04", "outer> "));
}

TEST_P(Terminal, VimCanBeSuspendedAndResumed) {
  write_file("note.txt", "first line\n");
  ASSERT_TRUE(answers("cordon run vim -u NONE -n note.txt\n", "first line"));
  ASSERT_TRUE(answers("\x1a", "Stopped"));
  ASSERT_TRUE(sees("outer> "));
  ASSERT_TRUE(answers("fg\n", "first line"));
  ASSERT_TRUE(answers("A edited\x1b:wq\n", "outer> "));
  EXPECT_EQ(read_file("note.txt"), "first line edited\n");
}

TEST_P(Terminal, ResizingReachesTheCommand) {
  ASSERT_TRUE(answers(
      "cordon run sh -c 'trap \"stty size; exit\" WINCH; stty size; sleep 60 & wait'\n", "24 200"));
  const winsize size{.ws_row = 31, .ws_col = 111};
  ::ioctl(master_, TIOCSWINSZ, &size);
  EXPECT_TRUE(sees("31 111"));
}

TEST_P(Terminal, TheModesAreRestored) {
  EXPECT_TRUE(
      answers("a=$(stty -g); cordon run sh -c 'stty raw -echo; kill -9 $$'; "
              "[ $a = $(stty -g) ] && echo $((6*7))\n",
              "42\r\n"));
}

TEST_P(Terminal, TheCommandCannotTypeIntoTheCallers) {
  write_file("type.py",
             "import fcntl, os, termios\n"
             "print('private', os.fstat(0).st_dev != int(os.environ['OUTER']))\n"
             "try: fcntl.ioctl(0, termios.TIOCSTI, b'#'); print('not filtered')\n"
             "except PermissionError: print('refused')\n"
             "except OSError: print('not filtered')  # dev.tty.legacy_tiocsti=0 gives EIO.\n");
  ASSERT_TRUE(
      answers("cordon run --seccomp none -e OUTER=$(stat -Lc %d /dev/stdin) python3 type.py\n",
              "private True"));
  EXPECT_TRUE(sees("refused"));
  ASSERT_TRUE(sees("outer> "));
  ASSERT_TRUE(answers("OUTER=$(stat -Lc %d /dev/stdin) python3 type.py\n", "private False"));
  EXPECT_TRUE(sees("not filtered"));
}

TEST_P(Terminal, APipelineCanPromptForAPassword) {
  type(
      "cordon run sh -c 'stty -echo; echo Word$((1+1)): >&2; read w; stty echo; echo ${#w} "
      "letters' | cat\n");
  ASSERT_TRUE(sees("Word2:\r\n"));
  ASSERT_TRUE(wait_until([&] { return !echoes(); }));
  ASSERT_TRUE(answers("hunter\n", "6 letters"));
  EXPECT_LACKS(screen_, "hunter");
}

TEST_P(Terminal, APipelineReadsLinesAndTakesKeys) {
  ASSERT_TRUE(answers(
      "cordon run sh -c 'echo $((6*7)); sed -u s/a/b/; echo $((7*7)); sleep 60' | cat\n", "42"));
  ASSERT_TRUE(answers("aa\n", "aa\r\nba\r\n"));
  ASSERT_TRUE(answers("\x04", "49"));
  // A shell that is still inside vfork() can't stop.
  ASSERT_TRUE(wait_until([&] {
    return std::ranges::count(descendants_of(shell_->pid()), "sleep", &ProcessInfo::name) > 0;
  }));
  ASSERT_TRUE(answers("\x1a", "Stopped"));
  ASSERT_TRUE(answers("fg\n", "| cat"));
  ASSERT_TRUE(wait_until([&] { return ::tcgetpgrp(master_) != shell_->pid(); }));
  type("\x03");
  EXPECT_TRUE(wait_until([&] { return descendants_of(shell_->pid()).empty(); }, 20s));
}

TEST_P(Terminal, ABackgroundJobLeavesTheTerminalAlone) {
  ASSERT_TRUE(answers("cordon run sh -c 'echo $((6*7)); read w; echo got-$w' &\n", "42"));
  ASSERT_TRUE(answers("echo $((7*7))\n", "49"));
  ASSERT_TRUE(answers("fg\n", "read w"));
  EXPECT_TRUE(answers("it\n", "got-it"));
}

}  // namespace
}  // namespace cordon::lab
