"""A table of figures that are already written out, for pages, LaTeX and the terminal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Column, Table

from annotation.text.words import escape_controls

LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as an option of the line break before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
MINUS = re.compile(r"(^| )-(?=\d)")


@dataclass(frozen=True)
class TextTable:
    """The first `labels` columns hold words, and the rest figures.

    A row with fewer cells than columns ends in a sentence, such as why it is undefined, that
    spans the rest. The template `analysis/_table.html` shows one that is passed as `table`.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def headings(self) -> list[tuple[str, bool]]:
        """Return each column's name, and whether it holds figures."""
        return [(name, index >= self.labels) for index, name in enumerate(self.columns)]

    def cells(self) -> Iterator[list[tuple[str, bool, int]]]:
        """Yield each row's cells as their text, whether it is a figure, and the columns spanned."""
        for row in self.rows:
            cells = [(text, index >= self.labels, 1) for index, text in enumerate(row)]
            spare = len(self.columns) - len(row)
            if spare:
                cells[-1] = (row[-1], False, spare + 1)
            yield cells

    def headed_cells(self) -> Iterator[list[tuple[str, bool, int, str]]]:
        """Add each cell's heading, since a phone shows a row as a list."""
        for row in self.cells():
            yield [(*cell, name) for cell, name in zip(row, self.columns, strict=False)]

    def as_latex(self, caption: str) -> str:
        """Write a table that shrinks to fit the line. It needs booktabs and graphicx."""
        alignment = "".join("r" if is_figure else "l" for _, is_figure in self.headings())
        rows = [" & ".join(_latex_cell(*cell) for cell in row) + r" \\" for row in self.cells()]
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering\small",
                rf"\caption{{{_latex(caption)}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                " & ".join(map(_latex, self.columns)) + r" \\",
                r"\midrule",
                *rows,
                r"\bottomrule",
                r"\end{tabular}}",
                "\\end{table}\n",
            ]
        )

    def for_terminal(self) -> Table:
        """Return a Rich table, with the sentences that span columns moved beneath it."""
        columns = [
            Column(name, justify="right" if is_figure else "left", overflow="fold")
            for name, is_figure in self.headings()
        ]
        sentences = dict.fromkeys(row[-1] for row in self.rows if len(row) < len(columns))
        table = Table(
            *columns, box=box.SIMPLE_HEAD, caption="\n".join(sentences), caption_justify="left"
        )
        for row in self.cells():
            table.add_row(*(text if span == 1 else "see below" for text, _, span in row))
        return table


def _latex_cell(text: str, is_figure: bool, span: int) -> str:
    if span > 1:
        return rf"\multicolumn{{{span}}}{{p{{6cm}}}}{{{_latex(text)}}}"
    return MINUS.sub(r"\1$-$", _latex(text)) if is_figure else _latex(text)


def one_line(text: str) -> str:
    return escape_controls(" ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(LATEX_ESCAPES.get(each, each) for each in one_line(text))
