// `cordon apply` and `cordon discard`.

#include <csignal>
#include <random>

#include "draft_fixture.hpp"

namespace cordon::lab {
namespace {

using nlohmann::json;

class Apply : public DraftLab {
 protected:
  /// Each name is "KIND-KIND": what it is on the host, and what the command makes of it.
  static std::string each_pair(const std::string& which, const std::string& text) {
    return "for old in file dir link absent; do for new in file dir link absent; do p=$old-$new; "
           "rm -rf $p; case $" +
           which + " in file) echo " + text + " >$p;; link) ln -s " + text +
           " $p;; dir) mkdir -p $p/deep; echo x >$p/deep/" + text + "; echo " + text +
           " >$p/both;; esac; done; done; ";
  }

  void expect_conflict(const std::string& name) {
    const std::string before = describe();
    const Result result = cordon({"apply"});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_CONTAINS(result.err, "nothing was applied");
    EXPECT_CONTAINS(result.err, "cordon:   " + name);
    EXPECT_EQ(describe(), before);
  }
};
LAB_FOR_EACH_CALLER(Apply);

TEST_P(Apply, EachPairOfFileDirectoryLinkAndAbsent) {
  must(each_pair("old", "before"));
  const std::string original = describe();
  drafted(each_pair("new", "after"));
  must("cordon discard");
  EXPECT_EQ(drafted(kDescribe).out, original);
  EXPECT_EQ(changes(), "");

  const std::string wanted = drafted(each_pair("new", "after") + kDescribe).out;
  EXPECT_EQ(describe(), original);
  applied();
  EXPECT_EQ(describe(), wanted);

  must(each_pair("old", "before"));
  EXPECT_EQ(drafted(kDescribe).out, original) << "and from the host to the draft";
  EXPECT_EQ(changes(), "");
}

/// Few names, so that the edits meet. An edit that fails does so in both trees.
std::string random_edits(std::minstd_rand& random, int count) {
  const auto any_path = [&] {
    std::string path(1, static_cast<char>('a' + random() % 3));
    for (unsigned depth = random() % 3; depth > 0; --depth)
      (path += '/') += static_cast<char>('a' + random() % 3);
    return path;
  };
  std::string script = "set +e; exec 2>/dev/null; ";
  for (int i = 0; i < count; ++i) {
    const std::string one = any_path();
    const std::string other = any_path();
    const std::string text = std::to_string(random() % 10);
    const std::string edits[] = {"echo " + text + " >" + one,
                                 "echo " + text + " >>" + one,
                                 "mkdir -p " + one,
                                 "mkdir -p " + one + " && echo " + text + " >" + one + "/a",
                                 "rm -rf " + one,
                                 "mv -T " + one + ' ' + other,
                                 "cp -RT " + one + ' ' + other,
                                 "rm -rf " + one + "; ln -s " + other + ' ' + one,
                                 "chmod " + std::string(random() % 2 == 0 ? "750 " : "705 ") + one,
                                 "touch " + one};
    script += edits[random() % std::size(edits)] + "; ";
  }
  return script + "true";
}

TEST_P(Apply, RandomEditsGiveTheSameTreeAsOnATwin) {
  make_dir("../twin");
  std::minstd_rand random(GetParam() == Caller::kRoot ? 1 : 2);
  const auto on_twin = [&](const std::string& script) { must(script, {.cwd = path("../twin")}); };
  for (int round = 0; round < 12; ++round) {
    const std::string outside = random_edits(random, 6);
    must(outside);
    on_twin(outside);
    std::string history = outside;
    if (round % 3 == 1) {
      drafted(random_edits(random, 10));
      sh("cordon discard a/b");
      must("cordon discard");
    }
    for (int run = 0; run <= round % 2; ++run) {
      const std::string inside = random_edits(random, 12);
      drafted(inside);
      on_twin(inside);
      history += '\n' + inside;
    }
    if (round % 4 == 3) sh("cordon apply a/b; cordon apply c");
    applied();
    ASSERT_EQ(describe(), describe("../twin")) << history;
    ASSERT_EQ(changes(), "") << history;
  }
}

TEST_P(Apply, NothingChangesIfTheHostChangedSinceTheCommandFirstSawIt) {
  must("echo 1 >shared; echo 1 >other");
  Process run = paused("cat shared", "echo draft >shared; echo draft >other");
  must("cp -p shared ../time; echo 2 >shared; touch -r ../time shared");
  EXPECT_CONTAINS(resume(run).err, "changed outside too: shared\n");
  expect_conflict("shared");
  drafted("true");
  expect_conflict("shared");
  EXPECT_EQ(listed(json::parse(cordon({"apply", "--json"}).out)["conflicts"]), "modified shared");

  must("cordon discard shared");
  EXPECT_EQ(listed(json::parse(applied({"--json"}).out)["applied"]), "modified other");
  EXPECT_EQ(drafted("cat shared; echo draft >shared").out, "2\n");
  must("echo 3 >shared");
  applied({"--force"});
  EXPECT_EQ(read_file("shared"), "draft\n");
}

TEST_P(Apply, EachKindOfConflict) {
  const struct {
    const char* inside;
    const char* outside;
    const char* named;
  } cases[] = {
      {"echo draft >new", "echo yours >new", "new"},
      {"rm dir/file", "echo yours >dir/file", "dir/file"},
      {"echo draft >dir/file", "rm dir/file", "dir/file"},
      {"echo draft >dir/file", "chmod +x dir/file", "dir/file"},
      {"rm -r dir", "touch dir/yours", "dir (it is to go, but holds new files"},
      {"touch dir/new", "rm -r dir", "dir/new (its directory is gone"},
      {"touch dir/new", "mv dir ../elsewhere; ln -s ../elsewhere dir", "dir/new"},
  };
  for (const auto& [inside, outside, named] : cases) {
    SCOPED_TRACE(std::string(inside) + " and " + outside);
    must("cordon discard; rm -rf ./*; mkdir dir; echo old >dir/file");
    drafted(std::string(inside) + "; touch bystander");
    must(outside);
    expect_conflict(named);
    drafted("true");
    EXPECT_EQ(cordon({"apply"}).status, 1) << "and still after another run";
  }
  EXPECT_EQ(list_dir("../elsewhere"), Args{"file"}) << "no link is followed";
}

TEST_P(Apply, ATouchOrTheSameEditOutsideIsNoConflict) {
  must(
      "echo old >touched; echo old >same; echo old >yours; head -c 2000000 /dev/zero >one; ln one "
      "two");
  Process run =
      paused("echo new >touched; echo new >same; touch yours; echo >>one; echo >>two", "true");
  must("cp touched x; mv x touched; echo new >same; echo mine >yours");
  resume(run);
  applied();
  EXPECT_EQ(must("cat touched same yours; stat -c %s one two"),
            "new\nnew\nmine\n2000001\n2000001\n");
}

TEST_P(Apply, ABuildOnEitherSideSeesTheOthersEdit) {
  must("echo old >source; echo old >header");
  drafted("echo new >source");
  must("touch built; echo new >header");
  applied();
  must("test source -nt built");

  drafted("touch object");
  must("echo newer >header; touch -d '1 hour ago' header");
  drafted("test header -nt object");
}

TEST_P(Apply, PathsChooseWhatIsAppliedOrDiscarded) {
  must("mkdir -p gone/deep; echo 1 >gone/deep/a; echo 1 >gone/deep/b");
  drafted("rm -r gone; mkdir -p new/deep; touch new/deep/a new/deep/b other");
  applied({"new/deep/a"});
  must("cordon discard gone/deep/a other");
  EXPECT_EQ(changes(), "deleted gone/deep/b, added new/deep/b");
  EXPECT_EQ(drafted("find . -type f | sort").out, "./gone/deep/a\n./new/deep/a\n./new/deep/b\n");
  EXPECT_CONTAINS(applied({"new/deep/a"}).err, "has no changes in " + path("new/deep/a"));
  for (const char* command : {"apply", "discard", "diff"}) {
    const Result refused = cordon({command, "new", "typo"});
    EXPECT_EQ(refused.status, 125);
    EXPECT_CONTAINS(refused.err, "there is no " + path("typo"));
  }
  EXPECT_EQ(changes(), "deleted gone/deep/b, added new/deep/b");
  applied({"-C", workspace()}, {.cwd = home()});
  EXPECT_EQ(must("find . -type f | sort"), "./gone/deep/a\n./new/deep/a\n./new/deep/b\n");
}

TEST_P(Apply, AdviceLeadsToTheSameDraftAndHelps) {
  must("mkdir dir; echo old >file");
  drafted("rmdir dir; echo draft >file; touch .envrc", {"--draft", "fix"});
  must("touch dir/yours; echo yours >file");
  EXPECT_CONTAINS(cordon({"apply", "--draft", "fix"}).err, "`cordon discard --draft fix PATH`");
  EXPECT_LACKS(cordon({"apply", "--draft", "fix", "--force"}).err, "--force");
  EXPECT_CONTAINS(applied({"--draft", "fix", "-C", workspace(), ".envrc"}, {.cwd = home()}).err,
                  "`cordon diff -C " + workspace() + " --draft fix PATH`");

  EXPECT_CONTAINS(drafted("true", {"--draft", "fix"}, {.cwd = path("dir")}).err,
                  "doesn't see the changes in the draft fix of " + workspace());
  EXPECT_LACKS(drafted("true", {}, {.cwd = path("dir")}).err, "doesn't see");
}

TEST_P(Apply, NoSetuidBitOrSpecialFileArrivesAndNoLinkIsFollowed) {
  write_file("../outside/file", "yours\n");
  must("ln -s ../outside planted; ln -s ../outside/file link");
  drafted(
      "rm planted link; mkdir planted; echo draft >planted/file; echo draft >link; mkfifo fifo; "
      "cp /bin/true program; chmod 6755 program || true; ln -s ../outside/file pointer");
  EXPECT_LACKS(must("cordon diff"), "yours");
  EXPECT_CONTAINS(applied().err, "is never applied; discard fifo");
  EXPECT_EQ(must("cat ../outside/file planted/file link; stat -c %a program"),
            "yours\ndraft\ndraft\n755\n");
  EXPECT_FALSE(exists("fifo"));
  must("cordon discard");
  EXPECT_EQ(changes(), "");
}

TEST_P(Apply, ClosedAndEndlessDirectoriesStopNothing) {
  must("mkdir fixed; echo old >fixed/file; chmod 555 fixed");
  drafted(
      "chmod u+w fixed; echo new >fixed/new; chmod 555 fixed; mkdir -p closed/inner; "
      "echo new >closed/inner/file; chmod 0 closed/inner/file closed/inner closed; "
      "python3 -c 'import os\nfor _ in range(1100): os.mkdir(\"deep\"); os.chdir(\"deep\")'");
  EXPECT_CONTAINS(must("cordon diff closed"), "+new\n");
  EXPECT_CONTAINS(applied({"closed", "fixed"}).err, "applied 2 changes");
  EXPECT_EQ(must("stat -c %a closed fixed; chmod -R u+rwx closed; cat closed/inner/file fixed/new"),
            "0\n555\nnew\nnew\n");
  EXPECT_CONTAINS(applied().err, "levels deep is never applied");
  must("cordon discard");
  EXPECT_EQ(changes(), "");
}

TEST_P(Apply, ProtectedFilesWaitForTheirFlag) {
  make_repository();
  must(
      "git config core.hooksPath tools/hooks; git config include.path ../shared.config; mkdir "
      ".vscode; "
      "touch .vscode/tasks.json real-envrc; ln -s real-envrc .envrc; git init -q old/nested");
  const std::string before = describe();
  const Result run = drafted(
      "echo x >.git/hooks/pre-push; git config alias.x '!evil'; mkdir -p tools/hooks; echo x "
      ">tools/hooks/pre-commit; "
      "echo >shared.config; echo x >real-envrc; rm .vscode/tasks.json; echo x >.mcp.json; echo x "
      ">src/.envrc; "
      "git init -q deep/down/repo; git init -q --bare bare; mkdir sub; echo 'gitdir: ../bare' "
      ">sub/.git; "
      "echo x >old/nested/.git/hooks/pre-commit; ln -s src .github; echo x >harmless; " +
      std::string(kDescribe));
  const Result result = applied();
  for (const char* name :
       {".git/hooks/pre-push", ".git/config", "tools/hooks", "shared.config", "real-envrc",
        ".vscode/tasks.json", ".mcp.json", "src/.envrc", "deep/down/repo/.git", "bare", "sub/.git",
        "old/nested/.git/hooks/pre-commit", ".github"}) {
    EXPECT_CONTAINS(result.err, "cordon:   " + std::string(name) + '\n');
  }
  must("rm harmless; rmdir tools deep/down/repo deep/down deep sub");
  EXPECT_EQ(describe(), before);
  must("echo x >harmless; mkdir -p tools deep/down/repo sub");
  applied({"--protected"});
  EXPECT_EQ(describe(), run.out);

  drafted("rm -rf .git");
  EXPECT_CONTAINS(applied().err, "cordon:   .git\n");
  must("git log");
}

TEST_P(Apply, CommitsArriveThoughGitRanOutsideMeanwhile) {
  for (const std::string kind : {"true", "git update-index --index-version 4", "sha256"}) {
    SCOPED_TRACE(kind);
    must("cordon discard; rm -rf .git ./*");
    make_repository(kind == "sha256" ? "--object-format=sha256" : "");
    if (kind != "sha256") must(kind);
    drafted("touch b; git status");
    EXPECT_EQ(changes(), "") << "a refreshed index is no change";

    Process run = paused("git mv src lib; echo more >>lib/a; git commit -qam Second", "git gc -q");
    must(
        "touch -d '1 hour ago' b; cp .git/index ../index; git status; echo >.git/FETCH_HEAD; ! cmp "
        "-s .git/index ../index");
    resume(run);
    applied();
    EXPECT_EQ(must("git log --format=%s; git status --short; git fsck 2>&1"), "Second\nFirst\n");
  }
  drafted("git commit -q --allow-empty -m Inside");
  must("git commit -q --allow-empty -m Outside");
  expect_conflict(".git/refs/heads/main");
}

TEST_P(Apply, ALinkedWorktreeAndASubdirectoryOfARepository) {
  make_repository();
  must("git worktree add -q ../tree; git worktree add -q ../other");
  const Options there{.cwd = path("../tree/src")};
  const Result run = drafted("echo more >>a; git commit -qam Inside; git gc -q; git worktree prune",
                             {"--repo"}, there);
  EXPECT_CONTAINS(run.err, "modified: src/a\n");
  EXPECT_CONTAINS(run.err, "and in " + path(".git/"));
  EXPECT_EQ(must("git log --format=%s tree"), "First\n");
  EXPECT_CONTAINS(applied({}, there).err, "cordon:   " + path(".git/worktrees/other") + '\n');
  EXPECT_EQ(
      must("git log --format=%s; git status --short; git -C ../../other status --short", there),
      "Inside\nFirst\n");
}

TEST_P(Apply, AFullDiskChangesNothingAndASecondTryFinishes) {
  const std::string disk = make_dir(scratch() + "/disk");
  must("mount -t tmpfs -o size=1m,nr_inodes=40,mode=777 tmpfs " + disk, {.as = Caller::kRoot});
  const Options there{.cwd = make_dir(disk + "/app")};
  must("echo old >a; echo old >gone; head -c 700000 /dev/zero >../filler", there);
  const std::string before = describe(there.cwd);
  const std::string wanted =
      drafted("echo new >a; rm gone; head -c 600000 /dev/urandom >z; seq 20 | xargs mkdir; " +
                  std::string(kDescribe),
              {}, there)
          .out;
  const Result full = cordon({"apply"}, there);
  EXPECT_EQ(full.status, 125);
  EXPECT_CONTAINS(full.err, "No space left on device; the draft is intact");
  EXPECT_EQ(describe(there.cwd), before);

  // Now it runs out of inodes, after it has begun to make the directories.
  must("rm ../filler; mkdir ../more; cd ../more; seq 25 | xargs touch", there);
  EXPECT_CONTAINS(cordon({"apply"}, there).err, "No space left on device");
  EXPECT_EQ(must("ls -d 1; cat a gone", there), "1\nold\nold\n");
  must("rm -r ../more", there);
  applied({}, there);
  EXPECT_EQ(describe(there.cwd), wanted);
}

// strace kills it on its way into one system call: in turn, into each one that changes a file.
TEST_P(Apply, KilledAtAnyPointItLosesNothingAndFinishesLater) {
  const std::string start =
      "rm -rf ./*; mkdir to-file gone; echo old >to-file/x; echo old >gone/x; "
      "echo old >to-dir; echo old >edited; echo old >kept";
  const std::string edit =
      "rm -r to-file to-dir gone; echo new >to-file; mkdir to-dir; echo new >to-dir/x; echo new "
      ">edited; ";
  int kills = 0;
  for (const std::string call : {"renameat", "unlinkat", "mkdirat", "sendfile"}) {
    for (int nth = 1;; ++nth) {
      SCOPED_TRACE(call + ' ' + std::to_string(nth));
      must(start);
      const std::string wanted = drafted(edit + kDescribe).out;
      const Result result = run({"strace", "-o", "/dev/null", "-e", "trace=/^" + call, "-e",
                                 "inject=/^" + call + ":signal=KILL:when=" + std::to_string(nth),
                                 cordon_path(), "apply"});
      EXPECT_EQ(must("cat kept; grep -cE '^(old|new)$' edited"), "old\n1\n");
      if (result.status != 0) applied();
      ASSERT_EQ(describe(), wanted);
      if (result.status == 0) break;
      ASSERT_EQ(result.signal, SIGKILL) << result;
      ++kills;
    }
  }
  EXPECT_GE(kills, 15);
}

}  // namespace
}  // namespace cordon::lab
