"""What all plots share: their style, their file, and the user's text in them."""

import contextlib
import logging
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evorun.reports.formats import printable
from evorun.support.errors import UsageError, require_extra

_LONGEST_LABEL = 700
# Labels are the user's text, not mathematics; and publishers refuse Type 3 fonts.
_STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "ps.fonttype": 42, "font.size": 9}
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def drawing(out: Path) -> Iterator[Any]:
    """A figure, which is saved afterwards."""
    require_extra("plot", "matplotlib")
    import matplotlib
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure

    if out.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"Cannot tell the format of {out}. End its name with .png, .pdf or .svg.")
    with matplotlib.rc_context(_STYLE), _missing_glyphs_named():
        yield (figure := Figure(layout="constrained"))
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=200)


@contextlib.contextmanager
def _missing_glyphs_named() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        if "missing from" not in str(warning.message):
            warnings.warn(warning.message, stacklevel=1)
    if any("missing from" in str(warning.message) for warning in caught):
        _log.warning("The plot's font lacks some of the labels' characters. Set font.family in a matplotlibrc file.")


def filled(text: str, width: int) -> str:
    return textwrap.fill(printable(text)[:_LONGEST_LABEL], width, break_on_hyphens=False)
