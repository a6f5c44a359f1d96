// Takes the samples and saves the results. scripts/bench is the way to run it.

#include <getopt.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>

#include "bench/bench.hpp"
#include "cordon/sys/file.hpp"
#include "lab/file_system.hpp"
#include "lab/suite.hpp"

namespace cordon::lab {
namespace {

namespace fs = std::filesystem;

// Contenders take turns in a new order each round, so that drift and the kernel's deferred clean-up
// after the previous one fall on all alike. The first round warms the caches, and is dropped.
Outcome measure(const Row& row, bool brief) {
  Stage stage{World(), brief};
  const std::vector<Contender> contenders = row.prepare(stage);
  Outcome outcome{row};
  for (const Contender& contender : contenders) outcome.figures.push_back({contender.name});

  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random;
  for (int round = brief ? 0 : -1; round < (brief ? 2 : row.rounds); ++round) {
    std::ranges::shuffle(order, random);
    for (const std::size_t i : order) {
      if (round > 0 && round % contenders[i].every != 0) continue;
      const double sample = contenders[i].sample();
      if (round >= 0) outcome.figures[i].samples.push_back(sample);
    }
  }
  for (Figure& figure : outcome.figures) std::ranges::sort(figure.samples);
  return outcome;
}

std::string machine() {
  utsname system{};
  ::uname(&system);
  std::string processor = system.machine;
  for (const std::string& line : lines_of(sys::read_file("/proc/cpuinfo").value_or(""))) {
    if (line.starts_with("model name")) processor = line.substr(line.find(':') + 2);
  }
  const std::string release = system.release;
  return std::to_string(std::thread::hardware_concurrency()) + " cores of " + processor +
         ", Linux " + release.substr(0, release.find('-'));
}

// In a page that has the two marks, only what lies between them is replaced.
void save_table(const std::string& path, const std::string& table) {
  const std::string start = "<!-- figures -->\n";
  const std::string end = "<!-- end of figures -->\n";
  std::string page = sys::read_file(path).value_or("");
  if (!contains(page, start) || !contains(page, end)) page = start + end;
  const std::size_t from = page.find(start) + start.size();
  put_file(path, page.replace(from, page.find(end) - from,
                              table + "\n![The table as bar charts](performance.svg)\n"));
}

std::vector<Row> chosen_rows(const Args& ids) {
  std::vector<Row> all = rows();
  if (ids.empty()) return all;
  std::vector<Row> chosen;
  for (const std::string& id : ids) {
    const auto found = std::ranges::find(all, id, &Row::id);
    if (found == all.end()) throw std::runtime_error("no row named '" + id + "'; try --list");
    chosen.push_back(*found);
  }
  return chosen;
}

int run_benchmark(int argc, char** argv) {
  bool brief = false;
  std::string out = ".";
  std::string tools;
  const option names[] = {{"short", no_argument, nullptr, 's'},
                          {"list", no_argument, nullptr, 'l'},
                          {"out", required_argument, nullptr, 'o'},
                          {"tools", required_argument, nullptr, 't'},
                          {}};
  for (int flag = 0; (flag = ::getopt_long(argc, argv, "", names, nullptr)) != -1;) {
    switch (flag) {
      case 's':
        brief = true;
        break;
      case 'o':
        out = optarg;
        break;
      case 't':
        tools = optarg;
        break;
      case 'l':
        for (const Row& row : rows()) std::printf("%-18s %s\n", row.id.c_str(), row.title.c_str());
        return 0;
      default:
        return 2;
    }
  }
  const std::vector<Row> chosen = chosen_rows(Args(argv + optind, argv + argc));

  enter();
  if (!tools.empty()) {
    fs::create_directory(kPeerTools);
    bind_mount(tools, kPeerTools);
  }
  std::vector<Outcome> outcomes;
  for (const Row& row : chosen) {
    std::fprintf(stderr, "bench: %s\n", row.id.c_str());
    outcomes.push_back(measure(row, brief));
    // A later row may fail.
    std::fprintf(stderr, "%s\n", lines_of(table_of({outcomes.back()})).back().c_str());
  }
  const std::string table =
      table_of(outcomes) + "\nMedians, with the quartiles in brackets, on " + machine() + ".\n" +
      (brief ? "This is the short form: its workloads are smaller than their titles say.\n" : "");
  std::fputs(table.c_str(), stdout);
  save_table(out + "/performance.md", table);
  put_file(out + "/performance.svg", chart_of(outcomes));
  return 0;
}

}  // namespace
}  // namespace cordon::lab

int main(int argc, char** argv) try {
  return cordon::lab::run_benchmark(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
