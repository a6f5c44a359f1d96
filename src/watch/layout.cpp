#include "layout.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace cordon::watch {
namespace {

using enum Style;
using std::chrono::milliseconds;

constexpr int kFewestRows = 6;
constexpr int kFewestColumns = 30;

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

int width_of(std::string_view text) {
  return static_cast<int>(std::ranges::count_if(text, starts_character));
}

std::size_t offset_of(std::string_view text, int characters) {
  std::size_t at = 0;
  while (at < text.size() && (!starts_character(text[at]) || characters-- > 0)) ++at;
  return at;
}

std::string blanks(int count) { return std::string(std::max(count, 0), ' '); }
std::string left(const std::string& text, int width) {
  return text + blanks(width - width_of(text));
}
std::string right(const std::string& text, int width) {
  return blanks(width - width_of(text)) + text;
}

std::string counted(std::uint64_t count, const char* one, const char* many) {
  return std::to_string(count) + ' ' + (count == 1 ? one : many);
}

std::string time_text(milliseconds time) {
  const long seconds = std::chrono::ceil<std::chrono::seconds>(time).count();
  if (seconds < 120) return std::to_string(seconds) + 's';
  return seconds < 7200 ? std::to_string(seconds / 60) + 'm' : std::to_string(seconds / 3600) + 'h';
}

class Layout {
 public:
  Layout(const Sandboxes& sandboxes, View& view) : sandboxes_(sandboxes), view_(view) {}

  std::vector<Line> lines() {
    std::vector<Line> lines = {{{{"Too small; q quits"}}}};
    if (view_.rows >= kFewestRows && view_.columns >= kFewestColumns) lines = whole_screen();
    lines.resize(std::max(view_.rows, 0));
    for (Line& line : lines) fit(line);
    return lines;
  }

 private:
  const char* sign(const char* unicode, const char* ascii) const {
    return view_.unicode ? unicode : ascii;
  }

  std::vector<Line> whole_screen() {
    const std::vector<Line> asked = questions();
    const std::vector<Line> body = traffic();
    const bool is_roomy = view_.rows >= 16;
    const std::size_t last = view_.rows - 2;
    std::vector<Line> lines = {title()};
    if (is_roomy) lines.emplace_back();
    if (!asked.empty()) {
      lines.push_back({{{" Waiting for your answer: " + std::to_string(asked.size()), kWaiting}}});
      add_window(lines, asked, view_.first_question, std::max(view_.rows / 4, 1));
      if (is_roomy) lines.emplace_back();
    }
    add_window(lines, body, view_.first_of_traffic, static_cast<int>(last - lines.size()));
    lines.resize(last);
    lines.push_back(view_.path ? prompt() : Line{{{" "}, view_.message}});
    lines.push_back(keys());
    return lines;
  }

  /// As many of `all` as `room` takes, the selected one among them.
  void add_window(std::vector<Line>& lines, const std::vector<Line>& all, int& first,
                  int room) const {
    constexpr int kHeadings = 2;
    const int count = static_cast<int>(all.size());
    const bool says_more = count > room && room > 2;
    if (says_more) --room;
    const int selected =
        static_cast<int>(std::ranges::find(all, true, &Line::selected) - all.begin());
    if (selected < count)
      first = std::max(std::min(first, selected - kHeadings), selected - room + 1);
    first = std::clamp(first, 0, std::max(count - room, 0));
    const int shown = std::clamp(count - first, 0, room);
    std::copy_n(all.begin() + first, shown, std::back_inserter(lines));
    if (!says_more) return;
    lines.push_back({{{"   " + std::to_string(first) + " more above, " +
                           std::to_string(count - first - shown) + " below",
                       kFaint}}});
  }

  /// The end of a name says whose it is, so a long one loses its start.
  std::string name_within(const std::string& name, int width) const {
    if (width_of(name) <= width) return left(name, width);
    return sign("…", "~") + name.substr(offset_of(name, width_of(name) - width + 1));
  }

  void fit(Line& line) const {
    int room = view_.columns;
    for (Span& span : line.spans) {
      span.text.resize(offset_of(span.text, room));
      room -= width_of(span.text);
    }
    if (line.selected) line.spans.push_back({blanks(room)});
  }

  Line title() const {
    const std::string name = " cordon watch";
    const std::string count = counted(sandboxes_.size(), "sandbox ", "sandboxes ");
    return {{{name + right(count, view_.columns - width_of(name)), kBar}}};
  }

  Line line_for(const Target& target) const {
    const bool selected = view_.target == target;
    return {{{selected ? sign(" ▸ ", " > ") : "   "}}, selected};
  }

  std::vector<Line> questions() const {
    int box_width = 0;
    for (const auto& [name, box] : sandboxes_) {
      if (!box.questions.empty()) box_width = std::max(box_width, width_of(name));
    }
    box_width = sandboxes_.size() > 1 ? std::min(box_width, view_.columns / 5) + 2 : 0;
    const bool is_wide = view_.columns >= 60;
    const int width = view_.columns - box_width - (is_wide ? 26 : 4);
    std::vector<Line> lines;
    for (const auto& [name, box] : sandboxes_) {
      for (const Question& question : box.questions) {
        Line line = line_for({name, box.pid, question.id, question.destination});
        if (box_width > 0) line.spans.push_back({name_within(name, box_width - 2) + "  "});
        line.spans.push_back({name_within(question.destination, width), kStrong});
        if (is_wide) {
          line.spans.push_back({right(counted(question.count, "try", "tries"), 11) +
                                right(time_text(question.remaining), 6) + " left"});
        }
        lines.push_back(std::move(line));
      }
    }
    return lines;
  }

