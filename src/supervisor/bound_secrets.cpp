#include "bound_secrets.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cstdlib>

#include "cordon/policy/path.hpp"
#include "cordon/policy/placeholder.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/state/home.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::supervisor {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
/// A shorter value turns up in other text by chance.
constexpr std::size_t kShortestDistinct = 8;

std::string random_seed() {
  std::string seed(32, '\0');
  sys::check(::getrandom(seed.data(), seed.size(), 0), "make the placeholders of secrets");
  return seed;
}

std::string checked(std::string value, const std::string& step) {
  if (const std::string_view fault = policy::fault_in_secret(value); !fault.empty()) {
    throw sys::SetupError(step, std::string(fault), "give it the key alone, on one line");
  }
  return value;
}

void replace_all(std::string& text, std::string_view value, std::string_view stand_in) {
  if (value.size() < kShortestDistinct) return;
  for (auto at = text.find(value); at != std::string::npos;
       at = text.find(value, at + stand_in.size())) {
    text.replace(at, value.size(), stand_in);
  }
}

std::string read_secret_file(const policy::Secret& secret, hostfs::HostFiles& files) {
  const std::string step = "read the secret " + secret.name + " from " + secret.file;
  std::string text = files.read(secret.file, hostfs::HostFiles::Use::kInput, step, kMaxFileBytes);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return checked(std::string(policy::trimmed(text)), step);
}

std::string value_of(const policy::Secret& secret, const policy::Policy& policy,
                     const policy::Environment& caller, hostfs::HostFiles& files) {
  if (!secret.file.empty()) return read_secret_file(secret, files);
  const std::string step = "use the secret " + secret.name + " (" + secret.origin + ")";
  if (const auto set = policy.env.set.find(secret.name); set != policy.env.set.end()) {
    return checked(set->second, step);
  }
  const auto own = caller.find(secret.name);
  if (own != caller.end()) return checked(own->second, step);
  throw sys::SetupError(step, "that variable is not set",
                        "export it, or add --secret-file " + secret.name + "=PATH");
}

/// A mount hides one file. It falls off when the host renames another to that name.
bool would_show_a_new_file(const view::View& view, const std::string& path) {
  if (hostfs::descriptor_named(path)) return false;
  const sys::Trace found = sys::Tracer().trace(path);
  return found.error == 0 && policy::shows_host(view.plan, policy::parent_of(found.path));
}

}  // namespace

BoundSecrets::BoundSecrets(const policy::Policy& policy, const policy::Environment& caller,
                           hostfs::HostFiles& files) {
  if (policy.network.secrets.empty()) return;
  std::string seed = state::home_seed(policy, caller, files);
  if (seed.empty()) seed = random_seed();
  for (const policy::Secret& secret : policy.network.secrets) {
    std::string value = value_of(secret, policy, caller, files);
    std::string placeholder = policy::placeholder_for(value, secret.name, seed);
    entries_.push_back({&secret, std::move(value), std::move(placeholder)});
  }
  // One value may be a part of another.
  std::ranges::stable_sort(entries_, std::greater(),
                           [](const Entry& entry) { return entry.value.size(); });
}

void BoundSecrets::hand_to(inspector::Process& inspector, hostfs::HostFiles& files) const {
  for (const Entry& entry : entries_) {
    const policy::Secret& secret = *entry.secret;
    inspector::SecretValue bound{secret.name, entry.placeholder, entry.value};
    // A descriptor can be read only once.
    if (!secret.file.empty() && !hostfs::descriptor_named(secret.file)) {
      bound.file = secret.file;
      bound.read_again = [&secret, &files] { return read_secret_file(secret, files); };
    }
    inspector.set_secret(std::move(bound));
  }
}

void BoundSecrets::disguise(std::string& text) const {
  for (const Entry& entry : entries_) replace_all(text, entry.value, entry.placeholder);
}

std::vector<std::string> BoundSecrets::disguised(std::vector<std::string> command) const {
  for (std::string& word : command) disguise(word);
  return command;
}

void BoundSecrets::disguise(policy::Environment& environment) const {
  for (auto& [name, value] : environment) disguise(value);
  for (const Entry& entry : entries_) {
    if (!entry.secret->stands_in_file) environment[entry.secret->name] = entry.placeholder;
  }
}

void BoundSecrets::disguise(view::View& view) const {
  for (auto& [path, text] : view.files) disguise(text);
  disguise(view.git.user_config);
  for (const auto& [secret, value, placeholder] : entries_) {
    if (value.size() < kShortestDistinct) {
      view.notes.push_back("the secret " + secret->name +
                           " is so short that ordinary text in an answer may be taken for it");
    }
    if (secret->file.empty()) continue;
    if (!would_show_a_new_file(view, secret->file)) {
      // In a directory of the sandbox's own, there is no file to lay the placeholder over.
      const std::optional<std::string> real = sys::real_path(secret->file);
      if (secret->stands_in_file && real) view.files[*real] = placeholder + '\n';
      continue;
    }
    view.gaps.push_back({secret->file + " is hidden inside, but a new file in its place would not "
                                        "be; write to it in place, or keep it in a directory that "
                                        "the command doesn't see",
                         false});
  }
}

void BoundSecrets::add_stand_ins(view::TrustPlan& plan) const {
  for (const auto& [secret, value, placeholder] : entries_) {
    if (secret->stands_in_file) plan.stand_ins[secret->file] = placeholder + '\n';
  }
}

std::vector<std::string> without_values(std::vector<std::string> command,
                                        const policy::Policy& policy) {
  for (const policy::Secret& secret : policy.network.secrets) {
    const char* value = std::getenv(secret.name.c_str());
    if (value == nullptr) continue;
    for (std::string& word : command) replace_all(word, value, '$' + secret.name);
  }
  return command;
}

}  // namespace cordon::supervisor
