#include "screen.hpp"

#include <langinfo.h>
#include <unistd.h>

#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "cordon/sys/library.hpp"
#include "cordon/sys/message.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace cordon::watch {

struct Screen::Curses {
  sys::Library library{{"libncursesw.so.6"}, "libncursesw6"};
  CORDON_IMPORT(newterm);
  CORDON_IMPORT(endwin);
  CORDON_IMPORT(cbreak);
  CORDON_IMPORT(noecho);
  CORDON_IMPORT(keypad);
  CORDON_IMPORT(nodelay);
  CORDON_IMPORT(set_escdelay);
  CORDON_IMPORT(curs_set);
  CORDON_IMPORT(has_colors);
  CORDON_IMPORT(start_color);
  CORDON_IMPORT(use_default_colors);
  CORDON_IMPORT(init_pair);
  CORDON_IMPORT(getmaxx);
  CORDON_IMPORT(getmaxy);
  CORDON_IMPORT(wmove);
  CORDON_IMPORT(wclrtoeol);
  CORDON_IMPORT(wattr_set);
  CORDON_IMPORT(waddstr);
  CORDON_IMPORT(wrefresh);
  CORDON_IMPORT(wgetch);
  CORDON_IMPORT(beep);
  WINDOW* window = nullptr;
  bool has_colour = false;
};

namespace {

struct Look {
  attr_t attributes;
  short colour;  ///< Also the number of its pair; 0 for the terminal's own.
};

// In the order of Style.
constexpr Look kLooks[] = {{A_NORMAL, 0},
                           {A_DIM, 0},
                           {A_BOLD, 0},
                           {A_NORMAL, COLOR_GREEN},
                           {A_NORMAL, COLOR_RED},
                           {A_BOLD, COLOR_YELLOW},
                           {A_BOLD | A_REVERSE, COLOR_CYAN}};

}  // namespace

std::unique_ptr<Screen> Screen::open() {
  const char* term = std::getenv("TERM");
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0 || term == nullptr ||
      std::string_view(term) == "dumb") {
    return nullptr;
  }
  auto curses = std::make_unique<Curses>();
  std::setlocale(LC_CTYPE, "");
  if (curses->newterm(nullptr, stdout, stdin) == nullptr) {
    sys::say("terminfo doesn't know TERM=" + std::string(term) +
             ", so these are plain lines; for the screen, try TERM=xterm-256color");
    return nullptr;
  }
  return std::unique_ptr<Screen>(new Screen(std::move(curses)));
}

Screen::Screen(std::unique_ptr<Curses> curses) : curses_(std::move(curses)) {
  constexpr int kEscapeDelayMs = 50;
  Curses& c = *curses_;
  c.window = *static_cast<WINDOW**>(c.library.find("stdscr"));
  c.cbreak();
  c.noecho();
  c.keypad(c.window, true);
  c.nodelay(c.window, true);
  c.set_escdelay(kEscapeDelayMs);
  c.curs_set(0);
  c.has_colour = sys::wants_colour(STDOUT_FILENO) && c.has_colors() && c.start_color() == OK &&
                 c.use_default_colors() == OK;
  for (const Look& look : kLooks) {
    if (c.has_colour && look.colour != 0) c.init_pair(look.colour, look.colour, -1);
  }
}

Screen::~Screen() { curses_->endwin(); }

void Screen::describe(View& view) const {
  view.rows = curses_->getmaxy(curses_->window);
  view.columns = curses_->getmaxx(curses_->window);
  view.unicode = std::string_view(::nl_langinfo(CODESET)) == "UTF-8";
}

void Screen::draw(const std::vector<Line>& lines) {
  Curses& c = *curses_;
  int row = 0;
  for (const Line& line : lines) {
    c.wmove(c.window, row++, 0);
    c.wclrtoeol(c.window);
    for (const Span& span : line.spans) {
      Look look = kLooks[static_cast<int>(span.style)];
      if (line.selected) look = {(look.attributes & A_BOLD) | A_REVERSE, 0};
      c.wattr_set(c.window, look.attributes, c.has_colour ? look.colour : short{0}, nullptr);
      c.waddstr(c.window, span.text.c_str());
    }
  }
  c.wrefresh(c.window);
}

std::optional<int> Screen::read_key() {
  constexpr int kDelete = 127;
  switch (const int key = curses_->wgetch(curses_->window)) {
    case ERR:
      return std::nullopt;
    case KEY_UP:
      return kUp;
    case KEY_DOWN:
      return kDown;
    case KEY_PPAGE:
      return kPageUp;
    case KEY_NPAGE:
      return kPageDown;
    case KEY_BACKSPACE:
    case kDelete:
    case '\b':
      return kErase;
    case KEY_ENTER:
      return '\n';
    case KEY_RESIZE:
      return kResized;
    default:
      return key < kUp ? key : kOther;
  }
}

void Screen::ring() { curses_->beep(); }

}  // namespace cordon::watch
