#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Profiles = Lab;

TEST_F(Profiles, AFileAndFlagsAddUp) {
  write_file("p.json",
             "\xef\xbb\xbf// saved on Windows\r\n"
             "{\"network\": {\"allow\": [\"*.a.test\"]},\r\n \"env\": {\"set\": {\"A\": 1, \"B\": "
             "1}}}\r\n");
  const Result result =
      sandboxed({"-e", "B=2", "--deny", "y.a.test", "--profile", "p.json"},
                "echo $A$B; curl -s http://x.a.test/ http://y.a.test/ http://b.test/");
  EXPECT_EQ(result.out, "12\nhello from x.a.test\n") << result;
  EXPECT_EQ(arrivals().size(), 1);
}

TEST_F(Profiles, AShippedOneOpensItsRegistryAloneAndTheWorkspaceCannotShadowIt) {
  for (const char* host : {"registry.npmjs.org", "pypi.org"}) set_address(host, kPublic);
  for (const char* name : {"npm", "npm.json", "cordon.json", "cordon/profiles/npm.json"}) {
    write_file(name, R"({"network": {"mode": "public"}})");
  }
  const Result result =
      sandboxed({"--profile", "npm"}, "curl -s https://registry.npmjs.org/ https://pypi.org/",
                {.env = {{"XDG_CONFIG_HOME", "."}}});
  EXPECT_EQ(result.out, "hello from registry.npmjs.org\n") << result;
  EXPECT_FALSE(was_looked_up("pypi.org"));
}

TEST_F(Profiles, EveryListedOneStarts) {
  const std::vector<std::string> names = lines_of(must("cordon profiles --names"));
  EXPECT_EQ(names.size(), 22);
  for (const std::string& name : names) {
    const Result result = sandboxed({"--profile", name}, "echo started");
    EXPECT_EQ(result.out, "started\n") << name << result;
  }
}

TEST_F(Profiles, TheListShowsTheUsersOwnAndShowingOneGivesItsFile) {
  const std::string mine =
      write_file(home() + "/.config/cordon/profiles/mine.json", R"({"description": "Mine\u001b"})");
  write_etc("cordon/profiles/broken.json", "{");
  const std::string list = must("cordon profiles");
  EXPECT_CONTAINS(list, "Mine\\x1b (" + mine + ")");
  EXPECT_CONTAINS(list, "broken.json:1:2: not valid JSON");
  EXPECT_CONTAINS(list, "The public npm registry");
  EXPECT_EQ(must("cordon profiles npm"), read_file(source_dir() + "/profiles/npm.json"));
}

TEST_F(Profiles, AnEnvFileMayBeAPipe) {
  const Result result = run(
      {"bash", "-c",
       R"(KEPT=k cordon run --env-file <(printf 'A=a b\r\nKEPT\nB=1\n') -e B=2 -- sh -c 'echo "$A,$KEPT,$B"')"});
  EXPECT_EQ(result.out, "a b,k,2\n") << result;
}

using Ceiling = EachCaller;
LAB_FOR_EACH_CALLER(Ceiling);

TEST_P(Ceiling, TheSystemsBindsFlagsProfilesAndOtherCeilings) {
  write_etc("cordon/ceiling.json", R"({"network": {"allow": ["a.test"]}})");
  write_file("wide.json", R"({"network": {"allow": ["b.test"]}})");
  EXPECT_EQ(sandboxed({"-a", "a.test"}, "curl -s http://a.test/").out, "hello from a.test\n");
  clear_logs();
  const std::pair<Args, std::string> cases[] = {
      {{"-a", "b.test"}, "--allow b.test"},
      {{"--profile", "wide.json"}, "network.allow b.test (wide.json:1)"},
      {{"--ceiling", "wide.json", "-a", "b.test"}, "--allow b.test"},
      {{"--net", "host"}, "--net host"},
      {{"-e", "PATH=/bin:" + home() + "/mail"}, "--env PATH"},
      {{"--ro", home()}, "--ro " + home()},
  };
  for (const auto& [flags, name] : cases) {
    const Result result = sandboxed(flags, "curl -s http://b.test/");
    EXPECT_EQ(result.status, 125);
    EXPECT_CONTAINS(result.err, name + " is more than the ceiling /etc/cordon/ceiling.json grants");
  }
  EXPECT_TRUE(arrivals().empty());
}