  Line heading(const Sandbox& box) const {
    if (!box.answers) {
      return {{{' ' + box.name, kStrong}, {"  doesn't answer; is it suspended?", kWaiting}}};
    }
    const std::string gap = sign(" · ", ", ");
    return {{{' ' + box.name, kStrong},
             {"  " + bytes_text(box.memory) + gap +
              std::to_string(static_cast<long>(box.cpus * 100)) + "% CPU" + gap +
              counted(box.processes, "process", "processes") + gap + "up " + time_text(box.age)},
             {"  " + box.command, kFaint}}};
  }

  /// A narrow screen drops the columns that matter least.
  Line row(Line line, const std::string& destination, const Span& verdict,
           const std::vector<std::string>& figures, Style style) const {
    constexpr int kWidths[] = {7, 6, 10, 10};
    constexpr int kNeeded[] = {44, 78, 64, 54};
    const int verdict_width = view_.columns >= 100 ? 28 : view_.columns >= 78 ? 18 : 8;
    std::string rest;
    for (std::size_t i = 0; i < figures.size(); ++i) {
      if (view_.columns >= kNeeded[i]) rest += right(figures[i], kWidths[i]);
    }
    const int width = view_.columns - 5 - verdict_width - width_of(rest);
    line.spans.push_back({name_within(destination, width) + ' ', style});
    const std::string& words = verdict.text;
    line.spans.push_back(
        {left(words.substr(0, offset_of(words, verdict_width)), verdict_width), verdict.style});
    line.spans.push_back({rest, style});
    return line;
  }

  Span verdict_of(const Traffic& traffic) const {
    if (traffic.verdict == "allowed") return {"allowed", kGood};
    const bool is_blocked = traffic.verdict == "denied";
    const std::string word = is_blocked ? "blocked" : "failed";
    std::string why = traffic.reason;
    std::ranges::replace(why, '-', ' ');
    const std::string both = word + ": " + why;
    const bool fits = view_.columns >= 100 || (view_.columns >= 78 && both.size() <= 18);
    return {fits ? both : word, is_blocked ? kBad : kWaiting};
  }

  std::vector<Line> traffic() const {
    std::vector<Line> lines;
    for (const auto& [name, box] : sandboxes_) {
      if (!lines.empty()) lines.emplace_back();
      lines.push_back(heading(box));
      const bool is_unseen = box.network == "host" || box.network == "none";
      lines.push_back(box.traffic.empty()
                          ? Line{{{is_unseen ? "   no connection is seen under --net " + box.network
                                             : "   no connection yet",
                                   kFaint}}}
                          : row({{{"   "}}}, "DESTINATION", {"VERDICT", kFaint},
                                {"COUNT", "OPEN", "SENT", "RECEIVED"}, kFaint));
      for (const Traffic& one : box.traffic) {
        const bool is_allowed = one.verdict == "allowed";
        lines.push_back(
            row(line_for({name, box.pid, 0, one.destination, one.reason}), one.destination,
                verdict_of(one),
                {std::to_string(one.count), one.open > 0 ? std::to_string(one.open) : "",
                 is_allowed ? bytes_text(one.bytes_out) : "",
                 is_allowed ? bytes_text(one.bytes_in) : ""},
                kPlain));
      }
      if (box.omitted > 0) {
        lines.push_back({{{"   and " + std::to_string(box.omitted) + " older ones", kFaint}}});
      }
    }
    if (!lines.empty()) return lines;
    if (view_.only)
      return {{{{' ' + *view_.only + " has ended. It will show here if it starts again."}}}};
    return {{{{" No named sandbox is running. One will show here when you start it:"}}},
            {{{"   cordon run --name work --ask -- COMMAND", kStrong}}}};
  }

  Line prompt() const {
    const std::string label = " Save to: ";
    const int room = view_.columns - width_of(label) - 2;
    const std::string& path = *view_.path;
    return {
        {{label, kStrong}, {width_of(path) > room ? name_within(path, room) : path}, {" ", kBar}}};
  }

  Line keys() const {
    const bool is_wide = view_.columns >= 72;
    Line line;
    const auto add = [&](const char* key, const char* meaning) {
      line.spans.push_back(
          {std::string(is_wide && !line.spans.empty() ? "   " : " ") + key, kStrong});
      line.spans.push_back({std::string(" ") + meaning});
    };
    if (view_.path) {
      add("Enter", "save");
      add("Esc", "cancel");
      return line;
    }
    if (view_.target && view_.armed) {
      add("a", "allow");
      add("d", "deny");
      if (view_.target->question != 0) add("n", "not now");
    } else if (view_.target) {
      line.spans.push_back({left(" one moment", is_wide ? 29 : 0), kFaint});
    }
    if (is_wide) add(sign("↑↓", "j/k"), "select");
    add("s", is_wide ? "save rules" : "save");
    add("q", "quit");
    return line;
  }

  const Sandboxes& sandboxes_;
  View& view_;
};

}  // namespace

std::vector<Line> lay_out(const Sandboxes& sandboxes, View& view) {
  return Layout(sandboxes, view).lines();
}

}  // namespace cordon::watch
