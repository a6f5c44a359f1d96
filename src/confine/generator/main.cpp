// Runs during the build: compiles profiles/seccomp/ into the source of shipped_filter() and
// command_filter().
// Usage: compile_filters PROFILE_DIRECTORY OUTPUT_FILE

#include <seccomp.h>

#include <cstdio>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "cordon/config/seccomp_file.hpp"
#include "cordon/confine/seccomp.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/sys/error.hpp"

namespace {

using namespace cordon;

using Files = std::vector<std::string>;

/// A call must pass each of these files, in this order.
Files command_files(const std::string& profile, bool root_caller, bool exec_restricted) {
  Files files{"base"};
  if (root_caller) files.emplace_back("no-setuid");
  if (exec_restricted) files.emplace_back("no-memfd");
  if (profile == "kStrict" || profile == "kChromium") files.emplace_back("nested-sandbox");
  if (profile == "kStrict") files.emplace_back("strict");
  if (profile == "kStrict" || profile == "kChromium") {
    files.insert(files.end(), {"chromium", "allowlist"});
  }
  files.emplace_back("guard-init");
  return files;
}

policy::SyscallFilter read_filter(const std::string& path) {
  // Not sys::read_file: a cross build runs this under QEMU, which lacks openat2.
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf())) sys::fail("read " + path);
  policy::SyscallFilter filter = config::parse_seccomp_file(text.str(), path);
  for (auto& entry : filter.entries) {
    if (path.ends_with("/guard-init.json") || path.ends_with("/nested-sandbox.json")) {
      entry.action.name = "SCMP_ACT_NOTIFY";
    }
    for (const std::string& name : entry.names) {
      if (!confine::is_system_call(name)) throw policy::Invalid(path + ": unknown call " + name);
    }
  }
  return filter;
}

/// `name` is a file's, or "A+B" for A with the entries of B added.
std::vector<sock_filter> compile_file(const std::string& directory, const std::string& name) {
  const std::size_t plus = name.find('+');
  policy::SyscallFilter filter = read_filter(directory + "/" + name.substr(0, plus) + ".json");
  if (plus != std::string::npos) {
    const auto more = read_filter(directory + "/" + name.substr(plus + 1) + ".json").entries;
    filter.entries.insert(filter.entries.end(), more.begin(), more.end());
  }
  return confine::compile_filter(filter);
}

class SourceWriter {
 public:
  SourceWriter(std::string directory, const std::string& output)
      : directory_(std::move(directory)) {
    out_.exceptions(std::ios::failbit | std::ios::badbit);
    out_.open(output);
  }

  void write() {
    out_ << "#include <cstdlib>\n#include \"cordon/confine/seccomp.hpp\"\n"
         << "namespace cordon::confine {\n"
         << "std::span<const sock_filter> shipped_filter(ShippedFilter which) {\n";
    write_case("which == ShippedFilter::kGateway", {"gateway"});
    write_case("which == ShippedFilter::kInspector", {"inspector"});
    write_case("which == ShippedFilter::kPacHelper", {"pac-helper"});
    write_case("which == ShippedFilter::kSupervisor", {"base", "supervisor", "allowlist"});
    write_case("which == ShippedFilter::kSteeringSupervisor",
               {"base", "supervisor", "no-namespaces", "allowlist+enter-network"});
    out_ << "std::abort();\n}\nstd::span<const sock_filter> command_filter("
         << "policy::SeccompPolicy::Kind profile, bool root, bool exec) {\n";
    for (const std::string profile : {"kChromium", "kStrict", "kNone", "kFile"}) {
      for (const bool root : {false, true}) {
        for (const bool exec : {false, true}) {
          write_case("profile == policy::SeccompPolicy::Kind::" + profile +
                         (root ? " && root" : " && !root") + (exec ? " && exec" : " && !exec"),
                     command_files(profile, root, exec));
        }
      }
    }
    out_ << "std::abort();\n}\n}\n";
    out_.close();
  }

 private:
  void write_case(const std::string& condition, const Files& files) {
    std::vector<std::vector<sock_filter>> programs;
    for (const std::string& file : files) {
      if (!compiled_.contains(file)) compiled_[file] = compile_file(directory_, file);
      programs.push_back(compiled_[file]);
    }
    out_ << "if (" << condition << ") {\nstatic constexpr sock_filter kProgram[] = {\n";
    for (const auto& [code, if_true, if_false, operand] : confine::merge_filters(programs)) {
      out_ << '{' << code << ',' << +if_true << ',' << +if_false << ',' << operand << "},\n";
    }
    out_ << "};\nreturn kProgram;\n}\n";
  }

  std::string directory_;
  std::ofstream out_;
  std::map<std::string, std::vector<sock_filter>> compiled_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw policy::Invalid("usage: compile_filters PROFILE_DIRECTORY OUTPUT_FILE");
  // The filters are for the kernel that will run cordon, whatever the one that builds it can do.
  constexpr unsigned kWithNotifications = 6;
  ::seccomp_api_set(kWithNotifications);
  SourceWriter(argv[1], argv[2]).write();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
