#include "bound_secrets.hpp"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "cordon/policy/path.hpp"
#include "cordon/policy/placeholder.hpp"
#include "cordon/policy/text.hpp"
#include "cordon/state/home.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::supervisor {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;

std::string random_seed() {
  std::string seed(32, '\0');
  sys::check(::getrandom(seed.data(), seed.size(), 0), "make the placeholders of secrets");
  return seed;
}

std::string checked(std::string_view text, const std::string& step) {
  const std::string_view value = policy::without_padding(text);
  if (const std::string_view fault = policy::fault_in_secret(value); !fault.empty()) {
    throw sys::SetupError(step, std::string(fault), "give it the key alone, on one line");
  }
  return std::string(value);
}

std::string read_secret_file(const policy::Secret& secret, hostfs::HostFiles& files) {
  const std::string step = "read the secret " + secret.name + " from " + secret.file;
  std::string value =
      checked(files.read(secret.file, hostfs::HostFiles::Use::kInput, step, kMaxFileBytes), step);
  if (value.starts_with(secret.name + '=') || value.starts_with("export ")) {
    throw sys::SetupError(step, "it sets a variable",
                          "give it the key alone, or pass it with --env-file");
  }
  if (value.size() > 1 && policy::has("\"'", value.front()) && value.back() == value.front()) {
    throw sys::SetupError(step, "the value stands in quotes", "remove them");
  }
  return value;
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

BoundSecrets::BoundSecrets(const policy::Policy& policy, hostfs::HostFiles& files) {
  if (policy.network.secrets.empty()) return;
  const policy::Environment caller = policy::parse_environment(::environ);
  const auto attempt = [this](const auto& step) {
    try {
      step();
    } catch (const std::exception&) {
      if (!failure_) failure_ = std::current_exception();
    }
  };
  std::string seed;
  attempt([&] {
    seed = state::home_seed(policy, caller, files);
    if (seed.empty()) seed = random_seed();
  });
  for (const policy::Secret& secret : policy.network.secrets) {
    // Beside a file, the variable is likely to hold another key to the same account.
    if (const auto own = caller.find(secret.name); own != caller.end())
      names_.add(policy::without_padding(own->second), '$' + secret.name);
    attempt([&] {
      std::string value = value_of(secret, policy, caller, files);
      std::string placeholder = policy::placeholder_for(value, secret.name, seed);
      names_.add(value, '$' + secret.name);
      placeholders_.add(value, placeholder);
      entries_.push_back({&secret, std::move(value), std::move(placeholder)});
    });
  }
}

void BoundSecrets::require_values() const {
  if (failure_) std::rethrow_exception(failure_);
}

BoundSecrets BoundSecrets::with_present_values(hostfs::HostFiles& files) const {
  BoundSecrets present = *this;
  for (const auto& [secret, value, placeholder] : entries_) {
    struct stat status = {};
    if (secret->file.empty() || hostfs::descriptor_named(secret->file) ||
        ::stat(secret->file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
      continue;
    }
    try {
      const std::string now = read_secret_file(*secret, files);
      present.placeholders_.add(now, placeholder);
      present.names_.add(now, '$' + secret->name);
    } catch (const std::exception&) {
      continue;  // The inspector keeps the last value too, and says why at the next request.
    }
  }
  return present;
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
  text = placeholders_.applied(std::move(text));
}

std::vector<std::string> BoundSecrets::disguised(std::vector<std::string> command) const {
  return placeholders_.applied(std::move(command));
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
    if (value.size() < policy::kShortestDistinct) {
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

}  // namespace cordon::supervisor
