"""A small learning curve in block characters."""

import math
from statistics import fmean

from rich.text import Text

from evorun.cli.console import score

_BLOCKS, _ROWS, _MOST_POINTS = " ▁▂▃▄▅▆▇█", 4, 512


class Chart:
    """It holds a bounded number of points, each the mean of as many values."""

    def __init__(self) -> None:
        self._points, self._waiting, self._each = list[float](), list[float](), 1

    def add(self, value: float | None) -> None:
        if value is None or not abs(value) < 1e300:
            return
        self._waiting.append(value)
        if len(self._waiting) == self._each:
            self._points, self._waiting = [*self._points, fmean(self._waiting)], []
            if len(self._points) == _MOST_POINTS:
                pairs = zip(self._points[::2], self._points[1::2], strict=True)
                self._points, self._each = list(map(fmean, pairs)), 2 * self._each

    def lines(self, width: int) -> list[Text]:
        """With the highest and the lowest value beside it."""
        points, count = self._points, min(len(self._points), width - 12)
        if count < 2:
            return []
        columns = [fmean(points[len(points) * at // count : len(points) * (at + 1) // count]) for at in range(count)]
        low, high = min(columns), max(columns)
        heights = [1 + math.floor((8 * _ROWS - 1) * (value - low) / (high - low or 1)) for value in columns]
        ends = {_ROWS - 1: score(high), 0: score(low)}
        return [
            Text.assemble(
                (f"{ends.get(row, ''):>10} ", "dim"),
                ("".join(_BLOCKS[min(8, max(0, height - 8 * row))] for height in heights), "cyan"),
            )
            for row in reversed(range(_ROWS))
        ]
