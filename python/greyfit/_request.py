"""A call's arguments as plain values, which pickle, and the study that they describe."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native, _tables
from ._results import Fit

if TYPE_CHECKING:
    from ._native import _Entry, _Source

Path = str | os.PathLike[str]
#: A number on the model's clock, a date, or text such as "90 min".
Time = float | str | date | timedelta


class Keys(TypedDict, total=False):
    """The keys of a study, as keywords. `from` and `class` are Python's own words, so they take an underscore."""

    class_: str
    validate: Any
    using: Fit | Path
    from_: Time
    to: Time
    exclude: Iterable[Time] | Iterable[Iterable[Time]]
    estimate: str | Iterable[str]
    set: Mapping[str, Any]
    hold: Literal["linear", "previous"]
    noise: str | float | Mapping[str, str | float]
    method: Literal["auto", "textbook"]
    thorough: bool
    profile: bool
    stop: Time
    step: Time
    columns: Mapping[str, str | Mapping[str, Any]]
    time: str | Mapping[str, str]
    time_unit: str
    timezone: str
    date_order: Literal["dmy", "mdy", "ymd"]
    decimal: Literal["point", "comma"]
    encoding: str
    sheet: str
    baseline: Iterable[Time]
    track: str | Iterable[str]
    memory: Time
    limits: Mapping[str, float]


class Experiment:
    """One record, with the keys that hold for it alone: `set`, `estimate`, `from_`, `to` and `exclude`.

    Results and messages call a frame by `name`.
    """

    def __init__(self, data: Any, *, name: str | None = None, **keys: Any) -> None:
        self.data = data
        self.name = name
        self.keys = keys


def _plain(key: str, value: Any) -> Any:
    """A value as a study file would hold it."""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "items"):
        return {str(name): _plain(str(name), item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        # NumPy gives times in nanoseconds as bare integers.
        kind = getattr(getattr(value, "dtype", None), "kind", "")
        return _plain(key, (value.astype(f"{kind}8[us]") if kind in ("M", "m") else value).tolist())
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [_plain(key, item) for item in (sorted(value) if isinstance(value, set | frozenset) else value)]
    raise TypeError(f"`{key}` cannot be {type(value).__name__}: give a number, a date, text, a list or a dict")


def _settings(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removesuffix("_"): _plain(key, value) for key, value in keys.items() if value is not None}


class Request:
    """What was asked. With `portable`, its paths hold in a process that has another working folder."""

    def __init__(self, model: Path, data: Any, keys: Mapping[str, Any], *, portable: bool = False) -> None:
        self.portable = portable
        self.zone: str | None = None
        self.is_text = isinstance(model, str) and ";" in model and not os.path.exists(model)
        self.model = os.fspath(model)
        # The name of a built-in model is no path.
        if os.path.isfile(model) or os.path.isfile(os.path.join(model, "study.toml")):
            self.model = self._path(model)

        rest = dict(keys)
        using, validate = rest.pop("using", None), rest.pop("validate", None)
        self.earlier_json = using.json() if isinstance(using, Fit) else None
        self.earlier_file = None if using is None or self.earlier_json else self._path(using)
        self.validate = None if validate is None else self._entry(validate, "validation")
        self.settings = _settings(rest)

        several = isinstance(data, list | tuple)
        items = enumerate(data if several else [data], 1)
        self.data = None if data is None else [self._entry(one, f"data {n}" if several else "data") for n, one in items]

    def _path(self, path: Path) -> str:
        return os.path.abspath(path) if self.portable else os.fspath(path)

    def source(self, data: Any, name: str) -> _Source:
        """A path, or a table under this name."""
        if isinstance(data, str | os.PathLike):
            return self._path(data)
        table = _tables.read(data)
        self.zone = self.zone or table.zone
        return name, table.columns

    def _entry(self, data: Any, name: str) -> _Entry:
        one = data if isinstance(data, Experiment) else Experiment(data)
        return self.source(one.data, one.name or name), _settings(one.keys)

    def study(self) -> _native.Study:
        """The study, with the keywords on top as the command puts its flags."""
        study = _native.Study.from_modelica(self.model) if self.is_text else _native.Study.named(self.model)
        if self.data is not None:
            study = study.data(self.data)
        if self.validate is not None:
            study = study.validate(self.validate)
        if self.earlier_json is not None:
            study = study.using_json("the earlier fit", self.earlier_json)
        if self.earlier_file is not None:
            study = study.using(self.earlier_file)
        for key, value in self.settings.items():
            study = study.key(key, value)
        return study.key("timezone", self.zone) if self.zone and not study.gives("timezone") else study
