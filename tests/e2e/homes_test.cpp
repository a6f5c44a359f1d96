#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Json = nlohmann::json;

class Homes : public EachCaller {
 protected:
  std::string state() const { return home() + "/.local/state/cordon"; }

  /// The output of a script that must succeed, and that cordon must have nothing to say about.
  std::string quietly(const Args& flags, const std::string& script, const Options& options = {}) {
    const Result result = sandboxed(flags, "set -e; " + script, options);
    EXPECT_EQ(result.status, 0) << script << result;
    EXPECT_EQ(result.err, "") << script;
    return result.out;
  }
  std::string in_a(const std::string& script, const Options& options = {}) {
    return quietly({"--home", "a"}, script, options);
  }

  /// Runs `script` once a line arrives on its input.
  Process waiting(const Args& flags, const std::string& script) {
    Process process =
        spawn_sandboxed(flags, "echo ready; read go; " + script, {.keep_stdin = true});
    EXPECT_TRUE(process.wait_for_out("ready\n")) << process.err();
    return process;
  }
  static Result finish(Process& process) {
    process.write("\n");
    return process.wait();
  }

  void expect_refusal(const Result& result, const std::string& text) {
    EXPECT_EQ(result.status, 125) << result;
    EXPECT_CONTAINS(result.err, text);
  }

  /// A program on PATH that is a link into its installation, and a project in HOME.
  Options with_tool_and_project() {
    write_file(home() + "/.tools/1.2.3/tool", "#!/bin/sh\necho the tool\n", 0755);
    must("mkdir -p ~/.local/bin && ln -s ~/.tools/1.2.3/tool ~/.local/bin/ && ln -s .local ~/.lnk");
    return {.env = {{"PATH", home() + "/.lnk/bin:" + lines_of(must("echo $PATH")).at(0)}},
            .cwd = make_dir(home() + "/work/app")};
  }
};
LAB_FOR_EACH_CALLER(Homes);

TEST_P(Homes, LastAndAreListedAndRemoved) {
  in_a("echo kept > ~/.login; head -c 3000000 /dev/zero > ~/.big; ln ~/.big ~/.same");
  EXPECT_EQ(in_a("cat ~/.login"), "kept\n");
  EXPECT_EQ(quietly({"--home", "b"}, "ls -A ~"), ".gitconfig\n");
  EXPECT_EQ(quietly({"--home", "a", "--home", "none"}, "ls -A ~"), "");
  EXPECT_FALSE(exists(home() + "/.login"));

  const Json list = Json::parse(cordon({"homes", "--json"}).out).at("homes");
  ASSERT_EQ(list.size(), 2U);
  EXPECT_EQ(list[0].at("name"), "a");
  EXPECT_NEAR(list[0].at("bytes").get<double>(), 3e6, 2e5);
  EXPECT_EQ(read_file(list[0].at("path").get<std::string>() + "/.login"), "kept\n");
  EXPECT_CONTAINS(cordon({"homes"}).out, "2.9 MiB");

  in_a("cd; ln -s " + workspace() + " .out; mkdir -p .d/$(seq -s/ 600); chmod 0 .d/1/2 .d .");
  write_file("mine", "");
  EXPECT_EQ(Json::parse(cordon({"homes", "--json"}).out)["homes"][0].at("fullyMeasured"), false);
  EXPECT_EQ(cordon({"homes", "rm", "a"}).status, 0);
  EXPECT_EQ(list_dir(state() + "/homes"), Args{"b"});
  EXPECT_TRUE(exists("mine"));
  for (const char* name : {"a", "..", "../homes", "b/files", ""})
    expect_refusal(cordon({"homes", "rm", name}), "there is none of that name");
  for (const char* name : {"../b", ".x", "a b", "b@app-1", "b*", ""})
    expect_refusal(sandboxed({"--home", name}, "true"), "--home");
  expect_refusal(cordon({"homes", "rm", "a", "b"}), "there is none of that name");
  EXPECT_EQ(list_dir(state() + "/homes"), Args{});
}

