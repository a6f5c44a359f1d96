// git's everyday work gives the same result inside as outside, or a line says why.

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class Git : public EachCaller {
 protected:
  void SetUp() override {
    configure("");
    must("git init -q -b main . && echo 1 >file && git add -A && git commit -qm first");
  }

  void configure(const std::string& more) {
    write_file(home() + "/.gitconfig",
               "[user]\nname = A\nemail = a@b.test\n[protocol \"file\"]\nallow = always\n" + more);
  }

  /// For a script that changes nothing. Returns its output.
  std::string expect_same(const std::string& script, const Options& options = {}) {
    const Result outside = sh(script, options);
    const Result inside = sandboxed({}, script, options);
    EXPECT_EQ(inside.out, outside.out) << script;
    EXPECT_EQ(inside.err, outside.err) << script;
    return inside.out;
  }

  void expect_quiet(const Args& flags, const std::string& script, const Options& options = {}) {
    const Result result = sandboxed(flags, script, options);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_LACKS(result.err, "cordon:");
    EXPECT_LACKS(result.err, "error");
  }
};
LAB_FOR_EACH_CALLER(Git);

TEST_P(Git, TheGlobalIgnoreListHoldsWhereverItIs) {
  write_file(".env.local", "secret");
  EXPECT_EQ(expect_same("git status -s"), "?? .env.local\n");
  write_file(scratch() + "/xdg/git/ignore", "\xef\xbb\xbf.env.local\r\n");
  EXPECT_EQ(expect_same("git status -s", {.env = {{"XDG_CONFIG_HOME", scratch() + "/xdg"}}}), "");
  write_file(home() + "/.ignored", ".env.local\n");
  configure("[Core]\r\n  excludesFile = ~/.ignored\r\n");
  EXPECT_EQ(expect_same("git status -s"), "");
}

TEST_P(Git, SettingsComeAlongAndSecretsDoNot) {
  write_file(home() + "/attributes", "*.txt filter=upper\n");
  write_file(home() + "/hooks/pre-commit", "#!/bin/sh\necho checked; exit 1\n", 0755);
  configure(R"([init]
defaultBranch = trunk
[core]
attributesFile = ~/attributes
hooksPath = ~/hooks
[pull]
rebase
[filter "upper"]
clean = tr a-z A-Z
[alias]
last = log -1 --format=%s
pr = !curl -H 'Authorization: SECRET1' https://a.test
[url "https://me:SECRET2@a.test/"]
insteadOf = work:
[url "ssh://git@b.test/"]
insteadOf = home:
[http]
extraHeader = SECRET3
[github]
token = SECRET4
)");
  expect_same(
      "git last; git config --bool pull.rebase; git init -q /tmp/new; cat /tmp/new/.git/HEAD;"
      "echo a | git hash-object --stdin --path a.txt; git ls-remote --get-url home:x;"
      "git commit --allow-empty -m no");
  EXPECT_EQ(sandboxed({}, "git ls-remote --get-url work:x").out, "https://a.test/x\n");
  const Result search = sandboxed({}, "git config -l; grep -r '' ~ /run/cordon-git; git pr");
  EXPECT_CONTAINS(search.out, "alias.last");
  EXPECT_LACKS(search.out, "SECRET");
  EXPECT_CONTAINS(search.err, "this git alias may hold a secret");
}

TEST_P(Git, EveryKindOfConditionPicksTheSameIdentity) {
  write_file(home() + "/work.inc", "[user]\nemail = work@b.test\n[github]\ntoken = SECRET\n");
  must("git remote add origin https://me@a.test/x; ln -s " + scratch() + " ~/linked");
  const std::string name = workspace().substr(workspace().rfind('/') + 1);
  for (const std::string& condition :
       {std::string("hasconfig:remote.*.url:https://me@a.test/**"), std::string("onbranch:ma*"),
        "gitdir:" + scratch() + '/', "gitdir/i:" + name + '/', std::string("gitdir:~/linked/")}) {
    configure("[includeIf \"" + condition + "\"]\npath = work.inc\n");
    EXPECT_EQ(must("cd ~/linked/" + name + "; git config user.email"), "work@b.test\n");
    EXPECT_EQ(must("cd ~/linked/" + name + "; cordon run git config user.email"), "work@b.test\n")
        << condition;
  }
  configure("[includeIf \"onbranch:other\"]\npath = work.inc\n");
  EXPECT_EQ(expect_same("git config user.email"), "a@b.test\n");
  EXPECT_EQ(
      sandboxed({}, "git switch -qc other; git config user.email; git config github.token").out,
      "work@b.test\n");
  EXPECT_EQ(
      expect_same("git config user.email", {.env = {{"GIT_CONFIG_GLOBAL", home() + "/work.inc"}}}),
      "work@b.test\n");
}

