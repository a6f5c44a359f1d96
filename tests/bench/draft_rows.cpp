// What --workspace review costs in a large workspace.

#include <stdexcept>

#include "bench/bench.hpp"

namespace cordon::lab {
namespace {

const Args kPlain = {"cordon", "run", "-q", "--net", "none"};
const Args kReview = kPlain + Args{"--workspace", "review"};

double milliseconds_of(World& world, const Args& command, const std::string& cwd = {}) {
  const Result result = world.run(Args{"probe-stopwatch"} + command, {.cwd = cwd, .limit = 600s});
  if (result.status != 0) throw std::runtime_error(command.back() + " failed: " + result.err);
  return 1000 * std::stod(result.out);
}

/// A hundred small files to a directory.
std::string make_files(Stage& stage, const std::string& name, int directories) {
  const std::string top = stage.world.make_dir(stage.world.scratch() + '/' + name);
  stage.world.must("for d in $(seq " + std::to_string(directories) +
                       "); do mkdir $d; for f in $(seq 100); do echo $d $f >$d/$f; done; done",
                   {.cwd = top, .limit = 600s});
  return top;
}

std::string make_large(Stage& stage) { return make_files(stage, "large", stage.brief ? 20 : 1000); }

std::vector<Contender> later_launch(Stage& stage) {
  World& world = stage.world;
  const std::string large = make_large(stage);
  const auto launch = [&world, large](const Args& launcher) {
    return [=, &world] { return milliseconds_of(world, launcher + Args{"true"}, large); };
  };
  launch(kReview)();
  return {{"--workspace review", launch(kReview)},
          {"a plain run", launch(kPlain)},
          {"--workspace discard", launch(kPlain + Args{"--workspace", "discard"})}};
}

std::vector<Contender> first_launch(Stage& stage) {
  World& world = stage.world;
  const std::string large = make_large(stage);
  const auto then = [&world, large](const Args& command, const std::string& clean_up) {
    return [=, &world] {
      const double taken = milliseconds_of(world, command, large) / 1000;
      world.must(clean_up, {.cwd = large, .limit = 600s});
      return taken;
    };
  };
  return {{"--workspace review", then(kReview + Args{"true"}, "cordon drafts rm default")},
          {"cp -a", then({"cp", "-a", ".", "../copy"}, "rm -r ../copy")}};
}

std::vector<Contender> diff(Stage& stage) {
  World& world = stage.world;
  const auto diff_in = [&world](const std::string& top) {
    milliseconds_of(world, kReview + Args{"sh", "-c", "for f in $(seq 10); do echo x >>1/$f; done"},
                    top);
    if (count_of(world.must("cordon diff", {.cwd = top}), "\n+x\n") != 10)
      throw std::runtime_error("the diff lacks a change");
    return [&world, top] { return milliseconds_of(world, {"cordon", "diff"}, top); };
  };
  return {{"among 100,000 files", diff_in(make_large(stage))},
          {"among 100 files", diff_in(make_files(stage, "small", 1))}};
}

}  // namespace

std::vector<Row> draft_rows() {
  return {
      {"draft-launch", "A later run in a draft of 100,000 files", "ms", 15, later_launch},
      {"draft-first", "The first run in a draft of 100,000 files", "s", 3, first_launch},
      {"draft-diff", "cordon diff of ten changes", "ms", 31, diff},
  };
}

}  // namespace cordon::lab
