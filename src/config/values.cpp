#include "values.hpp"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <utility>

#include "cordon/config/profile.hpp"
#include "cordon/config/seccomp_file.hpp"
#include "cordon/config/suggestion.hpp"
#include "cordon/config/text_file.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::config {
namespace {

using policy::Invalid;
using policy::whole_number;

constexpr const char* kRedacted = "REDACTED";

// In the order of their enumerations.
constexpr std::string_view kModes[] = {"allowlist", "public", "none", "host"};
constexpr std::string_view kWorkspaces[] = {"rw", "ro", "discard", "none", "review"};
constexpr std::string_view kFilters[] = {"chromium", "strict", "none"};
constexpr std::string_view kEnforcements[] = {"require", "best-effort"};
constexpr std::string_view kRuleKeys[] = {"allow", "allowLan", "allowPrivate", "deny",
                                          "upstreamResolves"};

Invalid bad_value(const std::string& text, const std::string& mend) {
  return Invalid("\"" + text + "\" is not valid; " + mend);
}

template <typename Choice>
Choice choose(const std::string& text, std::span<const std::string_view> words,
              const std::string& other = {}) {
  const auto word = std::ranges::find(words, text);
  if (word == words.end())
    throw bad_value(text, "use " + one_of({words.begin(), words.end()}) + other);
  return static_cast<Choice>(word - words.begin());
}

}  // namespace

policy::NetworkMode parse_mode(const std::string& text) {
  return choose<policy::NetworkMode>(text, kModes);
}

policy::WorkspaceMode parse_workspace(const std::string& text) {
  return choose<policy::WorkspaceMode>(text, kWorkspaces);
}

std::string parse_stored_name(const std::string& text) {
  constexpr std::size_t kMaxLength = 64;
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  const auto is_allowed = [&](char c) { return is_plain(c) || c == '.' || c == '_' || c == '-'; };
  if (text.empty() || text.size() > kMaxLength || !is_plain(text.front()) ||
      !std::ranges::all_of(text, is_allowed)) {
    throw bad_value(text,
                    "use up to 64 letters, digits, dots, dashes and underscores, and begin "
                    "with a letter or a digit");
  }
  return text;
}

bool parse_best_effort(const std::string& text) { return choose<bool>(text, kEnforcements); }

bool parse_switch(const std::string& text) { return text == "true"; }

std::string parse_text(const std::string& text) {
  if (text.empty()) throw Invalid("the value is empty");
  return text;
}

policy::Prefix parse_prefix(const std::string& text) {
  if (const auto prefix = policy::Prefix::parse(text)) return *prefix;
  const std::size_t slash = text.find('/');
  const auto base = policy::Address::parse(text.substr(0, slash));
  const auto length = whole_number<std::uint32_t>(text.substr(slash + 1));
  if (base && length && std::cmp_less(*length, +policy::Prefix::of(*base).length)) {
    throw bad_value(text, "the address has host bits past the prefix length, so write " +
                              policy::Prefix::around(*base, static_cast<int>(*length)).text() +
                              ", or the address alone");
  }
  throw bad_value(text, "write an address, or a block such as 192.0.2.0/24");
}

policy::Prefix parse_synthetic_range(const std::string& text) {
  const policy::NetworkPolicy network{.synthetic_range = parse_prefix(text)};
  network.check();
  return network.synthetic_range;
}

std::string parse_advertised(const std::string& text) {
  const auto host = policy::parse_host(policy::ascii_spelling(text));
  if (!host) throw bad_value(text, "write a host name or an address, with no scheme or port");
  return policy::host_text(*host);
}

policy::UserIds parse_user(const std::string& text) {
  const std::size_t colon = text.find(':');
  const auto uid = whole_number<std::uint32_t>(text.substr(0, colon));
  const auto gid =
      colon == std::string::npos ? uid : whole_number<std::uint32_t>(text.substr(colon + 1));
  // To the kernel, the largest id means "leave it as it is".
  if (!uid || !gid || uid == UINT32_MAX || gid == UINT32_MAX) {
    throw bad_value(text, "write UID or UID:GID in numbers, such as 1000:1000");
  }
  if (uid == 0 || gid == 0) {
    throw bad_value(text, "the command never runs with root's ids, so choose others, such as 1000");
  }
  return {*uid, *gid};
}

int parse_fd(const std::string& text) {
  const auto fd = whole_number<std::uint32_t>(text);
  if (!fd || *fd < 3 || *fd > INT_MAX) {
    throw bad_value(text, "name a descriptor from 3 up, since 0 to 2 are always kept");
  }
  return static_cast<int>(*fd);
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    items.emplace_back(policy::trimmed(text.substr(start, end - start)));
    start = text.find_first_not_of(' ', end + 1);
  }
  return items;
}

void read_seccomp(Layer& layer, const Written& written) {
  policy::SeccompPolicy seccomp{.name = written.text};
  if (names_a_file(written.text)) {
    seccomp.kind = policy::SeccompPolicy::Kind::kFile;
    seccomp.name = std::filesystem::path(written.base) / written.text;
    seccomp.filter =
        parse_seccomp_file(read_text(*written.files, seccomp.name, "seccomp file"), seccomp.name);
  } else {
    seccomp.kind = choose<policy::SeccompPolicy::Kind>(
        written.text, kFilters, ", or name a file with a slash or a .json ending");
  }
  layer.seccomp = {std::move(seccomp), written.origin};
}

std::string_view key_of(policy::RuleKind kind) { return kRuleKeys[static_cast<int>(kind)]; }

std::string_view word_of(policy::NetworkMode mode) { return kModes[static_cast<int>(mode)]; }

std::string_view word_of(policy::WorkspaceMode mode) { return kWorkspaces[static_cast<int>(mode)]; }

std::string user_text(const policy::UserIds& user) {
  return std::to_string(user.uid) + ":" + std::to_string(user.gid);
}

std::string redact_url(std::string_view url) {
  std::string text(url);
  // The last @, since people paste passwords with @, / and ? in them unescaped.
  if (const std::size_t at = text.rfind('@'); at != std::string::npos) {
    const std::size_t scheme = text.find("://");
    const std::size_t start = scheme < at ? scheme + 3 : 0;
    text.replace(start, at - start, kRedacted);
  }
  if (const std::size_t query = text.find('?'); query != std::string::npos) {
    text.replace(query + 1, std::string::npos, kRedacted);
  }
  return text;
}

std::string redact_variable(std::string_view name, std::string_view value) {
  const std::string lower = policy::lower_case(name);
  for (const char* hint : {"token", "secret", "key", "pass", "pwd", "auth", "cred", "cookie",
                           "session", "private", "webhook"}) {
    if (lower.find(hint) != std::string::npos) return kRedacted;
  }
  return value.find("://") == std::string_view::npos ? std::string(value) : redact_url(value);
}

}  // namespace cordon::config