TEST_P(Homes, AreSharedAtOnceAndNotRemovedWhileInUse) {
  const Options options = with_tool_and_project();
  Process first = spawn_sandboxed({"--home", "a"}, "echo ready; read go; tool; cat ~/.note",
                                  {.env = options.env, .cwd = options.cwd, .keep_stdin = true});
  ASSERT_TRUE(first.wait_for_out("ready\n")) << first.err();
  std::vector<Process> others;
  for (int i = 0; i < 6; ++i)
    others.push_back(spawn_sandboxed({"--home", "a"}, "echo x >>~/.note"));
  for (Process& other : others) EXPECT_EQ(other.wait().status, 0) << other.err();

  expect_refusal(cordon({"homes", "rm", "a"}), "a sandbox is using it");
  EXPECT_CONTAINS(cordon({"homes"}).out, "in use");
  EXPECT_EQ(finish(first).out, "ready\nthe tool\nx\nx\nx\nx\nx\nx\n");
  EXPECT_EQ(cordon({"homes", "rm", "a"}).status, 0);
}

TEST_P(Homes, AreAbsentUnderEveryGrant) {
  in_a("echo s3cret > ~/.login");
  const std::string search = "grep -rs s3cret " + home() + "/.local || :; echo searched";
  EXPECT_CONTAINS(must(search), "s3cret");
  const std::string files = state() + "/homes/a/files";
  for (const Args& flags : {Args{"--rw", home()},
                            {"--ro", home()},
                            {"--ro", "/"},
                            {"--rw", scratch()},
                            {"--discard", home() + "/.local"},
                            {"-C", home() + "/.local"},
                            {"-C", home() + "/.local", "--workspace", "discard"},
                            {"--home", "b", "--rw", home() + "/.local/state"},
                            {"-e", "PATH=/usr/bin:/bin:" + files},
                            {"--rw", home(), "-e", "GOPATH=" + files}}) {
    EXPECT_EQ(sandboxed(flags, search).out, "searched\n") << flags.at(0) << ' ' << flags.at(1);
  }
  write_file(home() + "/.local/other", "shown\n");
  EXPECT_EQ(quietly({"--ro", "/"}, "cat ~/.local/other"), "shown\n");
  // The usual place stays hidden from a run that keeps its own state elsewhere.
  EXPECT_EQ(
      quietly({"--ro", "/"}, search, {.env = {{"XDG_STATE_HOME", make_dir(scratch() + "/x")}}}),
      "searched\n");
  for (const char* flag : {"--rw", "--ro", "--discard", "-C"}) {
    for (const std::string& path : {state(), state() + "/homes", files})
      expect_refusal(sandboxed({flag, path}, search), "no sandbox may see it");
  }
  must("ln -s " + files + "/.login ~/planted");
  expect_refusal(sandboxed({"--rw", home(), "--env-file", home() + "/planted"}, "true"),
                 "is a link");
}

TEST_P(Homes, AreAbsentFromASandboxThatStartedFirst) {
  const std::string script =
      "cd; for d in .local .local/state .local/state/cordon; do\n"
      "  python3 -c \"import os; os.rename('$d', '$d.moved')\" 2>/dev/null && echo moved $d\n"
      "done; mkdir .local/state/cordon/homes; grep -rs s3cret .; touch .local/state/other && echo "
      "ok";
  Process writer = waiting({"--rw", home()}, script);
  Process reader = waiting({"--ro", home()}, "grep -rs s3cret ~; echo searched");
  in_a("echo s3cret > ~/.login");
  EXPECT_EQ(finish(reader).out, "ready\nsearched\n");
  EXPECT_EQ(finish(writer).out, "ready\nok\n");
  EXPECT_EQ(in_a("cat ~/.login"), "s3cret\n");
}

