// What decrypting costs.

#include <sstream>

#include "bench/bench.hpp"

namespace cordon::lab {
namespace {

const Args kWithSecret = {"env",      "KEY=ghp_R3alV4lueThatStaysOutside0123456789xy",
                          "cordon",   "run",
                          "--secret", "KEY@a.test",
                          "--"};

/// It streams bodies, as cordon does, but searches them for nothing.
Args mitmproxy(Stage& stage) {
  const std::string bin = kPeerTools + "/mitmproxy/bin/";
  const std::string home = stage.world.make_dir(stage.world.scratch() + "/mitmproxy");
  stage.servers.push_back(stage.world.spawn(
      {bin + "python", bin + "mitmdump", "-q", "-p", "8889", "--set", "confdir=" + home, "--set",
       "stream_large_bodies=1", "--set", "ssl_verify_upstream_trusted_ca=" + kCaFile}));
  if (!stage.world.wait_for_listener(8889)) throw std::runtime_error(stage.servers.back().err());
  return {"env", "https_proxy=http://127.0.0.1:8889",
          "CURL_CA_BUNDLE=" + home + "/mitmproxy-ca-cert.pem"};
}

std::vector<Contender> download(Stage& stage) {
  const auto by = [&world = stage.world, size = stage.brief ? 32L << 20 : 1L << 30](Args launcher) {
    return [&world, size, launcher] {
      std::istringstream figures(output_of(
          world, launcher + Args{"sh", "-c",
                                 "curl -fsS -H \"Authorization: Bearer $KEY\" -o /dev/null -w "
                                 "'%{size_download} %{time_total}' https://a.test/bytes/" +
                                     std::to_string(size)}));
      long received = 0;
      double seconds = 0;
      figures >> received >> seconds;
      if (received != size) throw std::runtime_error("a download came short");
      return static_cast<double>(size) / 1e9 / seconds;
    };
  };
  return {{"cordon", by(kWithSecret)}, {"direct", by({})}, {"mitmproxy", by(mitmproxy(stage)), 3}};
}

std::vector<Contender> launch(Stage& stage) {
  const auto by = [&world = stage.world](Args launcher) {
    return [&world, launcher] {
      return 1000 *
             std::stod(output_of(world, Args{kWithSecret[0], kWithSecret[1], "probe-stopwatch"} +
                                            launcher + Args{"true"}));
    };
  };
  return {{"cordon", by({kWithSecret.begin() + 2, kWithSecret.end()})},
          {"bwrap", by(bwrap(stage.world))}};
}

/// Proportional memory, in which OpenSSL's pages are shared with the lab's servers.
std::vector<Contender> memory(Stage& stage) {
  const auto after = [&world = stage.world](const std::string& script) {
    return [&world, script] {
      Process sandbox = world.spawn(kWithSecret + Args{"sh", "-c", script + " && exec cat"},
                                    {.input = "ready", .keep_stdin = true});
      if (!sandbox.wait_for_out("ready")) throw std::runtime_error(sandbox.err());
      long kib = 0;
      for (const ProcessInfo& process : descendants_of(sandbox.pid())) {
        if (process.command.starts_with("cordon-inspector"))
          kib = proc_figure(process.pid, "smaps_rollup", "Pss:");
      }
      if (kib == 0) throw std::runtime_error("can't read the inspector's memory; run as root");
      return static_cast<double>(kib) / 1024;
    };
  };
  return {{"after a download", after("curl -fsS -o /dev/null https://a.test/bytes/10000000")},
          {"unused", after("true")}};
}

}  // namespace

std::vector<Row> inspector_rows() {
  return {
      {"inspect-download", "One decrypted 1 GiB download", "GB/s", 9, download},
      {"inspect-launch", "Launch, one secret", "ms", 400, launch},
      {"inspect-memory", "Memory of an idle inspector", "MiB", 3, memory},
  };
}

}  // namespace cordon::lab
