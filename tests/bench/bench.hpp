#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lab/world.hpp"

namespace cordon::lab {

/// Where the benchmark sees $BUILD/tools: Node 22, srt and the compiled npm package.
inline const std::string kPeerTools = "/srv/tools";

struct Contender {
  std::string name;
  /// Takes one sample, in the row's unit. Throws if the work wasn't done.
  std::function<double()> sample;
  /// A slow peer takes part in every nth round only.
  int every = 1;
};

/// The lab, as one row has it.
struct Stage {
  World world;
  /// Small workloads, to show that the rows work.
  bool brief = false;
  std::vector<Process> servers;
};

struct Row {
  std::string id;
  std::string title;
  std::string unit;
  int rounds = 0;
  /// The first contender is the subject, and the second is the baseline of the ratio.
  std::vector<Contender> (*prepare)(Stage&) = nullptr;
};

/// All of them, those of the functions below included.
std::vector<Row> rows();
std::vector<Row> sdk_rows();
std::vector<Row> draft_rows();
std::vector<Row> home_rows();
std::vector<Row> inspector_rows();

/// The arguments before a command that bubblewrap is to run.
Args bwrap(const World& world);
/// Throws if the command fails.
std::string output_of(World& world, const Args& command, const std::string& cwd = {});

struct Figure {
  std::string name;
  /// Sorted.
  std::vector<double> samples;

  double quantile(double share) const;
  double median() const { return quantile(0.5); }
};

struct Outcome {
  Row row;
  std::vector<Figure> figures;
};

std::string table_of(const std::vector<Outcome>& outcomes);
std::string chart_of(const std::vector<Outcome>& outcomes);

}  // namespace cordon::lab