TEST_P(Homes, AStateDirectoryThatASandboxCouldHaveMadeIsRefused) {
  const auto with_state = [&](const std::string& path) {
    return sandboxed({"--home", "a"}, "true", {.env = {{"XDG_STATE_HOME", path}}});
  };
  const std::string elsewhere = make_dir(scratch() + "/elsewhere");
  EXPECT_EQ(with_state(elsewhere).status, 0);
  expect_refusal(with_state(path(".state")), "where a sandboxed command could have written");
  must("ln -s " + elsewhere + " link");
  expect_refusal(with_state(path("link")), "could have planted it");
  must("mkdir -p ~/.local/state && ln -s " + elsewhere + "/cordon ~/.local/state/");
  expect_refusal(sandboxed({"--home", "a"}, "true"), "it is a link");
  must("chmod 777 " + elsewhere + "/cordon");
  expect_refusal(with_state(elsewhere), "others can write to it");
}

TEST_P(Homes, WhatACommandPlantsRedirectsNothingAndStopsNoLaunch) {
  const std::string victim = make_dir(scratch() + "/victim");
  write_file(victim + "/file", "untouched\n");
  const Options options = with_tool_and_project();
  write_file(home() + "/.npmrc", "ignore-scripts=true\n");
  write_file(home() + "/.config/pip/pip.conf", "[global]\nrequire-hashes = true\n");
  must("git config --global user.name Me");
  const std::string names = ".gitconfig .npmrc .config .local .lnk .tools work";
  for (const std::string& plant :
       {"ln -s " + victim + " $f", "ln -s " + victim + "/file $f", "ln -s " + victim + "/new $f",
        std::string("mkfifo $f"), std::string("mkdir -p $f/x; chmod 0 $f"),
        std::string("truncate -s 1G $f"), std::string("ln -s $f $f")}) {
    in_a("cd; chmod -R u+rwX .; rm -rf " + names + "; for f in " + names + "; do " + plant +
         "; done; chmod 0 .");
    const Result next = sandboxed({"--home", "a"},
                                  "tool; git config user.name; cat ~/.npmrc; grep -c hashes "
                                  "~/.config/pip/pip.conf; touch made",
                                  options);
    EXPECT_EQ(next.out, "the tool\nMe\nignore-scripts=true\n1\n") << plant << next;
    EXPECT_CONTAINS(next.err, "~/.npmrc in the home a was in the way");
    must("rm made", options);
    EXPECT_EQ(list_dir(victim), Args{"file"}) << plant;
    EXPECT_EQ(read_file(victim + "/file"), "untouched\n") << plant;
  }
}

TEST_P(Homes, WhatOneRunWasShownLeavesNothingBehind) {
  const Options options = with_tool_and_project();
  write_file(home() + "/.tool.conf", "mine\n");
  write_file(home() + "/npmrc", "//r.test/:_authToken=s3cret\n");
  Options shared = options;
  shared.env["NPM_CONFIG_USERCONFIG"] = home() + "/npmrc";
  EXPECT_CONTAINS(
      quietly({"--home", "a", "--ro", home() + "/.tool.conf", "--ro", home() + "/npmrc"},
              "tool; cat ~/.tool.conf ~/.npmrc", shared),
      "the tool\nmine\n//r.test/:_authToken=s3cret\n");
  EXPECT_EQ(sh("grep -r s3cret " + state()).status, 1);
  EXPECT_EQ(in_a("ls -A ~"), ".gitconfig\n");

  const Result beside = sandboxed({"--home", "a"}, "mkdir ../wt", options);
  EXPECT_CONTAINS(beside.err, "files beside the workspace are in the home a, not in yours: ../wt");
  EXPECT_EQ(in_a("ls ..", options), "app\nwt\n");
}

