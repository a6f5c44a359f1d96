#include "cordon/view/trust_plan.hpp"

#include <algorithm>
#include <set>

#include "cordon/policy/path.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"
#include "cordon/view/view.hpp"
#include "inside.hpp"

namespace cordon::view {
namespace {

using policy::join;
using Paths = std::vector<std::string>;

constexpr std::size_t kMaxBundles = 32;
constexpr auto kNone = std::string_view::npos;

/// Of Debian and Alpine, of Fedora, and of SUSE. Many of them are links to one another.
constexpr char kSystemBundles[] =
    "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt "
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem";

/// Each names a file that takes the place of a program's own roots.
constexpr char kBundleVariables[] =
    "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO "
    "AWS_CA_BUNDLE NIX_SSL_CERT_FILE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH";
/// Each names a file of roots to add.
constexpr char kExtraVariables[] = "NODE_EXTRA_CA_CERTS DENO_CERT";

/// How the names of other such settings end, in files and variables, without "-" and "_".
constexpr char kSettingEndings[] = "cafile cafilepath cacert sslverify cabundle cainfo";

/// Besides the JDKs of PATH and of JAVA_HOME: where packages and version managers put them.
constexpr char kJavaHomes[] =
    "/usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /usr/local/openjdk* /opt/* /opt/java/* /opt/*/jbr "
    "/opt/hostedtoolcache/Java_*/*/* ~/.sdkman/candidates/java/* ~/.jdks/* ~/.gradle/jdks/* "
    "~/.asdf/installs/java/* ~/.local/share/mise/installs/java/*";

constexpr char kBrowsers[] = "chromium opt/chrome opt/chrome_for_testing opt/edge";

bool names_roots(std::string_view setting) {
  std::string name = policy::lower_case(setting);
  std::erase_if(name, [](char c) { return !policy::is_letter(c); });
  if (name == "cert") return true;  // pip's. Its "client-cert" is no list of roots.
  return std::ranges::any_of(sys::split(kSettingEndings, ' '),
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

std::string escaped_for_glob(std::string_view path) {
  std::string pattern;
  for (const char c : path) pattern.append(policy::has("*?[\\", c) ? "\\" : "").push_back(c);
  return pattern;
}

class TrustPlanner {
 public:
  TrustPlanner(View& view, policy::Environment& environment)
      : view_(view), environment_(environment) {}

  TrustPlan plan() {
    choose_directory();
    plan_.bundles.push_back({.path = join(plan_.directory, "authority.pem")});
    find_system_bundles();
    redirect_settings();
    set_variables();
    find_java_homes();
    plan_.browser_policy = join(plan_.directory, "browser-policy.json");
    for (const std::string_view browser : sys::split(kBrowsers, ' ')) {
      // Where two files set one policy, the last in the alphabet wins.
      plan_.browser_links.push_back(std::string(browser) + "/policies/managed/zz-cordon.json");
    }
    return std::move(plan_);
  }

 private:
  void choose_directory() {
    for (const char* parent : {"/run", "/dev/shm", "/tmp"}) {
      plan_.directory = join(parent, "cordon-ca");
      if (holder_of(view_.plan, plan_.directory).kind == policy::Mount::Kind::kPrivate) return;
    }
    throw sys::SetupError("give the command the run's certificate authority",
                          "/run, /dev/shm and /tmp are all the host's",
                          "share less of one of them");
  }

  void find_system_bundles() {
    for (const std::string_view path : sys::split(kSystemBundles, ' ')) {
      const sys::Trace found = tracer_.trace(path);
      if (is_in_view(view_.plan, found) && std::ranges::count(system_, found.path) == 0) {
        system_.push_back(found.path);
      }
    }
    for (const std::string& path : system_) bundle_of({path}).covers = {path};
  }

  TrustPlan::Bundle& bundle_of(const Paths& sources) {
    const auto known = std::ranges::find(plan_.bundles, sources, &TrustPlan::Bundle::sources);
    if (known != plan_.bundles.end()) return *known;
    const std::string name = "bundle-" + std::to_string(plan_.bundles.size()) + ".pem";
    return plan_.bundles.emplace_back(TrustPlan::Bundle{join(plan_.directory, name), sources});
  }

  /// Where a setting's value leads, or "" if the command finds nothing there.
  std::string located(std::string_view value) {
    std::string path(value);
    if (path.starts_with("${HOME}/")) path.replace(0, 7, "~");
    if (path.starts_with("~/")) path.replace(0, 1, view_.home);
    if (path.empty() || plan_.bundles.size() >= kMaxBundles) return "";
    path = lexical_path(view_.directory, path);
    if (view_.git.files.contains(path)) return path;
    const sys::Trace found = tracer_.trace(path);
    return is_in_view(view_.plan, found) ? found.path : "";
  }

  /// Points each line such as "cafile = /ca.pem" at a bundle.
  void redirect(std::string& text) {
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      const std::string_view line = std::string_view(text).substr(start, end - start);
      const std::size_t from = line.find_first_of("/~$");
      if (from == kNone || !names_roots(line.substr(0, from))) continue;
      const std::size_t size = line.find_last_not_of("\"', \t\r") + 1 - from;
      const std::string source = located(line.substr(from, size));
      if (source.empty()) continue;
      // The variables for git, pip and cargo outrank these settings.
      const std::string key = policy::lower_case(line.substr(0, from));
      if (key.find("cainfo") != kNone || policy::trimmed(key).starts_with("cert")) {
        add_general(source);
      }
      const std::string bundle = bundle_of({source}).path;
      text.replace(start + from, size, bundle);
      end = end - size + bundle.size();
    }
  }

  void redirect_settings() {
    for (auto& [path, text] : view_.files) redirect(text);
    redirect(view_.git.user_config);
    for (const auto& [path, text] : view_.git.files) {
      // The copy of a repository's config is compared with it after the run, so it stays as it is.
      std::string copy = text.find("-----BEGIN") == kNone ? text : "";
      redirect(copy);
    }
    for (const char* path : {"/etc/gitconfig", "/etc/pip.conf"}) {
      std::string copy = sys::read_file(path).value_or("");
      redirect(copy);
    }
  }

  void add_general(const std::string& source) {
    if (std::ranges::count(general_, source) == 0) general_.push_back(source);
  }

  void set_variables() {
    const std::vector<std::string_view> whole = sys::split(kBundleVariables, ' ');
    const std::vector<std::string_view> extra = sys::split(kExtraVariables, ' ');
    std::set<std::string, std::less<>> done;
    for (auto& [name, value] : environment_) {
      const bool listed = std::ranges::count(whole, name) + std::ranges::count(extra, name) > 0;
      if (!listed && !(value.starts_with('/') && policy::has(name, '_') && names_roots(name)))
        continue;
      const std::string source = located(value);
      if (source.empty()) continue;
      // Programs fall back on these three, and no longer will once their own variable is set.
      if (name == "SSL_CERT_FILE" || name == "CURL_CA_BUNDLE" || name == "REQUESTS_CA_BUNDLE") {
        add_general(source);
      }
      value = bundle_of({source}).path;
      done.insert(name);
    }
    if (!system_.empty()) add_general(system_.front());
    // Without any, the programs' own roots would be lost: those of conda, or of certifi.
    if (general_.empty()) {
      view_.notes.emplace_back(
          "no bundle of root certificates was found, so only decrypted hosts will verify; install "
          "ca-certificates, or set SSL_CERT_FILE");
    }
    const std::string general = bundle_of(general_).path;
    for (const std::string_view name : whole) {
      if (!done.contains(name)) environment_[std::string(name)] = general;
    }
    for (const std::string_view name : extra) {
      if (!done.contains(name)) environment_[std::string(name)] = plan_.bundles.front().path;
    }
  }

  void find_java_homes() {
    std::set<std::string> homes;
    for (const std::string_view home : sys::split(kJavaHomes, ' ')) {
      homes.insert(home.starts_with('~') ? escaped_for_glob(view_.home).append(home.substr(1))
                                         : std::string(home));
    }
    for (const auto& [name, value] : environment_) {
      const bool names_jdk = name.starts_with("JAVA_HOME") || name == "JDK_HOME" ||
                             name == "JRE_HOME" || name == "GRAALVM_HOME";
      if (names_jdk && value.starts_with('/')) homes.insert(escaped_for_glob(value));
    }
    for (const std::string_view entry : sys::split(environment_["PATH"], ':')) {
      const sys::Trace java = tracer_.trace(join(lexical_path(view_.directory, entry), "java"));
      if (java.error != 0) continue;
      homes.insert(escaped_for_glob(policy::parent_of(policy::parent_of(java.path))));
    }
    for (const policy::Mount& mount : view_.plan) {
      // What the user has named may be a JDK, or a directory of them.
      if (mount.kind != policy::Mount::Kind::kHost || !mount.directory || mount.writable) continue;
      if (std::ranges::count(mount.path, '/') < 2 || policy::is_within(mount.path, "/sys"))
        continue;
      homes.insert(escaped_for_glob(mount.path));
      const std::string name = policy::lower_case(policy::name_of(mount.path));
      if (name.find("jdk") != kNone || name.find("jvm") != kNone || name.find("java") != kNone) {
        homes.insert(escaped_for_glob(mount.path) + "/*");
      }
    }
    plan_.java_homes = {homes.begin(), homes.end()};
  }

  View& view_;
  policy::Environment& environment_;
  sys::Tracer tracer_;
  TrustPlan plan_;
  Paths system_;
  Paths general_;  ///< For the variables that the caller hasn't set.
};

}  // namespace

TrustPlan plan_trust(View& view, policy::Environment& environment) {
  return TrustPlanner(view, environment).plan();
}

}  // namespace cordon::view
