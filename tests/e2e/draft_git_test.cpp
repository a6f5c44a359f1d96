// git at work in a draft and outside it at the same time.

#include "draft_fixture.hpp"

namespace cordon::lab {
namespace {

class DraftGit : public DraftLab {
 protected:
  /// Objects in many of the directories that `git gc` removes once they are empty.
  static std::string many_files(const std::string& name) {
    return "mkdir " + name + "; for i in $(seq 60); do echo " + name + " $i >" + name +
           "/$i; done; git add .; git commit -qm " + name + "; ";
  }
};
LAB_FOR_EACH_CALLER(DraftGit);

TEST_P(DraftGit, ForceNamesTheCommitsThatItDisplaces) {
  make_repository();
  drafted("echo draft >>b; git stash -q; git commit -q --allow-empty -m Inside");
  must("echo first >>b; git stash -q; echo second >>b; git stash -q");
  must("git commit -q --allow-empty -m Outside");
  const std::string commit = must("git rev-parse main");
  const std::string older_stash = must("git rev-parse 'stash@{1}'");

  const Result refused = cordon({"apply"}, {.cwd = path("src")});
  EXPECT_CONTAINS(refused.err, "`cordon discard " + path(".git") + '`');
  EXPECT_LACKS(refused.err, "discard PATH") << "half of a repository is of no use";
  const Result forced = applied({"--force", ".git"});
  EXPECT_CONTAINS(forced.err, "refs/heads/main at " + commit);
  EXPECT_CONTAINS(forced.err, "refs/stash at " + older_stash);
  EXPECT_EQ(must("git log -1 --format=%s; git log -1 --format=%s " + commit), "Inside\nOutside\n");
}

TEST_P(DraftGit, AGcOutsideIsNoConflict) {
  make_repository();
  must("git switch -qc topic/one; " + many_files("old"));
  drafted(many_files("new"));
  must("git gc -q; find .git/refs/heads -mindepth 1 -type d -delete");
  applied();
  EXPECT_EQ(must("git log --format=%s; git status --short; git fsck 2>&1"), "new\nold\nFirst\n");

  drafted("git commit -q --allow-empty -m Inside");
  must("git commit -q --allow-empty -m Outside; git gc -q");
  EXPECT_CONTAINS(cordon({"apply"}).err, "  .git/refs/heads/topic/one\n") << "but a commit is";
}

TEST_P(DraftGit, AGcInsideIsNoConflict) {
  for (const bool runs_again : {false, true}) {
    must("rm -rf .git ./*");
    make_repository();
    must("git switch -qc topic/one; " + many_files("old"));
    drafted("git gc -q");
    must(many_files("new"));
    const std::string check = "git log --format=%s; git status --short; git fsck 2>&1";
    if (runs_again) {
      EXPECT_EQ(drafted(check).out, "new\nold\nFirst\n");
    }
    applied();
    EXPECT_EQ(must(check), "new\nold\nFirst\n");
    must("cordon drafts rm default");
  }
}

TEST_P(DraftGit, HarmlessChangesToTheConfigNeedNoFlag) {
  make_repository();
  must("git init -q --bare ../remote; git remote add origin ../remote; git config user.name Old");
  drafted("git switch -qc fix; git push -qu origin fix", {"--rw", "../remote"});
  EXPECT_LACKS(applied().err, "stay in the draft");
  drafted("git branch -m better; git config user.name New");
  applied();
  EXPECT_EQ(must("git rev-parse --abbrev-ref 'better@{u}'; git config user.name"),
            "origin/fix\nNew\n");

  const std::string config = read_file(".git/config");
  for (const std::string harmful :
       {"git config core.fsmonitor x", "git config branch.better.pushRemote ../elsewhere",
        "git remote set-url origin ../elsewhere", "git config --unset core.bare",
        "echo '# anything' >>.git/config", "chmod 666 .git/config"}) {
    drafted("git config user.name Newer; " + harmful);
    EXPECT_CONTAINS(applied().err, "cordon:   .git/config\n") << harmful;
    EXPECT_EQ(read_file(".git/config"), config) << harmful;
    must("cordon discard");
  }
}

TEST_P(DraftGit, AnAgentsWorktreeIsOpenAsInAnOrdinaryRun) {
  make_repository();
  must("git worktree add -q .claude/worktrees/task");
  drafted("echo new >.claude/worktrees/task/b; touch .claude/settings.json .claude/worktrees.json");
  applied();
  EXPECT_EQ(read_file(".claude/worktrees/task/b"), "new\n");
  EXPECT_EQ(changes(), "added .claude/settings.json, added .claude/worktrees.json");
}

TEST_P(DraftGit, AnUnsignedCommitIsSaid) {
  make_repository();
  must("git config --global commit.gpgsign true");
  EXPECT_LACKS(drafted("git status").err, "aren't signed");
  EXPECT_CONTAINS(drafted("git commit -q --allow-empty -m Inside").err, "aren't signed");
  EXPECT_LACKS(drafted("git status").err, "aren't signed");
}

TEST_P(DraftGit, ANewRepositorysSettingsAreNotBuriedInItsObjects) {
  drafted("git init -q; echo x >a; git add a; touch .git/hooks/pre-commit");
  const std::string list = must("cordon diff --stat");
  EXPECT_CONTAINS(list, ".git/hooks/pre-commit  (protected)");
  EXPECT_LACKS(list, ".sample");
  EXPECT_LACKS(list, ".git/objects/58");
}

}  // namespace
}  // namespace cordon::lab
