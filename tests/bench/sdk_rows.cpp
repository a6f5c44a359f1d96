// The rows of the SDKs. docs/performance.md describes each.

#include <stdexcept>
#include <string>
#include <vector>

#include "bench/bench.hpp"

namespace cordon::lab {
namespace {

using Contenders = std::vector<Contender>;

/// Each takes the arguments that sdk_calls.cjs describes.
Args in_node(const World& world) {
  return {"env", "CORDON_BIN=" + World::cordon_path(), "node",
          world.source_dir() + "/tests/bench/sdk_calls.cjs", kPeerTools + "/cordon-sandbox"};
}

Args in_python(const World& world) {
  return {"env", "CORDON_BIN=" + World::cordon_path(), "python3",
          world.source_dir() + "/tests/bench/sdk_calls.py"};
}

Contenders exec_beside(Stage& stage, const Args& caller, const std::string& baseline) {
  const auto calls = [&](const std::string& how) {
    return [&world = stage.world, command = caller + Args{how, stage.brief ? "10" : "300"}] {
      const Result result = world.run(command, {.limit = 600s});
      if (result.status != 0) throw std::runtime_error(result.err);
      return std::stod(result.out);
    };
  };
  return {{"cordon", calls("exec")}, {baseline, calls("spawn")}};
}

Contenders node_exec(Stage& stage) { return exec_beside(stage, in_node(stage.world), "spawn"); }

Contenders python_exec(Stage& stage) {
  return exec_beside(stage, in_python(stage.world), "subprocess.run");
}

/// Counts cordon's processes, and not the caller.
Contenders many_sandboxes(Stage& stage) {
  const auto memory = [&stage](const Args& caller) {
    return [&world = stage.world, caller, count = stage.brief ? 4 : 200] {
      Process tenants = world.spawn(caller + Args{"many", std::to_string(count)},
                                    {.limit = 600s, .keep_stdin = true});
      if (!tenants.wait_for_out("ready", 600s)) throw std::runtime_error(tenants.err());
      long kib = 0;
      for (const ProcessInfo& process : processes()) {
        if (process.pid != tenants.pid()) kib += proc_figure(process.pid, "smaps_rollup", "Pss:");
      }
      tenants.close_stdin();
      if (tenants.wait().status != 0) throw std::runtime_error(tenants.err());
      world.clear_logs();
      return static_cast<double>(kib) / 1024 / count;
    };
  };
  return {{"from Node", memory(in_node(stage.world))},
          {"from Python", memory(in_python(stage.world))}};
}

}  // namespace

std::vector<Row> sdk_rows() {
  return {
      {"sdk-node", "A command in a running sandbox, from Node", "ms", 9, node_exec},
      {"sdk-python", "A command in a running sandbox, from Python", "ms", 9, python_exec},
      {"sdk-many", "Memory of each of 200 sandboxes", "MiB", 3, many_sandboxes},
  };
}

}  // namespace cordon::lab
