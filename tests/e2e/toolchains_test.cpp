#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

class Toolchains : public EachCaller {
 protected:
  Options with_path(const std::string& directories) {
    return {.env = {{"PATH", directories + ':' + lines_of(must("echo $PATH")).front()}}};
  }
};
LAB_FOR_EACH_CALLER(Toolchains);

TEST_P(Toolchains, AVirtualEnvironmentWorksWithoutItsCredentials) {
  must(
      "python3 -m venv --without-pip ~/env && echo 'word = 42' >$(echo "
      "~/env/lib/*/site-packages)/mine.py");
  write_file(home() + "/env/pip.conf", "[global]\nindex-url = https://secret@a.test/\n");
  const Result result =
      sandboxed({}, "python -c 'import mine; print(mine.word)'; cat ~/env/pip.conf; touch ~/env/x",
                with_path(home() + "/env/bin"));
  EXPECT_EQ(result.out, "42\n") << result;
  EXPECT_FALSE(exists(home() + "/env/x"));
  EXPECT_CONTAINS(must("cat ~/env/pip.conf; touch ~/env/x"), "secret");
}

TEST_P(Toolchains, AManagersDirectoriesComeWithItsBinDirectory) {
  write_file(home() + "/.cargo/bin/cargo",
             "#!/bin/sh\ncat ~/.rustup/settings.toml && mkdir ~/.cargo/registry\n", 0700);
  write_file(home() + "/.rustup/settings.toml", "stable\n", 0600);
  write_file(home() + "/.cargo/credentials.toml", "secret\n");
  const Options options = with_path(home() + "/.cargo/bin");
  const Result result = sandboxed({}, "cargo && ! cat ~/.cargo/credentials.toml", options);
  EXPECT_EQ(result.out, "stable\n");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(must("cat ~/.cargo/credentials.toml"), "secret\n");
  EXPECT_EQ(sandboxed({}, "ls ~/.cargo/bin", options).out, "cargo\n");
  EXPECT_EQ(sandboxed({"--hide", home() + "/.cargo"}, "ls ~/.cargo/bin; echo ran", options).out,
            "ran\n");
}

TEST_P(Toolchains, AProjectsBinDirectoryDoesNotBringTheProject) {
  write_file(home() + "/project/bin/tool",
             "#!/bin/sh\ncat ~/project/lib/part ~/project/.env ~/notes\n", 0755);
  write_file(home() + "/project/lib/part", "part\n");
  write_file(home() + "/project/.env", "secret\n");
  write_file(home() + "/notes", "secret\n");
  const Options options = with_path(home() + "/project/bin:" + home());
  EXPECT_EQ(sandboxed({}, "tool", options).out, "part\n");
  EXPECT_EQ(must("tool", options), "part\nsecret\nsecret\n");
}

TEST_P(Toolchains, AnInterpreterLoadsItsModulesUnderExec) {
  const Args command = {"/usr/bin/python3", "-c",
                        "import ssl, sqlite3, os; print(os.system('true') != 0)"};
  EXPECT_EQ(cordon(Args{"run"} + command).out, "False\n");
  const Result result = cordon(Args{"run", "--exec", "/usr/bin/python3"} + command);
  EXPECT_EQ(result.out, "True\n") << result;
}

}  // namespace
}  // namespace cordon::lab
