#pragma once

#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {

class DraftLab : public EachCaller {
 protected:
  /// Every path beneath the current directory, with its kind, mode and content.
  static constexpr const char* kDescribe =
      "find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort; "
      "find . -type f -readable -exec cksum {} + | LC_ALL=C sort";

  /// A run in the draft, which must succeed.
  Result drafted(const std::string& script, const Args& flags = {}, const Options& options = {}) {
    Result result = sandboxed(Args{"--net", "none", "--workspace", "review"} + flags,
                              "set -e; " + script, options);
    EXPECT_EQ(result.status, 0) << script << '\n' << result;
    return result;
  }

  /// A run that has done `first`, and does `then` once its input is closed.
  Process paused(const std::string& first, const std::string& then, const Args& flags = {}) {
    Process run =
        spawn_sandboxed(Args{"--net", "none", "--workspace", "review"} + flags,
                        "set -e; " + first + "; echo paused; cat; " + then, {.keep_stdin = true});
    EXPECT_TRUE(run.wait_for_out("paused")) << run.err();
    return run;
  }

  static Result resume(Process& run) {
    run.close_stdin();
    Result result = run.wait();
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }

  Result applied(const Args& flags = {}, const Options& options = {}) {
    Result result = cordon(Args{"apply"} + flags, options);
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }

  /// "added a, deleted b".
  static std::string listed(const nlohmann::json& changes) {
    std::string text;
    for (const nlohmann::json& change : changes) {
      text += (text.empty() ? "" : ", ") + change.at("change").get<std::string>() + ' ' +
              change.at("path").get<std::string>();
    }
    return text;
  }

  std::string changes(const Args& flags = {}, const Options& options = {}) {
    const Result result = cordon(Args{"diff", "--json"} + flags, options);
    EXPECT_EQ(result.status, 0) << result;
    return listed(nlohmann::json::parse(result.out).at("changes"));
  }

  std::string describe(const std::string& directory = ".") {
    return sh(kDescribe, {.cwd = path(directory)}).out;
  }

  /// The directory of the one draft that there is.
  std::string draft_directory() {
    return nlohmann::json::parse(must("cordon drafts --json")).at("drafts").at(0).at("path");
  }

  void make_repository(const std::string& options = "") {
    must(
        "git config --global user.name Tester; git config --global user.email t@a.test; "
        "git init -q -b main " +
        options +
        "; mkdir -p src; echo one >src/a; echo two >b; "
        "git add .; git commit -qm First");
  }
};

}  // namespace cordon::lab
