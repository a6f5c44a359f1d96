// Runs during the build: compiles profiles/seccomp/ into the source of shipped_filter().
// Usage: compile_filters PROFILE_DIRECTORY OUTPUT_FILE

#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "cordon/config/seccomp_file.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/sandbox/seccomp.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace {

using namespace cordon;

struct Recipe {
  std::string enumerator;
  std::vector<std::string> files;  ///< A call must pass each, in this order.
};

std::vector<Recipe> recipes() {
  return {
      {"kBase", {"base"}},
      {"kNoSetuid", {"no-setuid"}},
      {"kNoMemfd", {"no-memfd"}},
      {"kChromium", {"chromium", "allowlist"}},
      {"kStrict", {"strict", "chromium", "allowlist"}},
      {"kGateway", {"gateway"}},
      {"kPacHelper", {"pac-helper"}},
  };
}

std::vector<sock_filter> compile_file(const std::string& path) {
  const auto text = sys::read_file(path);
  if (!text) sys::fail("read " + path);
  const policy::SyscallFilter filter = config::parse_seccomp_file(*text, path);
  for (const auto& entry : filter.entries) {
    for (const std::string& name : entry.names) {
      if (!sandbox::is_system_call(name)) throw policy::Invalid(path + ": unknown call " + name);
    }
  }
  return sandbox::compile_filter(filter);
}

void write_case(std::ostream& out, const Recipe& recipe, const std::string& directory) {
  std::vector<std::vector<sock_filter>> programs;
  programs.reserve(recipe.files.size());
  for (const std::string& file : recipe.files) {
    programs.push_back(compile_file(directory + "/" + file + ".json"));
  }
  const std::vector<std::span<const sock_filter>> parts(programs.begin(), programs.end());
  out << "case ShippedFilter::" << recipe.enumerator << ": {\n"
      << "static constexpr sock_filter kProgram[] = {\n";
  for (const auto& [code, if_true, if_false, operand] : sandbox::chain_filters(parts)) {
    out << '{' << code << ',' << +if_true << ',' << +if_false << ',' << operand << "},\n";
  }
  out << "};\nreturn kProgram;\n}\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw policy::Invalid("usage: compile_filters PROFILE_DIRECTORY OUTPUT_FILE");
  std::ofstream out;
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out.open(argv[2]);
  out << "#include \"cordon/sandbox/seccomp.hpp\"\n"
      << "std::span<const sock_filter> cordon::sandbox::shipped_filter(ShippedFilter which) {\n"
      << "switch (which) {\n";
  for (const Recipe& recipe : recipes()) write_case(out, recipe, argv[1]);
  out << "}\nreturn {};\n}\n";
  out.close();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