TEST_P(Git, AnIncludeThatARunWroteCopiesNoFileIn) {
  write_file(home() + "/private", "SECRET\n");
  configure("[include]\npath = " + path("local.inc") + '\n');
  sandboxed({}, "git config -f local.inc core.excludesFile '~/private'");
  const std::string script = "cat $(git config --path core.excludesFile)";
  const Result result = sandboxed({}, script);
  EXPECT_EQ(result.out, "");
  EXPECT_CONTAINS(result.err, "isn't carried in");
  write_file(home() + "/.netrc", "SECRET\n");
  must("git config -f local.inc core.excludesFile '~/.netrc'");
  EXPECT_LACKS(sandboxed({"--rw", home()}, "cat /run/cordon-git/*").out, "SECRET");
  configure("[core]\nexcludesFile = ~/private\n");
  EXPECT_EQ(sandboxed({}, script).out, "SECRET\n");
  EXPECT_EQ(sandboxed({"--hide", home() + "/private"}, script).out, "");
}

TEST_P(Git, SigningGetsALineWhenACommitIsMade) {
  configure("[commit]\ngpgSign = true\n");
  must("sleep 0.02");
  EXPECT_EQ(sandboxed({}, "git log --format=%s").err, "");
  const Result result = sandboxed({}, "git commit -q --allow-empty -m second");
  EXPECT_EQ(result.status, 0);
  EXPECT_CONTAINS(result.err, "aren't signed");
}

TEST_P(Git, AnUnknownSettingGetsALineWhenACommitIsMade) {
  const std::string commit = "git commit -q --allow-empty -m more";
  configure("[credential]\nhelper = store\n");
  expect_quiet({}, commit);
  configure("[secrets]\npatterns = AKIA\n");
  must("sleep 0.02");
  expect_quiet({}, "git log");
  EXPECT_CONTAINS(sandboxed({}, commit).err, "secrets.patterns wasn't set inside");
}

TEST_P(Git, AnIncludeOfTheRepositorysThatIsOutOfViewIsNamedAfterACommit) {
  const std::string work = write_file(scratch() + "/work.inc", "[user]\nemail = work@b.test\n");
  must("git config include.path " + work);
  const std::string commit = "git commit -q --allow-empty -m more";
  expect_quiet({"--ro", work}, commit);
  EXPECT_EQ(must("git log -1 --format=%ae"), "work@b.test\n");
  EXPECT_CONTAINS(sandboxed({}, commit).err, "add --ro " + work);
}

TEST_P(Git, AnIdentityInVariablesHolds) {
  const Options bot = {.env = {{"GIT_AUTHOR_NAME", "Bot"}, {"GIT_AUTHOR_DATE", "@1 +0000"}}};
  EXPECT_EQ(expect_same("git var GIT_AUTHOR_IDENT", bot), "Bot <a@b.test> 1 +0000\n");
}

TEST_P(Git, APushGoesWhereTheUsersSettingsSendIt) {
  must("git init -q --bare ../origin.git; git remote add origin ../origin.git");
  configure("[remote \"origin\"]\npush = HEAD:refs/for/main\n");
  EXPECT_CONTAINS(sandboxed({}, "git push -q").err,
                  "add --ro " + scratch() + "/origin.git, or --rw");
  expect_quiet({"--rw", scratch() + "/origin.git"}, "git push -q");
  EXPECT_EQ(must("git -C ../origin.git for-each-ref --format='%(refname)'"), "refs/for/main\n");
}

TEST_P(Git, TrackingABranchNeedsNoFlag) {
  must(
      "git init -q --bare ../origin.git; git remote add origin ../origin.git; git worktree add -q "
      "../linked");
  const Args flags = {"--rw", scratch() + "/origin.git"};
  const std::string before = read_file(".git/config");
  expect_quiet(flags, "git switch -qc topic && git push -qu origin HEAD && git pull -q");
  EXPECT_EQ(must("git rev-parse --abbrev-ref @{u}"), "origin/topic\n");
  expect_quiet(flags, "git branch -m renamed && git switch -q main");
  EXPECT_EQ(must("git rev-parse --abbrev-ref renamed@{u}"), "origin/topic\n");
  expect_quiet(flags, "git branch -qD renamed");
  EXPECT_EQ(read_file(".git/config"), before);
  expect_quiet(flags, "git branch -qu origin/topic", {.cwd = scratch() + "/linked"});
  EXPECT_EQ(must("git rev-parse --abbrev-ref linked@{u}"), "origin/topic\n");
}

TEST_P(Git, WhatTheHostsGitWouldRunIsNotKept) {
  const std::string before = read_file(".git/config");
  for (const char* change :
       {"git config core.fsmonitor evil", "git remote add x https://b.test/x",
        "git config branch.main.pushRemote evil", "ln -sf ~/.gitconfig /run/cordon-git/config-0"}) {
    const Result result = sandboxed({"-q"}, change);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_CONTAINS(result.err, ".git/config");
    EXPECT_EQ(read_file(".git/config"), before) << change;
  }
  EXPECT_NE(sandboxed({"--ro", ".git/config"}, "git config user.name B").status, 0);
  expect_quiet({"--rw", ".git/config"}, "git config core.fsmonitor false");
  EXPECT_CONTAINS(read_file(".git/config"), "fsmonitor");
}

