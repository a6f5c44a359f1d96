// What --home saves. docs/performance.md describes the row.

#include <stdexcept>

#include "bench/bench.hpp"

namespace cordon::lab {
namespace {

std::vector<Contender> repeated_build(Stage& stage) {
  World& world = stage.world;
  const int sources = stage.brief ? 2 : 100;
  for (int i = 0; i < sources; ++i) {
    const std::string number = std::to_string(i);
    world.write_file("part" + number + ".cpp",
                     "#include <map>\n#include <string>\nstd::map<std::string, int> part" + number +
                         "() { return {{\"n\", " + number + "}}; }\n");
  }
  // ccache doesn't trust a file that is newer than its own start.
  world.must("touch -d yesterday *.cpp");
  world.write_file("Makefile",
                   "parts.so: $(patsubst %.cpp,%.o,$(wildcard *.cpp))\n\tg++ -shared -o $@ $^\n"
                   "%.o: %.cpp\n\tccache g++ -O1 -fPIC -c $<\n");
  const auto build = [&world](const std::string& name, const Args& launcher) {
    const auto sample = [&world, launcher] {
      const Result result = world.run(launcher + Args{"make", "-sB"}, {.limit = 600s});
      if (result.status != 0) throw std::runtime_error("the build failed: " + result.err);
      return std::chrono::duration<double>(result.elapsed).count();
    };
    return Contender{name, sample};
  };
  std::vector<Contender> contenders = {
      build("cordon --home", {"cordon", "run", "--home", "bench", "--"}), build("direct", {})};
  for (const Contender& contender : contenders) contender.sample();
  return contenders;
}

}  // namespace

std::vector<Row> home_rows() {
  return {{"home", "A repeated build of 100 files with ccache", "s", 15, repeated_build}};
}

}  // namespace cordon::lab
