// What is measured. docs/performance.md describes each row.

#include <sstream>

#include "bench/bench.hpp"
#include "lab/registry.hpp"

namespace cordon::lab {

Args bwrap(const World& world) {
  return {"bwrap",
          "--unshare-all",
          "--die-with-parent",
          "--ro-bind",
          "/usr",
          "/usr",
          "--symlink",
          "usr/bin",
          "/bin",
          "--symlink",
          "usr/lib",
          "/lib",
          "--symlink",
          "usr/lib64",
          "/lib64",
          "--ro-bind",
          "/etc",
          "/etc",
          "--proc",
          "/proc",
          "--dev",
          "/dev",
          "--tmpfs",
          "/tmp",
          "--bind",
          world.workspace(),
          world.workspace(),
          "--"};
}

std::string output_of(World& world, const Args& command, const std::string& cwd) {
  const Result result = world.run(command, {.cwd = cwd, .limit = 600s});
  world.clear_logs();
  if (result.status == 0) return result.out;
  throw std::runtime_error((std::ostringstream() << command.front() << " failed" << result).str());
}

namespace {

using Contenders = std::vector<Contender>;
/// One workload, behind whichever launcher's arguments it is given.
using Workload = std::function<double(const Args& launcher)>;

const Args kDirect;

Args cordon_with(const Args& flags) { return Args{"cordon", "run"} + flags + Args{"--"}; }
Args allowing(const std::string& rule) { return cordon_with({"--allow", rule}); }

Args srt(World& world) {
  const std::string settings =
      world.write_file(world.scratch() + "/srt.json",
                       R"({"network": {"allowedDomains": ["a.test"], "deniedDomains": []},
          "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}})");
  const std::string node = kPeerTools + "/bin/node";
  return {world.exists(node) ? node : "node", kPeerTools + "/srt/node_modules/.bin/srt",
          "--settings", settings, "--"};
}

Args tinyproxy(Stage& stage) {
  const std::string config =
      stage.world.write_file(stage.world.scratch() + "/tinyproxy.conf",
                             "Port 8888\nListen 127.0.0.1\nLogLevel Critical\n");
  stage.servers.push_back(stage.world.spawn({"tinyproxy", "-d", "-c", config}));
  stage.world.wait_for_listener(8888);
  return {"env", "http_proxy=http://127.0.0.1:8888"};
}

Args bare_relay(Stage& stage, int origins_port, int port) {
  stage.servers.push_back(stage.world.spawn(
      {"probe-relay", std::to_string(port), "a.test", std::to_string(origins_port)}));
  stage.world.wait_for_listener(port);
  const std::string home = stage.world.make_dir(stage.world.scratch() + "/curl");
  stage.world.write_file(home + "/.curlrc",
                         "connect-to = \"::127.0.0.1:" + std::to_string(port) + "\"\n");
  const Args launcher = {"env", "CURL_HOME=" + home};
  const Args probe = {
      "curl", "-so", "/dev/null", "-w", "%{remote_port}", "a.test:" + std::to_string(origins_port)};
  if (output_of(stage.world, launcher + probe) != std::to_string(port))
    throw std::runtime_error("curl goes around the relay");
  return launcher;
}

/// Serves `size` bytes on the far side. The lab's own server is slower, which flatters a relay.
void start_nginx(Stage& stage, int port, long size) {
  const std::string prefix = stage.world.make_dir(stage.world.scratch() + "/nginx");
  std::string config = "daemon off; master_process off; pid pid; events {} http { access_log off; ";
  for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
    config += std::string(kind) + "_temp_path .; ";
  }
  config += "server { listen " + std::to_string(port) + "; return 200 " + std::string(size, 'x');
  stage.servers.push_back(
      stage.world.spawn({kPeerTools + "/nginx/sbin/nginx", "-p", prefix, "-e", "stderr", "-c",
                         stage.world.write_file(prefix + "/nginx.conf", config + "; } }")},
                        {.side = Side::kFar}));
  if (!stage.world.wait_for_listener(port, Side::kFar)) {
    throw std::runtime_error("nginx didn't start: " + stage.servers.back().err());
  }
}

double seconds_of(World& world, const Args& command, const std::string& cwd = {}) {
  return std::stod(output_of(world, Args{"probe-stopwatch"} + command, cwd));
}

Workload launch(World& world, const std::string& cwd = {}) {
  return [&world, cwd](const Args& launcher) {
    return 1000 * seconds_of(world, launcher + Args{"true"}, cwd);
  };
}

// The time that curl itself reports, which leaves the launch out.
double seconds_to_fetch(World& world, const Args& launcher, const std::string& host, long size,
                        int times) {
  const std::string url =
      "http://" + host + "/bytes/" + std::to_string(size) + "?[1-" + std::to_string(times) + "]";
  std::istringstream figures(
      output_of(world, launcher + Args{"curl", "-fsS", "-H", "Connection:close", "-o", "/dev/null",
                                       "-w", "%{size_download} %{time_total} ", url}));
  double total = 0;
  for (int i = 0; i < times; ++i) {
    long received = 0;
    double seconds = 0;
    figures >> received >> seconds;
    if (received != size) throw std::runtime_error("a download came short");
    total += seconds;
  }
  return total;
}

Contender with(const std::string& name, const Workload& work, const Args& launcher, int every = 1) {
  return {name, [=] { return work(launcher); }, every};
}

Contenders against_proxies(Stage& stage, int port, const Workload& work) {
  return {with("cordon", work, allowing("a.test:" + std::to_string(port))),
          with("direct", work, kDirect),
          with("bare relay", work, bare_relay(stage, port, 9000 + port)),
          with("tinyproxy", work, tinyproxy(stage), 3), with("srt", work, srt(stage.world), 3)};
}

Contenders launch_offline(Stage& stage) {
  const Workload work = launch(stage.world);
  return {with("cordon", work, cordon_with({"--net", "none"})),
          with("bwrap", work, bwrap(stage.world))};
}

Contenders launch_online(Stage& stage) {
  const Workload work = launch(stage.world);
  return {with("cordon", work, allowing("a.test")), with("bwrap", work, bwrap(stage.world)),
          with("srt", work, srt(stage.world), 20)};
}

Contenders launch_listed(Stage& stage) {
  const Workload work = launch(stage.world);
  const Args listed = cordon_with({"--net", "none", "--exec", "true"});
  const auto first = [&world = stage.world, work, listed] {
    world.must("ipcrm --all=shm");
    return work(listed);
  };
  return {with("--exec", work, listed),
          with("without", work, cordon_with({"--net", "none"})),
          {"the first --exec", first, 10}};
}

Contenders download(Stage& stage) {
  const long size = stage.brief ? 32L << 20 : 2L << 30;
  return against_proxies(stage, 80, [&stage, size](const Args& launcher) {
    return static_cast<double>(size) / 1e9 /
           seconds_to_fetch(stage.world, launcher, "a.test", size, 1);
  });
}

Contenders fresh_connections(Stage& stage) {
  constexpr long kSize = 100;
  start_nginx(stage, 8000, kSize);
  return against_proxies(stage, 8000, [&stage](const Args& launcher) {
    const int times = stage.brief ? 50 : 1000;
    return 1e6 / times * seconds_to_fetch(stage.world, launcher, "a.test:8000", kSize, times);
  });
}

Contenders further_command(Stage& stage) {
  stage.world.must("cordon start bench --allow a.test");
  const Workload work = launch(stage.world);
  return {with("cordon exec", work, {"cordon", "exec", "bench"}),
          with("bwrap", work, bwrap(stage.world))};
}

Workload memory_while_waiting(Stage& stage) {
  return [&world = stage.world, count = stage.brief ? 2 : 20](const Args& launcher) {
    std::vector<Process> sandboxes;
    for (int i = 0; i < count; ++i) {
      sandboxes.push_back(
          world.spawn(launcher + Args{"cat"}, {.input = "ready", .keep_stdin = true}));
      if (!sandboxes.back().wait_for_out("ready")) throw std::runtime_error(sandboxes.back().err());
    }
    long kib = 0;
    for (const ProcessInfo& process : processes()) {
      if (process.name != "cat") kib += proc_figure(process.pid, "smaps_rollup", "Pss:");
    }
    for (Process& sandbox : sandboxes) sandbox.close_stdin();
    survivors();
    return static_cast<double>(kib) / 1024 / count;
  };
}

Contenders idle_memory(Stage& stage) {
  const Workload work = memory_while_waiting(stage);
  return {with("cordon", work, allowing("a.test")), with("srt", work, srt(stage.world)),
          with("bwrap", work, bwrap(stage.world))};
}

Contenders idle_named_memory(Stage& stage) {
  const auto named = [&world = stage.world, count = stage.brief ? 2 : 20] {
    world.must("for n in $(seq " + std::to_string(count) +
               "); do cordon start $n --allow a.test && cordon exec $n true || exit; done");
    long kib = 0;
    for (const ProcessInfo& process : processes()) {
      kib += proc_figure(process.pid, "smaps_rollup", "Pss:");
    }
    world.must("cordon stop $(cordon ps --names)");
    return static_cast<double>(kib) / 1024 / count;
  };
  return {{"cordon start", named},
          with("cordon run", memory_while_waiting(stage), allowing("a.test"))};
}

Contenders compile(Stage& stage) {
  stage.world.must("cp -r " + stage.world.source_dir() + "/include " + stage.world.source_dir() +
                   "/src/sys .");
  const Workload work = [&stage](const Args& launcher) {
    const std::string sources = stage.brief ? "sys/error.cpp" : "sys/*.cpp";
    return seconds_of(stage.world,
                      launcher + Args{"sh", "-c", "g++ -std=c++20 -O2 -Iinclude -c " + sources});
  };
  return {with("cordon", work, cordon_with({"--net", "none"})), with("direct", work, kDirect)};
}

Contenders npm_install(Stage& stage) {
  std::map<std::string, std::string> files;
  for (int i = 0; i < 20; ++i) files[std::to_string(i) + ".js"] = std::string(4096, ';');
  std::string wanted;
  for (int i = 0; i < (stage.brief ? 3 : 100); ++i) {
    const std::string name = "package-" + std::to_string(i);
    publish_package(stage.world, name, "", files);
    wanted += (i == 0 ? "\"" : ", \"") + name + R"(": "1")";
  }
  stage.world.write_file("package.json", R"({"dependencies": {)" + wanted + "}}");
  const Workload work = [&world = stage.world](const Args& launcher) {
    world.must("rm -rf node_modules package-lock.json cache");
    return seconds_of(
        world, launcher + Args{"npm", "install", "--no-audit", "--no-update-notifier",
                               "--cache=cache", "--cafile=" + kCaFile, "--registry=" + kRegistry});
  };
  return {with("cordon", work, allowing("registry.test")), with("direct", work, kDirect)};
}

