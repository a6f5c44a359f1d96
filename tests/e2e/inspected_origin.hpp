#pragma once

#include "lab/lab.hpp"

namespace cordon::lab {

/// inspector/origin.cjs on the far side, with a certificate for a.test that only SSL_CERT_FILE
/// vouches for.
class InspectedOrigin : public Lab {
 protected:
  static inline const std::string kKey = "ghp_R3alV4lueThatStaysOutside0123456789xy";
  static inline const std::string kHttp1 = "a.test:9441";
  static inline const std::string kHttp2 = "a.test:9442";
  /// Shell: curl with the secret, whose output has the placeholder spelt "<placeholder>".
  static inline const std::string kGet =
      R"(get() { curl -sS -H "Authorization: Bearer $KEY" "$@" | sed "s/$KEY/<placeholder>/g"; }; )";

  explicit InspectedOrigin(Caller caller = Caller::kUser) : Lab(caller) {
    must(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=origin "
        "-addext subjectAltName=DNS:a.test -keyout key.pem -out cert.pem; "
        "cp " +
            source_dir() + "/tests/e2e/inspector/client.cjs " + workspace(),
        {.cwd = origin_});
    server_.emplace(spawn({"node", source_dir() + "/tests/e2e/inspector/origin.cjs", origin_},
                          {.side = Side::kFar}));
    if (!wait_for_listener(9442, Side::kFar)) throw std::runtime_error(server_->err());
  }

  Options outside() const {
    return {.env = {{"KEY", kKey}, {"SSL_CERT_FILE", origin_ + "/cert.pem"}}};
  }
  static Args bound() { return {"--secret", "KEY@" + kHttp1 + "," + kHttp2}; }

  /// Runs `script`, which may use `get`. No test may see the key.
  Result inside(const std::string& script, const Args& flags = bound()) {
    Result result = sandboxed(flags, kGet + script, outside());
    EXPECT_LACKS(result.out + result.err, kKey.substr(4));
    return result;
  }

  /// The heads that the origin has had.
  std::string heads() const { return read_file(origin_ + "/requests.log"); }

  static pid_t pid_of(const std::string& name) {
    for (const ProcessInfo& process : processes()) {
      if (process.command.starts_with(name)) return process.pid;
    }
    throw std::runtime_error("no process is called " + name);
  }

  const std::string origin_ = make_dir(scratch() + "/origin");

 private:
  std::optional<Process> server_;
};

}  // namespace cordon::lab
