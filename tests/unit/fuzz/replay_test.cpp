#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "fuzz/targets.hpp"

namespace cordon::fuzz {
namespace {

/// Every file of the target's corpus, whole and cut short at every byte.
void replay(const std::string& name, void (*target)(std::string_view)) {
  const std::string directory = CORDON_SOURCE_DIR "/tests/fuzz/corpus/" + name;
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    for (std::size_t size = 0; size <= bytes.size(); ++size) {
      ASSERT_NO_THROW(target(bytes.substr(0, size))) << entry.path() << ", " << size << " bytes";
    }
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(Corpus, Rule) { replay("rule", rule); }
TEST(Corpus, Host) { replay("host", host); }
TEST(Corpus, Value) { replay("value", value); }
TEST(Corpus, Dns) { replay("dns", dns); }
TEST(Corpus, Http) { replay("http", http); }
TEST(Corpus, Socks) { replay("socks", socks); }
TEST(Corpus, Tls) { replay("tls", tls); }
TEST(Corpus, Control) { replay("control", control); }
TEST(Corpus, SshAgent) { replay("ssh_agent", ssh_agent); }
TEST(Corpus, Proxy) { replay("proxy", proxy); }
TEST(Corpus, Tunnel) { replay("tunnel", tunnel); }
TEST(Corpus, Forward) { replay("forward", forward); }
TEST(Corpus, Exchange) { replay("exchange", exchange); }
TEST(Corpus, GitPush) { replay("git_push", git_push); }
TEST(Corpus, ResponseBody) { replay("response_body", response_body); }
TEST(Corpus, Profile) { replay("profile", profile); }
TEST(Corpus, Settings) { replay("settings", settings); }
TEST(Corpus, NamedRequest) { replay("named_request", named_request); }
TEST(Corpus, Procfs) { replay("procfs", procfs); }
TEST(Corpus, GitConfig) { replay("git_config", git_config); }
TEST(Corpus, HomeSettings) { replay("home_settings", home_settings); }
TEST(Corpus, ToolSettings) { replay("tool_settings", tool_settings); }
TEST(Corpus, Program) { replay("program", program); }
TEST(Corpus, Request) { replay("request", request); }
TEST(Corpus, JavaStore) { replay("java_store", java_store); }
TEST(Corpus, Pointer) { replay("pointer", pointer); }
TEST(Corpus, Runner) { replay("runner", runner); }

}  // namespace
}  // namespace cordon::fuzz
