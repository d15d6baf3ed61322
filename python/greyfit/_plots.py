"""A result's series, drawn with matplotlib."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 12


def panels(
    series: Mapping[str, list[Any]],
    units: Mapping[str, str | None],
    line: str = "",
    events: Sequence[tuple[float, str]] = (),
) -> Figure:
    """A panel for each name in `units`: the column NAME + `line`, and its measurements and band if there are any."""
    try:
        from matplotlib import pyplot
    except ImportError as cause:
        raise ImportError("plot() needs matplotlib: install greyfit[plot], or use report()") from cause

    names = list(units)[:MOST_PANELS]
    figure, grid = pyplot.subplots(len(names), sharex=True, squeeze=False, layout="constrained")
    figure.set_size_inches(9, 1 + 2 * len(names))
    if len(units) > len(names):
        figure.suptitle(f"The first {len(names)} of {len(units)}")
    clock = "date" if all(series.get("date", [None])) else "time"
    records: dict[str, list[int]] = {}
    for row, record in enumerate(series.get("data") or [""] * len(series["time"])):
        records.setdefault(record, []).append(row)

    for number, (record, rows) in enumerate(records.items()):
        part = {name: [column[row] for row in rows] for name, column in series.items()}
        times, colour = part[clock], f"C{number}"
        for axes, name in zip(grid[:, 0], names, strict=True):
            if f"{name}_low" in part:
                axes.fill_between(times, part[f"{name}_low"], part[f"{name}_high"], color=colour, alpha=0.2, lw=0)
            if f"{name}_measured" in part:
                axes.plot(times, part[f"{name}_measured"], ".", color="0.3", markersize=3)
            axes.plot(times, part[name + line], color=colour, label=_literal(record))
    for axes, name in zip(grid[:, 0], names, strict=True):
        axes.set_ylabel(_literal(f"{name} ({units[name]})" if units[name] else name))
        for time, label in events:
            at = series[clock][min(bisect_left(series["time"], time), len(series["time"]) - 1)]
            axes.axvline(at, color="C3", linestyle="--", label=_literal(f"onset of {label}"))
    if events or len(records) > 1:
        grid[0, 0].legend()
    grid[-1, 0].set_xlabel(clock)
    return figure


def _literal(text: str) -> str:
    """Text between dollars would be set as a formula."""
    return text.replace("$", r"\$")
