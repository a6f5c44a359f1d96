// Where the file view can't be all that it seems, a line and the report say so.

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "cordon/sys/fd.hpp"
#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class PartialView : public EachCaller {
 protected:
  Args reported() const { return {"-q", "--report", scratch() + "/report.json"}; }

  /// The line is on stderr despite -q, and in that list of the report.
  void expect_told(const Result& result, const std::string& list, const std::string& text) {
    EXPECT_CONTAINS(result.err, text);
    EXPECT_CONTAINS(nlohmann::json::parse(read_file("../report.json")).at(list).dump(), text);
  }

  /// Runs `script` once the host has run `meanwhile`.
  Result overtaken(const Args& flags, const std::string& meanwhile, const std::string& script) {
    Process running =
        spawn_sandboxed(reported() + flags, "echo ready; cat; " + script, {.keep_stdin = true});
    EXPECT_TRUE(running.wait_for_out("ready"));
    must(meanwhile);
    running.close_stdin();
    return running.wait();
  }

  /// Mounts FUSE with a server that never answers, for as long as the result is open.
  sys::Fd mount_dead_server(const std::string& directory) {
    sys::Fd server(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
    must("mount -i -t fuse -o fd=3,rootmode=40000,allow_other,user_id=0,group_id=0 dead " +
             make_dir(directory),
         {.fds = {{3, server.get()}}, .as = Caller::kRoot});
    return server;
  }
};
LAB_FOR_EACH_CALLER(PartialView);

TEST_P(PartialView, RepositoriesAmongManyFilesAreAllProtected) {
  must(
      "seq 3000 | xargs touch; for n in $(seq 20) .dot; do git init -q r$n; done; git init -q "
      ".dot");
  const Result result =
      sandboxed({}, "for c in */.git/config .dot/.git/config 1; do test -w $c && echo $c; done");
  EXPECT_EQ(result.out + result.err, "1\n");
}

TEST_P(PartialView, ASearchThatWasCutShortSaysSo) {
  must("seq 4096 | xargs mkdir");
  EXPECT_EQ(sandboxed(reported(), "true").err, "");
  must("mkdir more");
  expect_told(sandboxed(reported(), "true"), "gaps", "only 4096 were searched");

  must("rmdir *; git init -q .; for n in $(seq 40); do git config --add include.path $n; done");
  expect_told(sandboxed(reported(), "true"), "gaps", "included too deeply");
}

TEST_P(PartialView, ALinkOrARemoteThatLeadsIntoADeadMountIsNotFollowedAfterARun) {
  const sys::Fd server = mount_dead_server("../dead");
  const std::string dead = scratch() + "/dead/x";
  must("git init -q .; git remote add origin " + dead);
  const Result result = sandboxed({}, "ln -s " + dead + " .envrc; git fetch");
  EXPECT_EQ(result.status, 128) << result;
  EXPECT_CONTAINS(result.err, ".envrc appeared during the run");
}

TEST_P(PartialView, GitFilesThatLeadIntoADeadMountAreNotFollowed) {
  const sys::Fd server = mount_dead_server("../dead");
  const std::string in_new = "git init -q sub; cd sub; ";
  const std::string in_record = in_new + "mkdir -p .git/worktrees/w; cd .git/worktrees/w; >HEAD; ";
  // Each with what is then said to have appeared.
  const std::pair<std::string, std::string> plantings[] = {
      {"echo gitdir: $D >.git", ".git"},
      {"ln -s $D .git", ".git"},
      {"mkdir sub; echo gitdir: $D >sub/.git", "sub/.git"},
      {in_new + "git config include.path $D", "sub/.git/config"},
      {in_new + "ln -sf $D .git/config", "sub/.git/config"},
      {in_new + "ln -s $D .git/modules", "sub/.git/modules"},
      {in_new + "mkdir .git/modules; ln -s $D .git/modules/m", "sub/.git/modules/m"},
      {in_record + "ln -s $D gitdir", "sub/.git/worktrees/w"},
      {in_record + "echo $D/.git >gitdir", "sub/.git/worktrees/w"},
      {in_record + "echo ../.. >commondir; ln -s $D config.worktree", "sub/.git/worktrees/w"}};
  for (const auto& [planting, planted] : plantings) {
    const Result result = sandboxed({"-e", "D=" + scratch() + "/dead/x"}, planting);
    EXPECT_EQ(result.status, 0) << planting << result;
    EXPECT_CONTAINS(result.err, path(planted)) << planting;
    if (exists("sub")) {
      EXPECT_EQ(sandboxed({}, "echo next").out, "next\n") << planting;
    }
    must("rm -rf .git sub");
  }
}

