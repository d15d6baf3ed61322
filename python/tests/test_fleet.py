"""Fleets, on threads and on a real Dask cluster of two processes."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path
from typing import Any

import pandas
import pytest
from distributed import Client, LocalCluster
from plants import command, cooling, heater, save

import greyfit


@pytest.fixture(scope="module")
def client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    """Its workers start in another folder than any test's."""
    scratch = str(tmp_path_factory.mktemp("dask"))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": scratch}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster, Client(cluster) as one:
        yield one


def mugs(count: int) -> dict[str, list[Any]]:
    """The mug `n` has tau = 30 + n, and stands in a room at n degrees."""
    numbers = list(range(count))
    for n in numbers:
        save(f"{n}.csv", cooling(30 + n, room=n, noise=0.01))
    return {"unit": [f"mug-{n}" for n in numbers], "data": [Path(f"{n}.csv") for n in numbers], "room": numbers}


def taus(fleet: greyfit.Fleet) -> dict[str, float]:
    return {unit["unit"]: unit["values"]["tau"] for unit in fleet.units if unit["values"]}


def test_a_cluster_gives_what_threads_and_the_command_give(client: Client) -> None:
    units = pandas.DataFrame(mugs(6))
    units.to_csv("units.csv", index=False)
    Path("4.csv").unlink()
    on_threads = greyfit.fleet("cooling.mo", units, estimate="tau")
    on_cluster = greyfit.fleet("cooling.mo", "units.csv", estimate="tau", client=client, out="results")
    run = command("fleet", "cooling.mo", "units.csv", "--estimate", "tau", "--json")

    assert taus(on_cluster) == pytest.approx({f"mug-{n}": 30 + n for n in (0, 1, 2, 3, 5)}, abs=0.05)
    assert [unit["values"] for unit in json.loads(run.stdout)["units"]] == [unit["values"] for unit in on_cluster.units]
    assert taus(on_threads) == taus(on_cluster)
    table = on_cluster.to_pandas()
    assert table.loc[0, ["unit", "status"]].tolist() == ["mug-4", "error"]
    assert list(table) == on_cluster.to_polars().columns == list(pandas.read_csv("results/fleet.csv"))


def test_a_cluster_resumes_what_threads_began(client: Client) -> None:
    units = mugs(4)
    greyfit.fleet("cooling.mo", units, estimate="tau", out="results")
    save("2.csv", cooling(99, room=2, noise=0.01))
    again = greyfit.fleet("cooling.mo", units, estimate="tau", out="results", client=client)
    assert again.reused == 3
    assert taus(again)["mug-2"] == pytest.approx(99, abs=0.1)


def test_a_faulty_unit_comes_first(client: Client) -> None:
    save("sound.csv", heater(2))
    save("weak.csv", heater(1.5))
    units = {"data": ["sound.csv", "weak.csv"]}
    fleet = greyfit.fleet("heater.mo", units, estimate="gain", baseline=(0, 2000), client=client)
    assert [(unit["unit"], unit["status"]) for unit in fleet.units] == [("weak", "fault"), ("sound", "ok")]


def reader(pipe: str, processes: list[int]) -> int:
    """The one of these processes that has the pipe open, once one has."""
    for _ in range(1200):
        for process in processes:
            if any(os.path.realpath(link) == os.path.realpath(pipe) for link in glob(f"/proc/{process}/fd/*")):
                return process
        time.sleep(0.05)
    raise TimeoutError("no worker opened the pipe")


@pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")
def test_killing_a_worker_loses_no_unit(client: Client) -> None:
    units = mugs(20)
    # Whichever worker opens this pipe is held in the middle of its unit until it is killed.
    os.rename("7.csv", "later.csv")
    os.mkfifo("7.csv")
    workers = list(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool, open("7.csv", "r+b", buffering=0):
        running = pool.submit(greyfit.fleet, "cooling.mo", units, estimate="tau", out="results", client=client)
        victim = reader("7.csv", workers)
        os.replace("later.csv", "7.csv")
        os.kill(victim, signal.SIGKILL)
        fleet = running.result(timeout=120)
    assert taus(fleet) == pytest.approx({f"mug-{n}": 30 + n for n in range(20)}, abs=0.05)
    assert len(list(Path("results/units").glob("*.html"))) == 20
