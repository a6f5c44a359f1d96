// Runs with --workspace review, and `cordon diff`.

#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cordon/sys/file.hpp"
#include "draft_fixture.hpp"

namespace cordon::lab {
namespace {

using nlohmann::json;

class Drafts : public DraftLab {
 protected:
  /// What `cordon diff` writes to a terminal.
  std::string on_terminal(const Args& flags, Options options) {
    int master = -1;
    int slave = -1;
    EXPECT_EQ(::openpty(&master, &slave, nullptr, nullptr, nullptr), 0);
    const sys::Fd screen(master);
    sys::Fd terminal(slave);
    options.fds = {{1, slave}};
    options.env["TERM"] = "xterm";
    const Result result = cordon(Args{"diff"} + flags, options);
    EXPECT_EQ(result.status, 0) << result;
    terminal.reset();
    std::string shown;
    char buffer[4096];
    for (ssize_t count = 0; (count = ::read(master, buffer, sizeof buffer)) > 0;)
      shown.append(buffer, count);
    return shown;
  }
};
LAB_FOR_EACH_CALLER(Drafts);

TEST_P(Drafts, TheHostStaysAsItIsAndTheNextRunGoesOn) {
  must("mkdir dir; echo old >dir/kept; echo old >edited; echo old >gone");
  const std::string before = describe();
  const Result first = drafted("echo new >edited; rm gone; echo new >made");
  EXPECT_EQ(first.err,
            "cordon: the draft has 3 changes:\n"
            "cordon:   added: made\n"
            "cordon:   modified: edited\n"
            "cordon:   deleted: gone\n"
            "cordon: see them with `cordon diff`, then `cordon apply` or `cordon discard`\n");
  EXPECT_EQ(describe(), before);
  EXPECT_EQ(drafted("pwd; ls; cat edited dir/kept", {"-q"}).out,
            workspace() + "\ndir\nedited\nmade\nnew\nold\n");
  EXPECT_EQ(sandboxed({}, "cat edited").out, "old\n") << "an ordinary run sees the host's files";

  EXPECT_EQ(applied().err, "cordon: applied 3 changes: 1 added, 1 modified, 1 deleted\n");
  EXPECT_EQ(must("ls -A; cat edited; stat -c %u made"),
            "dir\nedited\nmade\nnew\n" + std::to_string(uid()) + '\n');
  EXPECT_EQ(changes(), "");
  EXPECT_EQ(drafted("true").err, "cordon: the draft has no changes\n");
}

TEST_P(Drafts, DirectoriesAreRenamedAndFilesLinkedAsOutside) {
  must("mkdir -p old/deep; echo x >old/deep/file");
  drafted(
      "cd old/deep; python3 -c 'import os; os.rename(\"../../old\", \"../../new\")'; "
      "cat file; ln file twin; echo y >twin; grep -q y file");
  EXPECT_EQ(changes(), "added new/deep/file, added new/deep/twin, deleted old/deep/file");
  applied();
  EXPECT_EQ(list_dir(), Args{"new"});
}

TEST_P(Drafts, OpeningOrRewritingAFileIsNoChangeButAForgedTimeHidesNone) {
  must(
      "echo same >opened; echo same >rewritten; echo aaaa >forged; mkdir remade; touch remade/old");
  drafted(
      ": >>opened; echo same >x; mv x rewritten; cp -p forged /tmp/time; echo bbbb >forged; "
      "touch -r /tmp/time forged; rm -r remade; mkdir remade");
  EXPECT_EQ(changes(), "modified forged, deleted remade/old");
}

TEST_P(Drafts, TheHostsEditsArriveAtTheNextLaunchAndNeverDuringARun) {
  must("mkdir dir gone; echo 1 >yours; echo 1 >dir/shared; echo 1 >gone/file; echo 1 >kind");
  Process run = paused("echo draft >dir/shared", "cat yours gone/file; ls");
  must(
      "echo 2 >new; mv new yours; rm -r gone kind; mkdir kind; echo 2 >kind/file; echo 2 "
      ">dir/added");
  EXPECT_EQ(resume(run).out, "paused\n1\n1\ndir\ngone\nkind\nyours\n");
  EXPECT_EQ(changes(), "modified dir/shared");
  EXPECT_EQ(drafted("cat yours kind/file dir/*; ls").out, "2\n2\n2\ndraft\ndir\nkind\nyours\n");
  EXPECT_EQ(changes(), "modified dir/shared");
}

TEST_P(Drafts, NamedDraftsAreApartAndNoSandboxSeesAnothers) {
  EXPECT_CONTAINS(sandboxed({"--draft", "one"}, "echo marker-one >a").err,
                  "`cordon diff --draft one`");
  EXPECT_EQ(drafted("ls; echo two >b", {"--draft", "two"}).out, "");
  EXPECT_EQ(changes({"--draft", "one"}), "added a");
  EXPECT_CONTAINS(cordon({"diff"}).err, "`cordon drafts` lists the others");
  const std::string search =
      "grep -rl marker-one ~/.local ~/.local/state/cordon/drafts/*/files; true";
  EXPECT_NE(must(search), "");
  for (const Args& flags :
       {Args{"--ro", "/"}, Args{"--rw", home()}, Args{"--draft", "two", "--ro", home()},
        Args{"--ro", draft_directory()}}) {
    EXPECT_EQ(sandboxed(flags, search).out, "") << flags.back();
  }

  for (const char* command : {"diff", "apply", "discard"}) {
    for (const Args& flags : {Args{}, Args{"--json"}}) {
      const Result mistyped = cordon(Args{command, "--draft", "oen"} + flags);
      EXPECT_EQ(mistyped.status, 125) << command;
      EXPECT_CONTAINS(mistyped.err, "has no draft oen; `cordon drafts` lists the others");
    }
  }
  applied({"--draft", "one"});
  EXPECT_EQ(drafted("ls", {"--draft", "two"}).out, "a\nb\n");
  const std::string list = must("cordon drafts");
  EXPECT_LACKS(list, "\none ") << "a named draft goes once it is empty";
  EXPECT_CONTAINS(list, "\ntwo             1             1 MiB       " + workspace());
  must("cordon drafts rm two");
  make_dir(home() + "/.local/state/cordon/drafts/.removed-1/files");
  EXPECT_EQ(cordon({"drafts", "rm", "two"}).status, 125) << "and finishes an earlier removal";
  EXPECT_EQ(list_dir(home() + "/.local/state/cordon/drafts"), Args{});
  EXPECT_CONTAINS(sandboxed({"--draft", "../x"}, "true").err, "is not valid");
  EXPECT_CONTAINS(cordon({"diff", "--draft", "../x"}).err, "is not valid");
  EXPECT_CONTAINS(sandboxed({"--draft", "x", "--workspace", "ro"}, "true").err, "no effect");
}

TEST_P(Drafts, ADraftInUseCanBeReadButNotRunAppliedOrDiscarded) {
  Process run = paused("echo new >made", "true");
  for (const Args& command : {Args{"run", "--workspace", "review", "true"}, Args{"apply"},
                              Args{"discard"}, Args{"drafts", "rm", "default"}}) {
    const Result refused = cordon(command);
    EXPECT_EQ(refused.status, 125);
    EXPECT_CONTAINS(refused.err, "another cordon is using it");
  }
  EXPECT_EQ(changes(), "added made");
  EXPECT_CONTAINS(cordon({"diff"}).err, "is in use");
  drafted("true", {"--draft", "other"});

  run.signal(SIGKILL);
  run.wait();
  ASSERT_TRUE(survivors().empty());
  applied();
  EXPECT_EQ(read_file("made"), "new\n") << "the draft outlasts a cordon that was killed";
}

TEST_P(Drafts, GrantsInsideTheWorkspaceKeepTheirMeaning) {
  must("mkdir real fixed private; echo key >private/key; echo key >.env; touch fixed/file");
  const Args flags = {"--rw",    "real",   "--ro", "fixed", "--hide",
                      "private", "--hide", ".env", "--rw",  "."};
  const Result result =
      drafted("touch real/out made; ! touch fixed/new; ! cat .env private/key", flags);
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(exists("real/out"));
  EXPECT_EQ(changes(), "added made");
  EXPECT_EQ(list_dir(draft_directory() + "/files/private"), Args{})
      << "what is hidden isn't copied";

  EXPECT_EQ(drafted("cat private/key; ls real; echo key >token; rm .env; rm -r real").out,
            "key\nout\n");
  drafted("! cat token", {"--hide", "token", "--hide", ".env"});
  EXPECT_CONTAINS(sandboxed({"--workspace", "review", "--rw", "real"}, "true").err,
                  "the draft has deleted or replaced it");
  EXPECT_CONTAINS(sandboxed({"--workspace", "review"}, "true", {.cwd = home()}).err, "too wide");
}

TEST_P(Drafts, FilesMadeBesideTheWorkspaceAreNamed) {
  const Result result = drafted("touch ../beside", {}, {.cwd = make_dir(home() + "/app")});
  EXPECT_CONTAINS(result.err, "files beside the workspace were discarded: ../beside");
}

TEST_P(Drafts, TheSummaryFoldsAndTheReportLists) {
  make_repository();
  const Result result = drafted(
      "mkdir -p node_modules/x; cd node_modules/x; seq 1200 | xargs touch; cd ../..; echo new "
      ">zed; "
      "git add zed; touch .envrc \"$(printf 'a\\033b')\"",
      {"--report", "../report.json"});
  EXPECT_CONTAINS(result.err, "added: .envrc, a\\x1bb, zed\n");
  EXPECT_CONTAINS(result.err, "and in .git/ (2 changes), node_modules/ (1,200 changes)\n");
  EXPECT_CONTAINS(result.err, "may run them: .envrc\n");
  const json report = json::parse(read_file("../report.json"));
  EXPECT_EQ(report["draft"], "default");
  EXPECT_EQ(report["fileChanges"].size(), 1000);
  EXPECT_EQ(report["fileChangesOmitted"], 205);
  EXPECT_EQ(
      report["fileChanges"][0],
      json::parse(R"({"path": ".envrc", "change": "added", "type": "file", "protected": true})"));
  EXPECT_CONTAINS(must("cordon diff --stat"),
                  "added     zed  +1 -0\nwithin    .git/  1 added, 1 modified\n"
                  "within    node_modules/  1,200 added\n1,205 changes: ");
}

TEST_P(Drafts, TheReportOfADiscardedWorkspaceListsWhatWasThrownAway) {
  must(
      "mkdir -p remade gone/deep mounted ../extra; touch remade/old remade/same gone/deep/file "
      "opened; echo 1 >edited");
  const auto thrown_away = [&] {
    const Result result = sandboxed(
        {"--workspace", "discard", "--report", "../report.json"},
        "rm -r remade gone; mkdir remade; touch remade/same made; : >>opened; echo 2 >edited");
    EXPECT_EQ(result.err, "");
    return listed(json::parse(read_file("../report.json")).at("fileChanges"));
  };
  const std::string expected =
      "modified edited, deleted gone/deep/file, added made, deleted remade/old";
  EXPECT_EQ(thrown_away(), expected);
  must("mount --bind ../extra mounted", {.as = Caller::kRoot});
  EXPECT_EQ(thrown_away(), expected) << "with a copy in place of the overlay";
}

TEST_P(Drafts, GitAppliesThePatch) {
  must(
      R"(seq 100 >long; printf 'no end' >open; printf 'a\0b' >binary; printf 'gone\0' >old.bin; echo x >script
          ln -s long link; echo x >to-link; ln -s x to-file; echo x >to-dir; mkdir from-dir; echo x >from-dir/x
          touch empty 'empty name'; echo x >emptied; printf 'a\r\nb\r\n' >crlf; echo x >'with space'; cp -a . ../twin)");
  const Result run = drafted(
      R"sh(sed -i '3d;9s/$/x/;50,52d;100a end' long; echo ' now' >>open; printf 'end' >>emptied
          head -c 5000 /dev/urandom >binary; rm old.bin empty 'empty name'; printf '\0' >new.bin; chmod +x script
          ln -sf open link; ln -sf long to-link; rm to-file to-dir; echo x >to-file; mkdir to-dir; echo y >to-dir/y
          rm -r from-dir; echo z >from-dir; touch new-empty; printf 'a\r\nc\r\n' >crlf; echo '-- y' >>'with space'
          for name in 'q"uote' 'back\slash' 'né' "$(printf 'tab\tand\nline')" "$(printf '\377')" ' lead' -dash; do
            echo text >"./$name"; done; )sh" +
      std::string(kDescribe));
  must("cordon diff >../patch; cd ../twin; git apply --whitespace=nowarn ../patch");
  EXPECT_EQ(describe("../twin"), run.out);
  must("cd ../twin; git apply --whitespace=nowarn -R ../patch");
  EXPECT_EQ(sh("diff -r --no-dereference . ../twin").out, "");
  EXPECT_EQ(must("cordon diff crlf | tail -n +3"),
            "--- a/crlf\n+++ b/crlf\n@@ -1,2 +1,2 @@\n a\r\n-b\r\n+c\r\n");
  EXPECT_EQ(changes({"../to-dir"}, {.cwd = path("from-dir")}), "modified to-dir, added to-dir/y");
  EXPECT_CONTAINS(cordon({"diff", "/etc"}).err, "lies outside the workspace");
}

TEST_P(Drafts, WhatThePatchLacksIsSaid) {
  make_repository();
  drafted("mkdir empty; echo evil >.git/hooks/pre-commit; truncate -s 1G huge; echo x >>b");
  const Result result = cordon({"diff"});
  EXPECT_EQ(result.status, 1);
  EXPECT_CONTAINS(result.err, "only names huge: it is larger than 128 MiB");
  EXPECT_CONTAINS(result.err, "leaves out 2 changes");
  EXPECT_CONTAINS(result.err, "--protected: .git/hooks/pre-commit");
  EXPECT_LACKS(result.out, "evil");
  EXPECT_CONTAINS(must("cordon diff .git/hooks"), "+evil\n");
  applied();
  EXPECT_EQ(must("stat -c '%s %b' huge"), "1073741824 0\n") << "a hole stays a hole";
}

TEST_P(Drafts, ATerminalGetsColourAPagerAndNoControlCharacters) {
  make_repository();
  drafted(
      "printf 'a\\033[2J\\rb\\tc\\n' >\"$(printf 'x\\033y')\"; echo evil >.git/hooks/pre-commit");
  const std::string shown = on_terminal({}, {.env = {{"PAGER", "sed s/^/paged:/"}}});
  EXPECT_CONTAINS(shown, "paged:\x1b[32m+a\\x1b[2J\\x0db\tc\x1b[m");
  EXPECT_CONTAINS(shown, "\"b/x\\033y\"");
  EXPECT_CONTAINS(shown, "+evil");
  for (const Args& flags : {Args{}, Args{"--stat"}, Args{"--json"}}) {
    const std::string plain = on_terminal(flags, {.env = {{"PAGER", "cat"}, {"NO_COLOR", "1"}}});
    EXPECT_CONTAINS(plain, "pre-commit");
    EXPECT_LACKS(plain, "\x1b");
  }
}

TEST_P(Drafts, ContentsAreComparedInAConfinedProcessAndNeverByGit) {
  make_repository();
  write_file("../bin/git", "#!/bin/sh\ntouch " + scratch() + "/ran\n", 0755);
  drafted("git config core.fsmonitor 'touch " + scratch() + "/ran'; seq 200000 >b");
  // It waits there, since nobody reads what it writes.
  sys::Pipe pipe = sys::make_pipe();
  const Options options{.env = {{"PATH", scratch() + "/bin:/usr/bin:/bin"}},
                        .fds = {{1, pipe.write.get()}}};
  Process diff = spawn({cordon_path(), "diff"}, options);
  pipe.write.reset();
  EXPECT_TRUE(wait_until([&] {
    return std::ranges::any_of(descendants_of(diff.pid()), [](const ProcessInfo& process) {
      return process.name == "cordon-diff" && proc_figure(process.pid, "status", "Seccomp:") == 2;
    });
  }));
  EXPECT_CONTAINS(sys::read_all(pipe.read.get(), 1 << 22).value_or(""), "+200000\n");
  EXPECT_EQ(diff.wait().status, 0);
  EXPECT_EQ(run({cordon_path(), "apply"}, {.env = options.env}).status, 0);
  must("git status");
  EXPECT_FALSE(exists("../ran"));
}

TEST_P(Drafts, AStoredDraftOfFormatOneIsAppliedAndANewerOneIsRefused) {
  const std::string sample = source_dir() + "/tests/e2e/stored/draft-1";
  must(
      "d=~/.local/state/cordon/drafts/$(printf %s \"$PWD\" | sha1sum | cut -c-16)-default; mkdir "
      "-p $d; "
      "cp -R " +
      sample + "/draft/. $d; printf %s \"$PWD\" >$d/workspace; cp -R " + sample +
      "/workspace/. .; "
      "chmod -R u=rwX,go=rX . $d/files");
  const std::string format = draft_directory() + "/format";
  EXPECT_EQ(changes(), "added dir/added, deleted gone, modified modified");

  write_file(format, "2\n");
  for (const Args& command : {Args{"diff"}, Args{"apply"}, Args{"discard"},
                              Args{"run", "--workspace", "review", "true"}}) {
    const Result refused = cordon(command);
    EXPECT_EQ(refused.status, 125);
    EXPECT_CONTAINS(refused.err, "it has format 2, and this cordon knows only up to 1");
  }
  write_file(format, "1\n");
  applied();
  EXPECT_EQ(must("ls; cat modified dir/*"), "dir\nmodified\nnew\nadded\nkept\n");
  EXPECT_EQ(drafted("cat dir/kept").err, "cordon: the draft has no changes\n");

  must("truncate -s 100 " + draft_directory() + "/files.manifest");
  EXPECT_CONTAINS(cordon({"apply"}).err, "it is damaged");
  must("cordon drafts rm default");
}

TEST_P(Drafts, ACopyThatDoesNotFitStopsTheLaunchAndLeavesNothing) {
  const std::string state = make_dir(scratch() + "/small");
  must("mount -t tmpfs -o size=1m,mode=777 tmpfs " + state, {.as = Caller::kRoot});
  must("mkdir big; head -c 2000000 /dev/urandom >big/file");
  const Options options{.env = {{"XDG_STATE_HOME", state}}};
  const Result refused = sandboxed({"--workspace", "review"}, "echo ran", options);
  EXPECT_EQ(refused.status, 125);
  EXPECT_CONTAINS(refused.err,
                  "No space left on device; make room, leave a large directory out with --discard");
  drafted("test -s big/file; touch made", {"--discard", "big"}, options);
  EXPECT_EQ(changes({}, options), "added made");

  drafted("! head -c 2000000 /dev/urandom >filler", {"--discard", "big"}, options);
  EXPECT_EQ(changes({}, options), "added filler, added made");
  must("cordon discard filler; cordon apply", options);
  EXPECT_EQ(list_dir(), (Args{"big", "made"}));
}

using DraftsOfRoot = RootLab;

TEST_F(DraftsOfRoot, AUsersWorkspaceKeepsItsOwners) {
  must("mkdir dir roots; echo old >dir/file; chown -R 4242:4242 . ; chown 0:0 roots");
  const Result result =
      sandboxed({"--workspace", "review"},
                "set -e; echo new >dir/file; mkdir made; touch made/file roots/file");
  ASSERT_EQ(result.status, 0) << result;
  must("cordon apply");
  EXPECT_EQ(must("stat -c %u:%g dir/file made made/file roots/file"),
            "4242:4242\n4242:4242\n4242:4242\n0:0\n");
}

}  // namespace
}  // namespace cordon::lab