TEST_P(Git, KeepingOneRunsChangesLeavesAnotherRunConfined) {
  Process running =
      spawn_sandboxed({}, "echo ready; cat; git config core.pager evil; git config user.name B",
                      {.keep_stdin = true});
  ASSERT_TRUE(running.wait_for_out("ready"));
  expect_quiet({}, "git config user.email c@b.test");
  running.close_stdin();
  running.wait();
  EXPECT_EQ(must("git config user.name; git config user.email; git config core.pager || true"),
            "B\nc@b.test\n");
}

TEST_P(Git, HousekeepingWorksWithAWorktreeOutOfView) {
  must("git worktree add -q ../linked; cd ../linked; echo staged >new; git add new");
  expect_quiet({}, "git gc -q --prune=now");
  EXPECT_EQ(must("cd ../linked; git show :new; git fsck 2>&1"), "staged\n");
  expect_quiet({}, "git gc -q", {.cwd = scratch() + "/linked"});
}

TEST_P(Git, SubmodulesAreUpdatedWithNoFlag) {
  must(
      "git clone -q . ../library; git submodule -q add $(realpath ../library) deps/lib; git commit "
      "-qm add;"
      "git clone -q . ../fresh");
  const Args flags = {"--ro", scratch() + "/library"};
  expect_quiet(flags, "git submodule -q update --init --recursive");
  expect_quiet(flags, "git submodule -q update --init", {.cwd = scratch() + "/fresh"});
  EXPECT_EQ(must("cd ../fresh; cat deps/lib/file; git submodule status | cut -c1"), "1\n \n");
}

TEST_P(Git, NewRepositoriesAreNamedOnlyIfTheyWouldRunSomething) {
  expect_quiet({},
               "git init -q new && git worktree add -q trees/a && git worktree add -q trees/b && "
               "git worktree add -q short && git "
               "worktree remove short");
  for (const char* script :
       {"git init -q c; git -C c config core.fsmonitor evil",
        "git init -q d; touch d/.git/hooks/pre-commit",
        "git worktree add -q e; echo ../../../new/.git >.git/worktrees/e/commondir"}) {
    EXPECT_CONTAINS(sandboxed({}, script).err, "appeared during the run");
  }
  EXPECT_NE(sandboxed({}, "git worktree remove trees/a").status, 0);
  expect_quiet({"--rw", ".git"}, "git worktree remove --force trees/b");
}

TEST_P(Git, AnAgentsWorktreesAreWritableAndItsSettingsAreNot) {
  write_file(".claude/settings.json", "{}");
  expect_quiet({}, "! touch .claude/settings.json .claude/settings.local.json 2>&-");
  EXPECT_EQ(list_dir(".claude"), Args{"settings.json"});
  const std::string script =
      "git worktree add -q .claude/worktrees/w && git -C .claude/worktrees/w commit -q "
      "--allow-empty -m w";
  EXPECT_NE(sandboxed({"--ro", ".claude"}, "mkdir -p .claude/worktrees/w").status, 0);
  expect_quiet({}, script);
  EXPECT_EQ(must("git -C .claude/worktrees/w log -1 --format=%s"), "w\n");
}

TEST_P(Git, InstallingHooksSucceedsAndSaysThatTheyWereNotKept) {
  write_file(".husky/pre-commit", "true\n");
  const std::string install =
      "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && echo 1 >.husky/_/h";
  const Result result = sandboxed({}, install + " && ! echo evil >>.husky/pre-commit");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_CONTAINS(result.err, "add --rw .husky");
  EXPECT_CONTAINS(result.err, "add --rw .git/config");
  EXPECT_EQ(must("ls .husky; cat .husky/pre-commit"), "pre-commit\ntrue\n");
  expect_quiet({"--rw", ".husky", "--rw", ".git/config"}, install);
  EXPECT_EQ(read_file(".husky/_/h"), "1\n");
  expect_quiet({}, install);
}

TEST_P(Git, ACheckoutThatMeetsAProtectedFileIsNamed) {
  write_file(".vscode/settings.json", "1");
  must(
      "git add -A; git commit -qm one; git switch -qc two; echo 2 >.vscode/settings.json; git "
      "commit -qam two");
  expect_quiet({}, "touch file; git status -s");
  EXPECT_CONTAINS(sandboxed({}, "git switch -q main").err, "git couldn't update .vscode");
  must("git restore .vscode");
  expect_quiet({"--rw", ".vscode"}, "git switch -q two");
  EXPECT_EQ(must("git status -s"), "");
}

TEST_P(Git, BorrowedObjectsOutOfViewAreNamedFirst) {
  must("git clone -q --shared . ../shared");
  const Options there = {.cwd = scratch() + "/shared"};
  const Result result = sandboxed({}, "rm .git/objects/info/alternates; git gc", there);
  EXPECT_TRUE(result.err.starts_with("cordon: git will miss the objects")) << result;
  EXPECT_CONTAINS(result.err, "--ro " + path(".git/objects"));
  expect_quiet({"--ro", path(".git/objects")}, "git commit -q --allow-empty -m x && git fsck",
               there);
}

}  // namespace
}  // namespace cordon::lab
