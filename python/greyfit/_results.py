"""Results. Each is a view of what the command gives: its JSON, its text, its CSV and its report."""

from __future__ import annotations

import csv
import html
import io
import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _native, _plots

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.figure import Figure

Record = TypeVar("Record", "Estimate", "Fault")


@dataclass(frozen=True)
class Estimate:
    """A parameter or an initial value, and how sure it is. What is unknown is `None`."""

    value: float
    unit: str | None
    interval: tuple[float, float] | None
    std_error: float | None
    std_error_independent: float | None
    profile_interval: tuple[float | None, float | None] | None
    at_bound: bool
    standing: str
    guess: float | None


@dataclass(frozen=True)
class Fault:
    """A parameter that changed or a sensor that failed. Times are on the model's clock."""

    kind: str
    name: str
    onset: float
    detected: float
    size: float | None
    relative_size: float | None
    alternatives: tuple[str, ...]


def _record(kind: type[Record], members: dict[str, Any]) -> Record:
    values: list[Any] = [members[field.name] for field in fields(kind)]
    values = [tuple(value) if isinstance(value, list) else value for value in values]
    return kind(*values)


class _Stored:
    """An outcome with all its forms written out, which needs neither the model nor the data."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self.forms = outcome.json(), outcome.text(), outcome.html(), outcome.csv()

    def json(self) -> str:
        return self.forms[0]

    def text(self) -> str:
        return self.forms[1]

    def html(self) -> str:
        return self.forms[2]

    def csv(self) -> str:
        return self.forms[3]


class Result:
    """What every task returns. Each member of the command's JSON is an attribute."""

    _TEXT_COLUMNS: ClassVar[tuple[str, ...]] = ("date", "data")

    def __init__(self, outcome: _native.Outcome | _Stored, inputs: Sequence[str]) -> None:
        self._outcome = outcome
        self._inputs = inputs

    def __reduce__(self) -> tuple[Any, ...]:
        outcome = self._outcome
        return type(self), (outcome if isinstance(outcome, _Stored) else _Stored(outcome), self._inputs)

    @cached_property
    def _document(self) -> dict[str, Any]:
        return dict(json.loads(self.json()))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._document:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}", name=name, obj=self)
        return self._document[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._document})

    def __repr__(self) -> str:
        return self._outcome.text().rstrip()

    def _repr_html_(self) -> str:
        # In a frame of its own, the report's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 640px; border: 0; background: white"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.report())}"></iframe>'

    def json(self) -> str:
        """What the command prints with `--json`."""
        return self._outcome.json()

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """The HTML report. With `path`, it is also written there: whole or not at all, and never over an input."""
        page = self._outcome.html()
        if path is not None:
            _native.save(os.fspath(path), page, self._inputs)
        return page

    @cached_property
    def series(self) -> dict[str, list[Any]]:
        """The columns that the command writes with `--csv`. An empty cell is NaN, and `date` holds datetimes."""
        header, *rows = csv.reader(io.StringIO(self._outcome.csv(), newline=""))
        return {name: self._parsed(name, [row[at] for row in rows]) for at, name in enumerate(header)}

    def _parsed(self, name: str, cells: list[str]) -> list[Any]:
        if name not in self._TEXT_COLUMNS:
            try:
                return [float(cell) if cell else math.nan for cell in cells]
            except ValueError:
                return cells
        return [datetime.fromisoformat(cell) if cell else None for cell in cells] if name == "date" else cells

    def to_pandas(self) -> pandas.DataFrame:
        """`series` as a frame. Dates that have a zone are in UTC."""
        import pandas

        columns: dict[str, Any] = dict(self.series)
        if "date" in columns:
            columns["date"] = pandas.to_datetime(columns["date"], utc=any(d and d.tzinfo for d in columns["date"]))
        return pandas.DataFrame(columns)

    def to_polars(self) -> polars.DataFrame:
        """`series` as a frame. Dates that have a zone are in UTC."""
        import polars

        return polars.DataFrame(self.series, strict=False).fill_nan(None)


