#include "cordon/config/seccomp_file.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cordon/config/json_value.hpp"
#include "cordon/config/suggestion.hpp"

namespace cordon::config {
namespace {

using policy::SyscallFilter;
using KernelVersion = std::pair<unsigned, unsigned>;

#if defined(__x86_64__)
constexpr std::string_view kArchitecture = "amd64";
#elif defined(__aarch64__)
constexpr std::string_view kArchitecture = "arm64";
#else
#error "cordon supports x86-64 and arm64"
#endif

/// Docker writes an empty list or object as null.
const JsonValue* given(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value != nullptr && value->type() != JsonValue::Type::kNull ? value : nullptr;
}

std::span<const JsonValue> items_at(const JsonValue& object, std::string_view key) {
  const JsonValue* list = given(object, key);
  return list != nullptr ? list->items() : std::span<const JsonValue>{};
}

const std::string& choice_of(const JsonValue& value, const std::vector<std::string_view>& names) {
  if (std::ranges::find(names, value.string()) != names.end()) return value.string();
  value.fail("'" + value.string() + "' is not supported; use one of " + one_of(names));
}

/// Podman's files give the error by name as well as by number; the number is enough.
SyscallFilter::Action read_action(const JsonValue& object, std::string_view key,
                                  std::string_view number_key, std::string_view name_key) {
  constexpr std::uint64_t kLargestErrno = 4095;
  const JsonValue* number = given(object, number_key);
  if (const JsonValue* name = given(object, name_key); name != nullptr && number == nullptr) {
    name->fail("give the error as a number, in \"" + std::string(number_key) + "\"");
  }
  return {
      choice_of(object.at(key),
                {"SCMP_ACT_ALLOW", "SCMP_ACT_ERRNO", "SCMP_ACT_KILL", "SCMP_ACT_KILL_PROCESS",
                 "SCMP_ACT_KILL_THREAD", "SCMP_ACT_LOG", "SCMP_ACT_TRACE", "SCMP_ACT_TRAP"}),
      static_cast<std::uint16_t>(number != nullptr ? number->whole_number(kLargestErrno) : EPERM)};
}

SyscallFilter::Condition read_condition(const JsonValue& object) {
  constexpr std::uint64_t kLastArgument = 5;
  object.allow_keys({"index", "op", "value", "valueTwo", "comment"});
  const JsonValue* second = given(object, "valueTwo");
  return {static_cast<unsigned>(object.at("index").whole_number(kLastArgument)),
          choice_of(object.at("op"), {"SCMP_CMP_EQ", "SCMP_CMP_NE", "SCMP_CMP_LT", "SCMP_CMP_LE",
                                      "SCMP_CMP_GT", "SCMP_CMP_GE", "SCMP_CMP_MASKED_EQ"}),
          object.at("value").whole_number(), second != nullptr ? second->whole_number() : 0};
}

std::optional<KernelVersion> parse_version(std::string_view text) {
  KernelVersion version;
  const char* end = text.end();
  const auto [dot, error] = std::from_chars(text.begin(), end, version.first);
  if (error != std::errc{} || dot == end || *dot != '.') return std::nullopt;
  if (std::from_chars(dot + 1, end, version.second).ec != std::errc{}) return std::nullopt;
  return version;
}

bool kernel_is_at_least(const JsonValue& minimum) {
  const auto wanted = parse_version(minimum.scalar());
  if (!wanted) minimum.fail("expected a kernel version, such as \"5.15\"");
  utsname system{};
  uname(&system);
  return parse_version(system.release) >= wanted;
}

/// Another spelling of this machine's would silently drop the entry.
bool is_this_architecture(const JsonValue& value) {
  const std::string& name = value.string();
  if (name == "aarch64" ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos) {
    value.fail("Docker names architectures as Go does, such as amd64 and arm64");
  }
  return name == kArchitecture;
}

/// Docker matches `caps` against a container's bounding set, which is this one whatever the user.
/// The command has no capability, but Chromium gains CAP_SYS_CHROOT in its own user namespace.
bool is_in_dockers_bounding_set(const JsonValue& capability) {
  constexpr std::string_view kDefaults[] = {
      "CAP_AUDIT_WRITE", "CAP_CHOWN",   "CAP_DAC_OVERRIDE",     "CAP_FOWNER",    "CAP_FSETID",
      "CAP_KILL",        "CAP_MKNOD",   "CAP_NET_BIND_SERVICE", "CAP_NET_RAW",   "CAP_SETFCAP",
      "CAP_SETGID",      "CAP_SETPCAP", "CAP_SETUID",           "CAP_SYS_CHROOT"};
  return std::ranges::count(kDefaults, std::string_view(capability.string())) > 0;
}

/// Whether each requirement of an `includes` or `excludes` holds.
std::vector<bool> requirements(const JsonValue& entry, std::string_view key) {
  std::vector<bool> holds;
  const JsonValue* object = given(entry, key);
  if (object == nullptr) return holds;
  object->allow_keys({"arches", "caps", "minKernel"});
  if (const auto arches = items_at(*object, "arches"); !arches.empty()) {
    holds.push_back(std::ranges::any_of(arches, is_this_architecture));
  }
  for (const JsonValue& capability : items_at(*object, "caps")) {
    holds.push_back(is_in_dockers_bounding_set(capability));
  }
  if (const JsonValue* minimum = given(*object, "minKernel")) {
    holds.push_back(kernel_is_at_least(*minimum));
  }
  return holds;
}

bool applies(const JsonValue& entry) {
  const auto unmet = std::ranges::count(requirements(entry, "includes"), false);
  const auto excluded = std::ranges::count(requirements(entry, "excludes"), true);
  return unmet == 0 && excluded == 0;
}

SyscallFilter::Entry read_entry(const JsonValue& object) {
  object.allow_keys(
      {"names", "name", "action", "errnoRet", "errno", "args", "includes", "excludes", "comment"});
  const JsonValue* name = given(object, "name");
  if (name != nullptr && given(object, "names") != nullptr) {
    name->fail(R"(use either "name" or "names")");
  }
  SyscallFilter::Entry entry{
      name != nullptr ? std::vector{name->string()} : object.at("names").strings(),
      read_action(object, "action", "errnoRet", "errno")};
  for (const JsonValue& item : items_at(object, "args")) {
    entry.conditions.push_back(read_condition(item));
  }
  return entry;
}

}  // namespace

SyscallFilter parse_seccomp_file(std::string_view text, const std::string& file) {
  const JsonValue root = JsonValue::parse(text, file);
  // Only the native ABI is ever allowed, whatever "architectures" and "archMap" list. "flags" and
  // the listener's keys change no verdict.
  root.allow_keys({"defaultAction", "defaultErrnoRet", "defaultErrno", "syscalls", "architectures",
                   "archMap", "flags", "listenerPath", "listenerMetadata", "comment"});
  SyscallFilter filter{read_action(root, "defaultAction", "defaultErrnoRet", "defaultErrno")};
  for (const JsonValue& object : items_at(root, "syscalls")) {
    SyscallFilter::Entry entry = read_entry(object);
    if (applies(object)) filter.entries.push_back(std::move(entry));
  }
  return filter;
}

}  // namespace cordon::config