TEST_P(PartialView, PatternsAmongTheProtectedNamesMatch) {
  must("touch mise.ci.toml promise.toml");
  EXPECT_EQ(sandboxed({}, "for f in *; do test -w $f && echo $f; done").out, "promise.toml\n");
}

TEST_P(PartialView, HidingThatHasNoEffectSaysWhy) {
  write_file(".env", "secret");
  const std::pair<const char*, const char*> cases[] = {
      {".env ", "a space at one end"}, {".ENV", "letter case counts"}, {"'.env'", "the quotes"},
      {"*.env", "not a pattern"},      {"/proc", "has its own"},       {"/dev", "has its own"}};
  for (const auto& [name, cause] : cases) {
    expect_told(sandboxed(reported() + Args{"--hide", name}, "true"), "gaps", cause);
  }
  EXPECT_EQ(sandboxed(reported() + Args{"--hide", ".env"}, "true").err, "");
}

TEST_P(PartialView, AReadOnlyDeviceCannotBeWritten) {
  const std::string script =
      "head -c1 /dev/zero | wc -c; echo >/dev/null && touch /tmp/a a && echo others;"
      "(echo >/dev/zero) 2>/dev/null && echo wrote";
  EXPECT_EQ(sandboxed({"--ro", "/dev/zero"}, script).out, "1\nothers\n");
  EXPECT_EQ(sandboxed({"--rw", "/dev/zero"}, script).out, "1\nothers\nwrote\n");
}

TEST_P(PartialView, ASharedFileThatTheHostReplacesIsNamed) {
  const std::string file = write_file(scratch() + "/shared", "old\n");
  EXPECT_EQ(overtaken({"--rw", file}, "echo host >>../shared", "echo new >>" + file).err, "");
  EXPECT_EQ(read_file(file), "old\nhost\nnew\n");
  expect_told(overtaken({"--rw", file}, "touch ../new; mv ../new ../shared", "echo new >" + file),
              "lost", "later writes to it are lost");
}

TEST_P(PartialView, AProtectedFileThatTheHostReplacesIsNamed) {
  write_file(".envrc", "");
  EXPECT_EQ(overtaken({}, "echo >>.envrc", "true").err, "");
  expect_told(overtaken({}, "touch new; mv new .envrc", "true"), "gaps", ".envrc was replaced");
}

TEST_P(PartialView, FilesMadeBesideTheWorkspaceAreNamed) {
  for (const std::string& project : {home() + "/project", home() + "/src/project"}) {
    must("git init -q " + project + "; git -C " + project +
         " -c user.name=a -c user.email=a@b.test commit -q --allow-empty -m first");
    EXPECT_EQ(sandboxed(reported(), "mkdir ~/.cache; touch /tmp/a here", {.cwd = project}).err, "");
    expect_told(sandboxed(reported(), "git worktree add -q ../wt", {.cwd = project}), "lost",
                "files beside the workspace were discarded: ../wt");
  }
}

TEST_P(PartialView, AMountWhoseServerDoesNotAnswerIsLeftAlone) {
  write_file("file", "ran\n");
  const sys::Fd servers[] = {mount_dead_server("dead"), mount_dead_server("deep/dead"),
                             mount_dead_server(home() + "/.mozilla")};
  must("ln -s dead/x .envrc && ln -s dead/x .venv");
  EXPECT_EQ(sh("timeout -s KILL 0.2 ls dead").status, 137);
  for (const Args& flags : {Args{}, Args{"--workspace", "discard"}, Args{"--ro", "/"}}) {
    const Result result = sandboxed(reported() + flags, "cat file", {.limit = 10s});
    EXPECT_EQ(result.out, "ran\n") << result;
    if (flags.empty()) expect_told(result, "gaps", "doesn't search a FUSE or network mount");
  }
}

}  // namespace
}  // namespace cordon::lab
