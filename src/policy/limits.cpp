#include "cordon/policy/limits.hpp"

#include <array>
#include <cmath>
#include <cstdlib>
#include <span>

#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::policy {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t worth;
};

constexpr Unit kSizeUnits[] = {{"p", 1ULL << 50}, {"t", 1ULL << 40}, {"g", 1ULL << 30},
                               {"m", 1ULL << 20}, {"k", 1ULL << 10}, {"", 1}};
constexpr Unit kTimeUnits[] = {
    {"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}};

// Every whole number up to this is exact in a double.
constexpr double kLargestSize = 1ULL << 53;
constexpr double kLeastMemory = 1 << 20;
constexpr double kLongestTime = 3650.0 * 86'400'000;
constexpr double kFewestCpus = 0.01;  // The kernel's least quota is 1 ms, of a 100 ms period.
constexpr double kMostCpus = 8192;
constexpr std::uint64_t kMostPids = 4'194'304;  // PID_MAX_LIMIT

constexpr std::string_view kNumberSigns = "0123456789.";

[[noreturn]] void refuse(std::string_view what, std::string_view text, std::string_view mend) {
  throw Invalid("invalid " + std::string(what) + " " + in_quotes(text) + ": write " +
                std::string(mend) + ", or none for no limit");
}

/// Takes a decimal number, and the spaces after it, from the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  const std::string digits(text.substr(0, text.find_first_not_of(kNumberSigns)));
  text = trimmed(text.substr(digits.size()));
  // from_chars would have every launch load libm. cordon stays in the C locale.
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// `number` of the unit `name`. Nothing if that would round to 0, which lifts the limit.
std::optional<double> scaled(std::optional<double> number, std::string_view name,
                             std::span<const Unit> units) {
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  // Unlike round, rint needs no libm.
  const double amount = std::rint(*number * static_cast<double>(unit->worth));
  if (*number > 0 && amount == 0) return std::nullopt;
  return amount;
}

std::string in_largest_unit(std::uint64_t amount, std::span<const Unit> units) {
  if (amount == 0) return "none";
  const auto unit = std::ranges::find_if(units, [&](Unit u) { return amount % u.worth == 0; });
  return std::to_string(amount / unit->worth).append(unit->name);
}

std::string spelling(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  return lower == "none" ? "0" : lower;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string lower = spelling(text);
  std::string_view rest = lower;
  const auto number = take_number(rest);
  if (rest.ends_with('b')) rest.remove_suffix(1);
  if (rest.size() == 2 && rest.ends_with('i')) rest.remove_suffix(1);
  const auto bytes = scaled(number, rest, kSizeUnits);
  if (!bytes || *bytes > kLargestSize) refuse("size", text, "it as in 512m, 1.5g or 2GiB");
  if (*bytes > 0 && *bytes < kLeastMemory) {
    const std::string meant = std::to_string(static_cast<std::uint64_t>(*bytes)) + "m";
    throw Invalid(
        "invalid size " + in_quotes(text) + ": a memory limit must be at least 1m" +
        (rest.empty() ? ", and a bare number counts bytes; did you mean " + meant + "?" : ""));
  }
  return static_cast<std::uint64_t>(*bytes);
}

double parse_cpus(std::string_view text) {
  const std::string lower = spelling(text);
  std::string_view rest = lower;
  const auto cpus = take_number(rest);
  if (!cpus || !rest.empty() || (*cpus > 0 && *cpus < kFewestCpus) || *cpus > kMostCpus) {
    refuse("number of CPUs", text, "one from 0.01 to 8192, as in 1.5");
  }
  return *cpus;
}

std::uint64_t parse_pids(std::string_view text) {
  const auto count = whole_number<std::uint64_t>(spelling(text));
  if (!count || *count > kMostPids) {
    refuse("number of processes", text, "a whole number up to 4194304, as in 512");
  }
  return *count;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  const std::string lower = spelling(text);
  const bool bare = lower.find_first_not_of(kNumberSigns) == std::string::npos;
  std::string_view rest = lower;
  double total = 0;
  do {
    const auto number = take_number(rest);
    const std::string_view unit = rest.substr(0, rest.find_first_of(kNumberSigns));
    rest.remove_prefix(unit.size());
    const auto part = scaled(number, bare ? "s" : trimmed(unit), kTimeUnits);
    if (!part || total + *part > kLongestTime) {
      refuse("time", text, "it as in 90, 500ms, 10m or 1h30m, up to 3650d");
    }
    total += *part;
  } while (!rest.empty());
  return std::chrono::milliseconds(static_cast<std::int64_t>(total));
}

std::string size_text(std::uint64_t bytes) { return in_largest_unit(bytes, kSizeUnits); }

std::string cpus_text(double cpus) { return cpus == 0 ? "none" : decimal_text(cpus); }

std::string duration_text(std::chrono::milliseconds duration) {
  return in_largest_unit(static_cast<std::uint64_t>(duration.count()), kTimeUnits);
}

}  // namespace cordon::policy