TEST_P(Homes, SettingsStayCurrentAndKeepTheCommandsEdits) {
  write_file(home() + "/.npmrc", "fund=false\nregistry=https://old.test/\n");
  write_file(home() + "/.yarnrc.yml", "enableScripts: false\n");
  must("git config --global user.name Old; git config --global core.editor vi");
  in_a(
      "export npm_config_update_notifier=false; git config --global user.email in@a.test; git "
      "config --global user.name Inside;"
      "git config --global alias.s status; npm config set //r.test/:_authToken login;"
      "npm config set fund true; echo 'nodeLinker: pnp' >> ~/.yarnrc.yml");
  const std::string show =
      "for key in user.name user.email core.editor alias.s; do git config --global $key || echo -;"
      "done; sort ~/.npmrc; grep : ~/.yarnrc.yml";
  EXPECT_EQ(in_a(show),
            "Inside\nin@a.test\nvi\nstatus\n//r.test/:_authToken=login\nfund=true\n"
            "registry=https://old.test/\nenableScripts: false\nnodeLinker: pnp\n");
  EXPECT_EQ(must("git config --global user.name"), "Old\n");

  must("git config --global user.name New; git config --global --unset core.editor");
  write_file(home() + "/.npmrc", "fund=false\nignore-scripts=true\n");
  write_file(home() + "/.yarnrc.yml", "enableScripts: true\n");
  const Result changed = sandboxed({"--home", "a"}, show + "; cat ~/.yarnrc.yml.set-aside-* >&2");
  EXPECT_CONTAINS(changed.out,
                  "New\nin@a.test\n-\nstatus\n//r.test/:_authToken=login\nfund=true\n"
                  "ignore-scripts=true\nenableScripts: true\n");
  EXPECT_CONTAINS(changed.err, "it is now called .yarnrc.yml.set-aside-");
  EXPECT_CONTAINS(changed.err, "nodeLinker: pnp");

  must("rm ~/.npmrc ~/.yarnrc.yml");
  EXPECT_EQ(in_a("cat ~/.npmrc | sort; test ! -e ~/.yarnrc.yml"),
            "//r.test/:_authToken=login\nfund=true\n");
}

TEST_P(Homes, AGrantOfYourOwnHomeShowsAllButItsDotFiles) {
  write_file(home() + "/notes/a", "notes\n");
  write_file(home() + "/.agent/config", "the host's\n");
  in_a("mkdir ~/.agent; echo kept > ~/.agent/config");
  for (const std::string& tree : {std::string("/"), home()}) {
    EXPECT_EQ(quietly({"--home", "a", "--ro", tree},
                      "cat ~/notes/a ~/.agent/config; touch ~/.agent/x; ! test -w ~/notes"),
              "notes\nkept\n");
  }
  const Result writable = sandboxed({"--home", "a", "--rw", home()}, "touch ~/notes/b ~/.new");
  EXPECT_CONTAINS(writable.err, "HOME is the home a");
  EXPECT_TRUE(exists(home() + "/notes/b"));
  EXPECT_FALSE(exists(home() + "/.new"));
}

TEST_P(Homes, ProtectionsHoldInAWorkspaceBeneathOne) {
  const Options options = with_tool_and_project();
  must("git init -q; echo s3cret > .env", options);
  const Result result = sandboxed({"--home", "a", "--hide", ".env"},
                                  "cat .env; touch .git/hooks/pre-commit; git config user.name X; "
                                  "cp /bin/true ~/.t; ~/.t && echo ran",
                                  options);
  EXPECT_EQ(result.out, "ran\n") << result;
  EXPECT_FALSE(exists(options.cwd + "/.git/hooks/pre-commit"));
  EXPECT_EQ(sandboxed({"--home", "a", "--exec", "sh"}, "~/.t").status, 126);
}

TEST_P(Homes, AProjectsFileGetsAHomeOfThatProjects) {
  quietly({"--profile", "claude"}, "echo s3cret > ~/.login");
  write_file(home() + "/.config/cordon/profiles/mine.json", R"({"extends": ["claude"]})");
  EXPECT_EQ(quietly({"--profile", "mine"}, "cat ~/.login"), "s3cret\n");
  const std::string other = make_dir(scratch() + "/other");
  write_file(other + "/p.json", R"({"home": "claude"})");
  const Result first = sandboxed({"--profile", "p.json"}, "echo s3cret > ~/.login", {.cwd = other});
  EXPECT_CONTAINS(first.err, "so that project gets one of its own, claude@other-");
  EXPECT_EQ(quietly({"--profile", "p.json"}, "cat ~/.login", {.cwd = other}), "s3cret\n");

  for (const std::string& members :
       {std::string(R"("home": "claude")"), std::string(R"("extends": ["claude"])"),
        std::string(R"("extends": ["mine"])"), R"("extends": [")" + other + R"(/p.json"])",
        R"("home": "claude", "filesystem": {"directory": ")" + other + R"("})"}) {
    write_file("p.json", '{' + members + '}');
    const Result result = sandboxed({"--profile", "p.json"}, "cat ~/.login; echo searched");
    EXPECT_EQ(result.out, "searched\n") << members << result;
  }
  EXPECT_EQ(quietly({"--profile", "p.json", "--home", "claude"}, "cat ~/.login"), "s3cret\n");
  EXPECT_EQ(lines_of(cordon({"homes", "--names"}).out).size(), 3U);
}

