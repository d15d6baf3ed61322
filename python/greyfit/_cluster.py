"""A fleet's units on a Dask cluster, which does the scheduling and repeats what a lost worker held."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from . import _native
from ._request import Request

if TYPE_CHECKING:
    from distributed import Client, Future

#: Enough to keep a thread busy while its last result travels. More would only pile reports up in the workers.
UNITS_PER_THREAD = 4


def run_unit(request: Request, job: str) -> str:
    """What a worker does."""
    return _native.run_unit(request.study(), job)


def run(fleet: _native.Fleet, request: Request, client: Client) -> None:
    """Hand out the units, and record each as it comes back, so that only this process writes."""
    from distributed import as_completed

    jobs = iter(fleet.jobs())
    running: dict[Future, str] = {}
    done = as_completed(loop=client.loop)

    def top_up() -> None:
        # Asked each time, since a cluster may grow.
        room = UNITS_PER_THREAD * max(sum(client.nthreads().values()), 2) - len(running)
        for job in islice(jobs, max(room, 0)):
            future = client.submit(run_unit, request, job, pure=False)
            running[future] = job
            done.add(future)

    try:
        top_up()
        for futures in done.batches():
            for future in futures:
                _record(fleet, future, running.pop(future))
            top_up()
    finally:
        if running and client.status == "running":
            client.cancel(list(running))


def _record(fleet: _native.Fleet, future: Future, job: str) -> None:
    try:
        finished = future.result()
    except Exception as cause:
        # A unit that kills every worker it meets is one bad unit. A cluster that has gone ends the run.
        if future.status != "error":
            raise
        fleet.record_failure(job, getattr(cause, "message", None) or f"{type(cause).__name__}: {cause}")
    else:
        fleet.record(finished)
