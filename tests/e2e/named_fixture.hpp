#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include <nlohmann/json.hpp>

#include "lab/lab.hpp"

namespace cordon::lab {

/// For tests of a sandbox called "work".
class NamedLab : public Lab {
 protected:
  explicit NamedLab(Caller caller = Caller::kUser) : Lab(caller) {}

  /// `cordon start work REST...`. Returns its name, socket and pid.
  nlohmann::json start(const Args& rest = {}, const Options& options = {}) {
    const Result result = cordon(Args{"start", "work", "--json"} + rest, options);
    if (result.status != 0) throw std::runtime_error("cordon start failed: " + result.err);
    return nlohmann::json::parse(result.out);
  }

  static Args exec_of(const std::string& script, const Args& flags = {}) {
    return Args{"exec", "work"} + flags + Args{"--", "sh", "-c", script};
  }
  Result exec(const std::string& script, const Args& flags = {}, const Options& options = {}) {
    return cordon(exec_of(script, flags), options);
  }

  /// How many processes have exactly that command line.
  static long running(const std::string& command) {
    return std::ranges::count(processes(), command, &ProcessInfo::command);
  }
  static bool comes_to(const std::string& command, long count) {
    return wait_until([&] { return running(command) == count; });
  }

  std::string names(const Options& options = {}) { return cordon({"ps", "--names"}, options).out; }
};

}  // namespace cordon::lab
