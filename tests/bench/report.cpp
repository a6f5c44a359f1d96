// The figures as a Markdown table and as an SVG chart.

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "bench/bench.hpp"

namespace cordon::lab {
namespace {

std::string three_digits(double value) {
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 3);
  return (std::ostringstream() << std::fixed << std::setprecision(decimals) << value).str();
}

std::string with_spread(const Figure& figure) {
  return figure.name + " " + three_digits(figure.median()) + " (" +
         three_digits(figure.quantile(0.25)) + "–" + three_digits(figure.quantile(0.75)) + ")";
}

constexpr int kPanelWidth = 400;
constexpr int kPanelHeight = 124;

void draw_panel(std::ostream& svg, const Outcome& outcome) {
  constexpr int kLeft = 110;
  constexpr int kLongestBar = 230;
  double largest = 0;
  for (const Figure& figure : outcome.figures) largest = std::max(largest, figure.quantile(0.75));
  const auto x = [&](double value) { return std::lround(kLeft + kLongestBar * value / largest); };

  svg << "<text x='12' y='22' font-weight='bold'>" << outcome.row.title
      << " <tspan font-weight='normal' fill='#57606a'>" << outcome.row.unit
      << (outcome.row.unit.ends_with("/s") ? ", more is better" : "") << "</tspan></text>\n";
  int y = 44;
  for (const Figure& figure : outcome.figures) {
    svg << "<text x='" << kLeft - 8 << "' y='" << y + 4 << "' text-anchor='end'>" << figure.name
        << "</text><path stroke-width='14' stroke='" << (y == 44 ? "#2f7ed8" : "#b6bec7")
        << "' d='M" << kLeft - 1 << ' ' << y << 'H' << x(figure.median())
        << "'/><path stroke='#24292f' d='M" << x(figure.quantile(0.25)) << ' ' << y << 'H'
        << x(figure.quantile(0.75)) << "'/><text x='" << x(figure.quantile(0.75)) + 6 << "' y='"
        << y + 4 << "'>" << three_digits(figure.median()) << "</text>\n";
    y += 20;
  }
}

}  // namespace

double Figure::quantile(double share) const {
  const double place = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)],
                   place - std::floor(place));
}

std::string table_of(const std::vector<Outcome>& outcomes) {
  std::string table =
      "| Row | Measure | Subject | Baseline | Ratio | Others |\n|---|---|---|---|---|---|\n";
  for (const auto& [row, figures] : outcomes) {
    table += "| `" + row.id + "` | " + row.title + ", " + row.unit + " | " +
             with_spread(figures[0]) + " | " + with_spread(figures[1]) + " | **" +
             three_digits(figures[0].median() / figures[1].median()) + "**";
    // A ratio alone says little where the baseline is this short.
    const double added = figures[0].median() - figures[1].median();
    if (row.unit == "µs" && added > 0) table += " (+" + three_digits(added) + " µs)";
    table += " |";
    for (std::size_t i = 2; i < figures.size(); ++i) {
      table += (i == 2 ? " " : "; ") + with_spread(figures[i]);
    }
    table += " |\n";
  }
  return table;
}

std::string chart_of(const std::vector<Outcome>& outcomes) {
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << 2 * kPanelWidth << "' height='"
      << (outcomes.size() + 1) / 2 * kPanelHeight
      << "' font-family='sans-serif' font-size='12' fill='#24292f'>\n"
         "<title>cordon and its peers: medians and quartiles</title>\n"
         "<rect width='100%' height='100%' fill='white'/>\n";
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    svg << "<g transform='translate(" << i % 2 * kPanelWidth << ' ' << i / 2 * kPanelHeight
        << ")'>\n";
    draw_panel(svg, outcomes[i]);
    svg << "</g>\n";
  }
  svg << "</svg>\n";
  return svg.str();
}

}  // namespace cordon::lab
