"""Fit physical models, written in Modelica, to measured data; track their parameters and name faults.

Every task takes the same arguments as the `greyfit` command, and gives the same numbers:

- `model`: a study (`.toml`), a model (`.mo`), the name of a built-in model, or Modelica text.
- `data`: a path, a pandas or Polars frame, a dict of arrays or an `Experiment`; or a list, one experiment each.
- Any key of a study as a keyword (`Keys`), which wins over the study's.
- `threads`: how many to use; all cores by default. The result stays the same.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from . import _cluster, _native
from ._errors import ComputationError, GreyfitError, GreyfitWarning, InputError
from ._native import __version__
from ._request import Experiment, Keys, Path, Request
from ._results import Diagnosis, Estimate, Fault, Fit, Fleet, Result, Simulation, Track

if TYPE_CHECKING:
    from distributed import Client
    from typing_extensions import Unpack

__all__ = [
    "ComputationError",
    "Diagnosis",
    "Estimate",
    "Experiment",
    "Fault",
    "Fit",
    "Fleet",
    "GreyfitError",
    "GreyfitWarning",
    "InputError",
    "Keys",
    "Result",
    "Simulation",
    "Track",
    "__version__",
    "diagnose",
    "fit",
    "fleet",
    "simulate",
    "track",
]

_R = TypeVar("_R", bound=Result)
_Task = Callable[[_native.Study, int | None], _native.Outcome]


def fit(model: Path, data: Any = None, *, threads: int | None = None, **keys: Unpack[Keys]) -> Fit:
    """Estimate the parameters in `estimate`, and the open initial values.

    A search that does not converge gives its best point, and a `GreyfitWarning`.
    """
    return _run(_native.Study.fit, Fit, model, data, threads, keys)


def simulate(model: Path, data: Any = None, *, threads: int | None = None, **keys: Unpack[Keys]) -> Simulation:
    """Run the model at the data's times, or up to `stop`. With `using=fit`, the outputs have bands."""
    return _run(_native.Study.simulate, Simulation, model, data, threads, keys)


def track(model: Path, data: Any = None, *, threads: int | None = None, **keys: Unpack[Keys]) -> Track:
    """Follow the parameters in `track` through the record."""
    return _run(_native.Study.track, Track, model, data, threads, keys)


def diagnose(model: Path, data: Any = None, *, threads: int | None = None, **keys: Unpack[Keys]) -> Diagnosis:
    """Calibrate on the `baseline`, then name what changed, and forecast when a parameter reaches its limit."""
    return _run(_native.Study.diagnose, Diagnosis, model, data, threads, keys)


def fleet(
    model: Path,
    units: Any,
    *,
    out: Path | None = None,
    client: Client | None = None,
    threads: int | None = None,
    **keys: Unpack[Keys],
) -> Fleet:
    """Run one study on many units: diagnose them if there is a `baseline`, and fit them if not.

    `units` is a file, a frame or a dict with the columns `unit` and `data` (a path), and one for each value to set.
    The folder `out` gets the table, an overview and each unit's report, and lets a later run skip what is done.
    The work runs on this machine's threads, or on the Dask cluster of `client`, whose workers must see the same files.
    """
    request = Request(model, None, keys, portable=client is not None)
    study = request.study()
    table = Request(model, None, {}, portable=client is not None).source(units, "units")
    with closing(_native.Fleet(study, table, None if out is None else os.fspath(out))) as run:
        if client is None:
            run.run_on_threads(_checked(threads))
        else:
            _cluster.run(run, request, client)
        return Fleet(run.finish(), [*study.files(), *([os.path.abspath(table)] if isinstance(table, str) else [])])


def _run(task: _Task, kind: type[_R], model: Path, data: Any, threads: int | None, keys: Mapping[str, Any]) -> _R:
    study = Request(model, data, keys).study()
    outcome = task(study, _checked(threads))
    for alarm in outcome.alarms():
        warnings.warn(alarm, GreyfitWarning, stacklevel=3)
    return kind(outcome, study.files())


def _checked(threads: int | None) -> int | None:
    if threads is not None and not 1 <= threads <= 1024:
        raise InputError(f"error: `threads` must be a number from 1 to 1024, not {threads}")
    return threads