class Fit(Result):
    """Estimated parameters and initial values. A search that failed gives its best point, with `converged` false."""

    converged: bool
    warnings: list[str]
    undetermined: list[str]
    weak: list[str]
    iterations: int
    sse: float
    outputs: dict[str, dict[str, Any]]

    @cached_property
    def parameters(self) -> dict[str, Estimate]:
        """The parameters that the experiments share."""
        return {name: _record(Estimate, one) for name, one in self._document["parameters"].items()}

    @cached_property
    def initial_states(self) -> list[dict[str, Estimate]]:
        """Every state of each experiment."""
        states = (experiment["initial_state"] for experiment in self._document["experiments"])
        return [{name: _record(Estimate, one) for name, one in state.items()} for state in states]

    @property
    def values(self) -> dict[str, float]:
        """The value of each shared parameter."""
        return {name: estimate.value for name, estimate in self.parameters.items()}

    def estimates(self) -> pandas.DataFrame:
        """The shared parameters as a frame, with the 95% interval from `low` to `high`."""
        import pandas

        rows = {
            name: (one.value, *(one.interval or (None, None)), one.std_error, one.unit, one.standing)
            for name, one in self.parameters.items()
        }
        columns = ["value", "low", "high", "std_error", "unit", "standing"]
        return pandas.DataFrame.from_dict(rows, orient="index", columns=columns)

    def plot(self) -> Figure:
        """Each output as measured and as fitted, with its 95% band."""
        units = {name: output["unit"] for name, output in self.outputs.items()}
        return _plots.panels(self.series, units, line="_fitted")


class Simulation(Result):
    """A model's run. `simulation["T"]` is one of its `series`."""

    warnings: list[str]

    def __getitem__(self, name: str) -> list[Any]:
        return self.series[name]

    def plot(self) -> Figure:
        """Each output, with its 95% band if the run used a fit."""
        outputs = self._document["experiments"][0]["outputs"]
        return _plots.panels(self.series, {name: output["unit"] for name, output in outputs.items()})


class Track(Result):
    """Parameters over time."""

    times: list[float]
    parameters: dict[str, dict[str, Any]]

    def plot(self) -> Figure:
        """Each tracked parameter, with its 95% band."""
        return _plots.panels(self.series, {name: one.get("unit") for name, one in self.parameters.items()})


class Diagnosis(Result):
    """What changed, since when, by how much, and what comes next."""

    unexplained: list[dict[str, Any]]
    forecast: dict[str, dict[str, Any]]

    @cached_property
    def faults(self) -> list[Fault]:
        """The causes that were named."""
        return [_record(Fault, fault) for fault in self._document["faults"]]

    def fault_table(self) -> pandas.DataFrame:
        """`faults` as a frame."""
        import pandas

        return pandas.DataFrame(map(asdict, self.faults), columns=[field.name for field in fields(Fault)])

    def plot(self) -> Figure:
        """The tracked parameters and the errors of faulty sensors, with a line at the onset of each fault."""
        names = [name for name in self.series if name not in ("time", "date") and "_residual_" not in name]
        return _plots.panels(self.series, dict.fromkeys(names), events=[(f.onset, f.name) for f in self.faults])


class Fleet(Result):
    """One row for each unit, those that need attention first."""

    units: list[dict[str, Any]]
    reused: int

    @cached_property
    def series(self) -> dict[str, list[Any]]:
        """The columns of `fleet.csv`."""
        names = dict.fromkeys(name for unit in self.units for name in unit["values"])
        columns = {key: [unit[key] for unit in self.units] for key in self.units[0] if key != "values"}
        # A model's name must not take the place of one of the table's own.
        header = {name: f"values.{name}" if name in columns else name for name in names}
        return columns | {header[name]: [unit["values"].get(name) for unit in self.units] for name in names}