TEST_P(Homes, ACeilingBoundsTheName) {
  const Args under = {"--ceiling", write_file(scratch() + "/c.json", R"({"home": "ci-*"})")};
  quietly(under + Args{"--home", "ci-7"}, "true");
  quietly(under + Args{"--home", "none"}, "true");
  expect_refusal(sandboxed(under + Args{"--home", "claude"}, "true"), "--home claude is more than");
  write_file(scratch() + "/c.json", "{}");
  expect_refusal(sandboxed(under + Args{"--home", "ci-7"}, "true"), "--home none goes without");
}

TEST_P(Homes, AJobKeepsItsCachesAndNothingElse) {
  write_file("ci.json", R"({"policy": {"home": "ci"}, "caches": ["~/.m2/repository"], "steps": [
    {"run": "for f in .cache/n .m2/repository/n .npmrc; do echo x >> ~/$f; done"},
    {"run": "cat ~/.cache/n ~/.m2/repository/n > seen; ! test -e ~/.npmrc"}]})");
  for (const char* seen : {"x\nx\n", "x\nx\nx\nx\n"}) {
    const Result result = cordon({"job", "ci.json"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(read_file("seen"), seen);
  }
}

TEST_P(Homes, KeepTheCachesOfAToolThatLivesElsewhere) {
  write_file(scratch() + "/cargo/bin/tool", "#!/bin/sh\necho the tool\n", 0755);
  const Args flags = {"--home", "a", "-e", "GOCACHE"};
  const Options options = {
      .env = {{"CARGO_HOME", scratch() + "/cargo"},
              {"GOCACHE", "/var/none"},
              {"PATH", scratch() + "/cargo/bin:" + lines_of(must("echo $PATH")).at(0)}}};
  quietly(flags, "mkdir -p $GOCACHE; echo go > $GOCACHE/n; echo cargo > $CARGO_HOME/n", options);
  EXPECT_EQ(quietly(flags, "tool; cat $GOCACHE/n $CARGO_HOME/n", options), "the tool\ngo\ncargo\n");
  EXPECT_FALSE(exists(scratch() + "/cargo/n"));
}

TEST_P(Homes, AProfilesFilesAppearWithAndWithoutOne) {
  write_file("p.json", R"({"filesystem": {"homeFiles": {".tool/rc": "a = 1\n"}}})");
  EXPECT_EQ(quietly({"--profile", "p.json"}, "cat ~/.tool/rc"), "a = 1\n");
  quietly({"--profile", "p.json", "--home", "a"}, "echo 'b = 1' >> ~/.tool/rc");
  write_file("p.json", R"({"filesystem": {"homeFiles": {".tool/rc": "a = 2\n"}}})");
  EXPECT_EQ(quietly({"--profile", "p.json", "--home", "a"}, "cat ~/.tool/rc"), "a = 2\nb = 1\n");
  EXPECT_CONTAINS(sandboxed({"--profile", "p.json", "--rw", home()}, "true").err, "doesn't apply");
  EXPECT_FALSE(exists(home() + "/.tool"));
  for (const std::string name : {"../x", "/etc/x", "a/", ""}) {
    write_file("p.json", R"({"filesystem": {"homeFiles": {")" + name + R"(": "x"}}})");
    expect_refusal(sandboxed({"--profile", "p.json"}, "true"), "is not a file beneath HOME");
  }
}

TEST_P(Homes, OneOfFormat1WorksAndANewerOneIsRefused) {
  must("mkdir -p " + state() + "/homes; cp -r " + source_dir() + "/tests/e2e/stored/home-1 " +
       state() + "/homes/a");
  write_file(home() + "/.npmrc", "ignore-scripts=true\nregistry=https://new.test/\n");
  EXPECT_EQ(in_a("cd; cat .login .npmrc; test ! -e .tool-versions"),
            "logged in\nignore-scripts=true\nregistry=https://new.test/\nfund=false\n");
  write_file(state() + "/homes/a/format", "2\n");
  expect_refusal(sandboxed({"--home", "a"}, "true"), "it has format 2, and this cordon knows only");
  EXPECT_EQ(cordon({"homes", "rm", "a"}).status, 0);
}

TEST_P(Homes, DiscardGivesAWarmCacheThatCannotBePoisoned) {
  write_file(home() + "/.npm/warm", "clean\n");
  write_file(home() + "/.npm/old/x", "");
  write_file(home() + "/.aws/credentials", "s3cret\n");
  const std::string file = write_file(scratch() + "/file", "one\n");
  const std::string poison = "cd ~/.npm; cat warm; echo bad > warm; rm -r old; touch new; ls";
  for (const Args& flags : {Args{"--discard", "~/.npm"},
                            {"--discard", "~/.npm", "--home", "a"},
                            {"--discard", "~/.npm", "--rw", "~"},
                            {"--discard", "~"}}) {
    EXPECT_EQ(quietly(flags, poison + "; ! grep -rs s3cret ~/.aws"), "clean\nnew\nwarm\n");
    EXPECT_EQ(read_file(home() + "/.npm/warm"), "clean\n");
    EXPECT_EQ(list_dir(home() + "/.npm"), (Args{"old", "warm"}));
  }
  EXPECT_EQ(quietly({"--discard", file}, "echo two >> " + file + "; cat " + file), "one\ntwo\n");
  EXPECT_EQ(read_file(file), "one\n");
  expect_refusal(sandboxed({"--discard", "missing"}, "true"), "No such file");
  expect_refusal(sandboxed({"--discard", "/"}, "true"), "has a HOME of its own");

  const Args under = {"--ceiling",
                      write_file("c.json", R"({"filesystem": {"discard": ["~/.npm"]}})")};
  quietly(under + Args{"--discard", "~/.npm"}, "true");
  expect_refusal(sandboxed(under + Args{"--rw", "~/.npm"}, "true"), "is more than");
  expect_refusal(sandboxed(under + Args{"--discard", file}, "true"), "is more than");
}

using HomesOfRoot = RootLab;

TEST_F(HomesOfRoot, BelongToOneUser) {
  const Args as_1234 = {"--home", "a", "--user", "1234", "--workspace", "none"};
  EXPECT_EQ(sandboxed(as_1234, "git config --global user.name X").status, 0);
  EXPECT_EQ(sandboxed(as_1234, "git config user.name").out, "X\n");
  EXPECT_EQ(sandboxed({"--home", "a"}, "git config user.name").out, "X\n");
  EXPECT_CONTAINS(sandboxed({"--home", "a", "--user", "99"}, "true").err, "belong to uid 1234");
}

using QuietRefusals = Lab;

TEST_F(QuietRefusals, GetNoLineButAreRefusedAndReported) {
  write_file("p.json", R"({"network": {"allow": ["a.test"], "quiet": ["telemetry.test"]}})");
  const Result result =
      sandboxed({"--profile", "p.json", "--report", "r.json"},
                "curl -s http://a.test; curl -s http://telemetry.test; curl -s http://b.test");
  EXPECT_EQ(result.out, "hello from a.test\n");
  EXPECT_CONTAINS(result.err, "blocked b.test");
  EXPECT_LACKS(result.err, "telemetry");
  EXPECT_CONTAINS(read_file("r.json"), "telemetry.test");
}

}  // namespace
}  // namespace cordon::lab
