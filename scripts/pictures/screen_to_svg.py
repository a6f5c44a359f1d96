"""Turns the output of `tmux capture-pane -e -N`, on standard input, into an SVG picture."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape

CELL_WIDTH = 8.4
CELL_HEIGHT = 19
MARGIN = 14
BACKGROUND = "#14181f"
FOREGROUND = "#d5dae2"
FAINT = "#848d9c"
COLOURS = {31: "#f47067", 32: "#6bcf7f", 33: "#e5c05b", 36: "#5fbfd0"}


@dataclass(frozen=True)
class Pen:
    colour: str = FOREGROUND
    bold: bool = False
    faint: bool = False
    reverse: bool = False

    def after(self, code: int) -> "Pen":
        """The pen after one parameter of a Select Graphic Rendition sequence."""
        if code == 0:
            return Pen()
        if code in (1, 2, 7):
            return replace(
                self,
                bold=self.bold or code == 1,
                faint=self.faint or code == 2,
                reverse=self.reverse or code == 7,
            )
        if 30 <= code <= 39:
            return replace(self, colour=COLOURS.get(code, FOREGROUND))
        return self


def runs_in(lines: list[str]) -> Iterator[tuple[int, int, str, Pen]]:
    """Row, column, text and pen of each stretch of one look."""
    pen = Pen()
    for row, line in enumerate(lines):
        column = 0
        for index, part in enumerate(re.split(r"\x1b\[([0-9;]*)m", line)):
            if index % 2:
                for code in part.split(";"):
                    pen = pen.after(int(code or 0))
            elif part:
                yield row, column, part, pen
                column += len(part)


def shapes_of(row: int, column: int, text: str, pen: Pen) -> Iterator[str]:
    top = MARGIN + row * CELL_HEIGHT
    colour = FAINT if pen.faint else pen.colour
    if pen.reverse:
        yield (
            f'<rect x="{MARGIN + column * CELL_WIDTH:.1f}" y="{top}" '
            f'width="{len(text) * CELL_WIDTH + 0.5:.1f}" height="{CELL_HEIGHT}" fill="{colour}"/>'
        )
        colour = BACKGROUND
    weight = ' font-weight="bold"' if pen.bold else ""
    # Each phrase is placed and stretched by itself, so the columns line up in any font.
    for phrase in re.finditer(r"\S+( \S+)*", text):
        yield (
            f'<text x="{MARGIN + (column + phrase.start()) * CELL_WIDTH:.1f}" y="{top + 14}" '
            f'textLength="{len(phrase[0]) * CELL_WIDTH:.1f}" fill="{colour}"{weight}>'
            f"{escape(phrase[0])}</text>"
        )


def main() -> None:
    lines = sys.stdin.buffer.read().decode().splitlines()
    runs = list(runs_in(lines))
    width = round(max(column + len(text) for _, column, text, _ in runs) * CELL_WIDTH) + 2 * MARGIN
    height = len(lines) * CELL_HEIGHT + 2 * MARGIN
    picture = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
        *(shape for run in runs for shape in shapes_of(*run)),
        "</svg>\n",
    ]
    sys.stdout.buffer.write("\n".join(picture).encode())


if __name__ == "__main__":
    main()