Contenders node_call(Stage& stage) {
  const auto calls = [&stage](const std::string& how) {
    return [&stage, how] {
      return std::stod(
          output_of(stage.world, {"env", "CORDON_BIN=" + World::cordon_path(), "node",
                                  stage.world.source_dir() + "/tests/bench/calls.cjs",
                                  kPeerTools + "/cordon-sandbox", how, stage.brief ? "3" : "50"}));
    };
  };
  return {{"cordon", calls("network-isolated")}, {"spawn", calls("spawn")}};
}

Contenders many_rules(Stage& stage) {
  const auto profile = [&](int count) {
    std::string rules = R"("a.test")";
    for (int i = 1; i < count; ++i) {
      rules += (i % 2 == 0 ? R"(, "*.n)" : R"(, "n)") + std::to_string(i) + R"(.test")";
    }
    return cordon_with(
        {"--profile",
         stage.world.write_file(stage.world.scratch() + "/" + std::to_string(count) + ".json",
                                R"({"version": 1, "network": {"allow": [)" + rules + "]}}")});
  };
  const Workload work = [&world = stage.world](const Args& launcher) {
    return 1000 * seconds_of(world, launcher + Args{"curl", "-fsS", "-H", "Connection:close",
                                                    "http://a.test/[1-100]"});
  };
  return {with("10,000 rules", work, profile(10'000)), with("10 rules", work, profile(10))};
}

Contenders many_connections(Stage& stage) {
  const auto at_once = [&world = stage.world](const std::string& count) {
    return [&world, count] {
      const std::string out = output_of(
          world, allowing("a.test:7000") + Args{"probe-load", "echo", "a.test", "7000", count});
      return 1000 * std::stod(out.substr(out.rfind(' ')));
    };
  };
  return {{"1,000 at once", at_once("1000")}, {"100 at once", at_once("100")}};
}

Contenders many_files(Stage& stage) {
  const auto in_workspace = [&](const std::string& name, int directories) {
    stage.world.must("git init -q; for d in $(seq " + std::to_string(directories) +
                         "); do mkdir $d; (cd $d; seq 100 | xargs touch); done",
                     {.cwd = stage.world.make_dir(name), .limit = 600s});
    return launch(stage.world, name);
  };
  return {with("100,000 files", in_workspace("large", stage.brief ? 10 : 1000), allowing("a.test")),
          with("100 files", in_workspace("small", 1), allowing("a.test"))};
}

}  // namespace

std::vector<Row> rows() {
  std::vector<Row> all = {
      {"launch-none", "Launch, no network", "ms", 400, launch_offline},
      {"launch-allow", "Launch, one allowed host", "ms", 400, launch_online},
      {"launch-exec", "Launch, one allowed program", "ms", 400, launch_listed},
      {"download", "One 2 GiB download", "GB/s", 9, download},
      {"connections", "Each of 1,000 fresh connections in a row", "µs", 31, fresh_connections},
      {"memory", "Memory of an idle sandbox", "MiB", 3, idle_memory},
      {"exec", "One more command in a named sandbox", "ms", 400, further_command},
      {"memory-named", "Memory of an idle named sandbox", "MiB", 3, idle_named_memory},
      {"compile", "A C++ compile", "s", 11, compile},
      {"npm", "npm install of 100 packages", "s", 11, npm_install},
      {"node", "One call from Node", "ms", 9, node_call},
      {"scale-rules", "Launch and 100 connections", "ms", 31, many_rules},
      {"scale-connections", "16 KiB through each connection", "ms", 15, many_connections},
      {"scale-files", "Launch in a git workspace", "ms", 101, many_files},
  };
  for (const auto more : {sdk_rows, draft_rows, home_rows, inspector_rows}) {
    for (const Row& row : more()) all.push_back(row);
  }
  return all;
}

}  // namespace cordon::lab