TEST_P(Ceiling, AHintThatItWouldRefuseSaysSo) {
  write_file("ceiling.json", R"({"network": {"allow": ["a.test"]}})");
  const Args bound = {"--ceiling", "ceiling.json"};
  const std::string script = "curl -s http://a.test/ http://b.test/";
  const Result run = sandboxed(bound, script);
  EXPECT_CONTAINS(run.err, "--allow b.test is more than the ceiling ceiling.json grants");
  EXPECT_EQ(count_of(run.err, "is more than"), 1) << run;
  EXPECT_LACKS(run.err, "allow it with --allow b.test");
  EXPECT_EQ(sandboxed(bound + Args{"-q"}, script).err, "");
  EXPECT_EQ(sandboxed(bound + Args{"--allow", "a.test"}, script).out, "hello from a.test\n");

  const Args explain = Args{"explain", "a.test:80", "a.test:22"} + bound;
  EXPECT_EQ(cordon(explain).out,
            "a.test:80: denied (not-listed); allow it with --allow a.test:80\n"
            "a.test:22: denied (not-listed); --allow a.test:22 is more than the ceiling "
            "ceiling.json grants\n");
  EXPECT_EQ(count_of(cordon(explain + Args{"--json"}).out, "allowWith"), 1);
}

TEST_P(Ceiling, ItsDeniesAndHidesHoldInsideTheSandbox) {
  write_file(".env", "secret\n");
  write_file("src/main.c", "");
  write_file("ceiling.json", R"({"network": {"mode": "public", "deny": ["b.test"]},
                                 "filesystem": {"hide": [".env"], "ro": ["src"]}})");
  const std::string script =
      "cat .env; touch src/main.c && echo wrote; curl -s http://a.test/ http://b.test/";
  EXPECT_EQ(sandboxed({"--net", "public"}, script).out,
            "secret\nwrote\nhello from a.test\nhello from b.test\n");
  clear_logs();
  const Result bound = sandboxed({"--net", "public", "--ceiling", "ceiling.json"}, script);
  EXPECT_EQ(bound.out, "hello from a.test\n") << bound;
  EXPECT_EQ(arrivals().size(), 1);
}

TEST_P(Ceiling, ALinkThatAnEarlierRunPlantedLeadsNowhere) {
  write_file(home() + "/notes", "secret");
  const std::string cache = make_dir(scratch() + "/cache");
  write_file("ceiling.json", R"({"filesystem": {"rw": [")" + cache + R"("]}})");
  const Args bound = {"--ceiling", "ceiling.json"};
  ASSERT_EQ(sandboxed(bound + Args{"--rw", cache}, "ln -s " + home() + " " + cache + "/out").status,
            0);
  const Result result =
      sandboxed(bound + Args{"--ro", cache + "/out"}, "cat " + cache + "/out/notes");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "it leads to " + home());
  write_file(cache + "/in/notes", "cached");
  EXPECT_EQ(sandboxed(bound + Args{"--ro", cache + "/in"}, "cat " + cache + "/in/notes").out,
            "cached");
}

using SrtSettings = EachCaller;
LAB_FOR_EACH_CALLER(SrtSettings);

TEST_P(SrtSettings, MeanWhatTheyMeanToSrt) {
  write_file(home() + "/notes", "notes\n");
  write_file(home() + "/private/diary", "diary\n");
  write_file(home() + "/private/open/card", "card\n");
  write_file("locked/deep/file", "");
  write_file("srt.json", R"({
    "network": {"allowedDomains": ["private.test", "*.a.test"], "deniedDomains": ["bad.a.test"],
                "deniedResolvedAddresses": [")" +
                             kPublicOther + R"("], "allowLocalBinding": false},
    "filesystem": {"denyRead": ["~/private"], "allowRead": ["~/private/open"],
                   "allowWrite": [".", "locked/deep"], "denyWrite": ["locked"]}})");
  set_address("moved.a.test", kPublicOther);
  set_address("self.a.test", kHostPrivate);
  serve_host(80, http(), kHostPrivate);
  const Result result = sandboxed({"--srt-settings", "srt.json"}, R"(
      echo $MINE; cat ~/notes ~/private/diary ~/private/open/card
      for file in new locked/deep/file ~/notes; do touch $file && basename $file; done
      for host in private.test:8080 x.a.test bad.a.test moved.a.test self.a.test b.test; do
        curl -s -o /dev/null http://$host/ && echo $host
      done)",
                                  {.env = {{"MINE", "mine"}}});
  EXPECT_EQ(result.out, "mine\nnotes\ncard\nnew\nprivate.test:8080\nx.a.test\n") << result;
  EXPECT_EQ(arrivals().size(), 2);
  EXPECT_EQ(count_of(result.err, "stricter than srt"), 1);
}

TEST_P(SrtSettings, TheCurrentDirectoryIsNotWritableUnlessListed) {
  write_file("srt.json", R"({"network": {"allowedDomains": [], "deniedDomains": []},
                             "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}})");
  const Result result = sandboxed({"--srt-settings", "srt.json"}, "ls; touch new");
  EXPECT_EQ(result.out, "srt.json\n") << result;
  EXPECT_FALSE(exists("new"));
  write_file("srt.json", R"({"filesystem": {"allowWrite": ["."]}})");
  sandboxed({"--srt-settings", "srt.json"}, "touch new");
  EXPECT_TRUE(exists("new"));
}

}  // namespace
}  // namespace cordon::lab
