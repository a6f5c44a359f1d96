#include <algorithm>
#include <cstdio>
#include <ctime>
#include <nlohmann/json.hpp>

#include "command.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/state/home.hpp"
#include "cordon/supervisor/report.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::cli {
namespace {

using Homes = std::vector<state::HomeSummary>;

std::string time_text(std::time_t time, bool utc) {
  std::tm parts = {};
  utc ? ::gmtime_r(&time, &parts) : ::localtime_r(&time, &parts);
  char text[32];
  return {text, std::strftime(text, sizeof text, utc ? "%FT%TZ" : "%F %R", &parts)};
}

std::string size_text(const state::HomeSummary& home) {
  constexpr const char* kUnits[] = {"KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  double size = static_cast<double>(home.bytes) / 1024;
  for (; size >= 1024 && unit + 1 < std::size(kUnits); ++unit) size /= 1024;
  char text[32];
  std::snprintf(text, sizeof text, "%s%.*f %s", home.fully_measured ? "" : "> ", unit > 0 ? 1 : 0,
                size, kUnits[unit]);
  return text;
}

void print_table(const Homes& homes) {
  if (homes.empty()) return sys::say("there are no homes; `cordon run --home NAME` makes one");
  std::size_t width = std::string_view("NAME").size();
  for (const state::HomeSummary& home : homes) width = std::max(width, home.name.size());
  const auto row = [&](std::string name, const std::string& size, std::string used,
                       const std::string& project) {
    constexpr std::size_t kSizeWidth = 14;
    constexpr std::size_t kTimeWidth = 18;
    name.resize(width + kSizeWidth - std::min(size.size(), kSizeWidth), ' ');
    if (!project.empty()) used.resize(kTimeWidth, ' ');
    print(sys::printable(name + size + "  " + used + project) + '\n');
  };
  const auto has_project = [](const state::HomeSummary& home) { return !home.project.empty(); };
  row("NAME", "SIZE", "LAST USED", std::ranges::any_of(homes, has_project) ? "PROJECT" : "");
  for (const state::HomeSummary& home : homes) {
    row(home.name, size_text(home), home.in_use ? "in use" : time_text(home.last_used, false),
        home.project);
  }
}

void print_json(const Homes& homes) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const state::HomeSummary& home : homes) {
    list.push_back({{"name", home.name},
                    {"path", home.path},
                    {"project", home.project.empty() ? Json() : Json(home.project)},
                    {"bytes", home.bytes},
                    {"fullyMeasured", home.fully_measured},
                    {"inUse", home.in_use},
                    {"lastUsed", time_text(home.last_used, true)}});
  }
  const Json all = {{"version", 1}, {"homes", list}};
  print(all.dump(2, ' ', true, Json::error_handler_t::replace) + '\n');
}

int remove_each(std::span<const std::string> names, const config::Surroundings& here) {
  int status = 0;
  for (const std::string& name : names) {
    try {
      state::remove_home(name, here.environment, *here.files);
    } catch (const sys::SetupError& error) {
      sys::say(error.what());
      status = supervisor::kExitFailure;
    }
  }
  return status;
}

int homes(const Arguments& arguments) {
  const auto here = config::Surroundings::current();
  const std::vector<std::string>& words = arguments.operands;
  if (words.empty() && arguments.has("--names")) {
    for (const state::HomeSummary& home : state::list_homes(here.environment, *here.files, false))
      print(sys::printable(home.name) + '\n');
  } else if (words.empty()) {
    (arguments.has("--json") ? print_json
                             : print_table)(state::list_homes(here.environment, *here.files, true));
  } else if (words.front() == "rm" && words.size() > 1 && arguments.values.empty()) {
    return remove_each(std::span(words).subspan(1), here);
  } else {
    throw policy::Invalid("write `cordon homes` to list the homes, or `cordon homes rm NAME`");
  }
  return 0;
}

}  // namespace

Command homes_command() {
  return {
      .name = "homes",
      .operands = "[rm NAME...]",
      .summary = "List the homes that --home has made, or remove one",
      .examples =
          "cordon homes\n"
          "cordon homes rm work\n",
      .flags = {{"--json", "", "", "Print JSON", "Output"},
                {"--names", "", "", "List the names alone", "Output"}},
      .main = homes,
  };
}

}  // namespace cordon::cli
