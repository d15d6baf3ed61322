"""How a fleet's time and memory grow, what a second worker gains, and what a call from Python adds to a small fit.

    python benches/fleet.py [UNITS]

It needs the package with its extras `dask` and `pandas`, on Linux. The exchangers are simulated: a week at a row every
five minutes, and one in ten fouls from its fifth day on.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy
import pandas
from distributed import Client, LocalCluster

import greyfit

DAY = 86400
TIME = numpy.arange(0, 7 * DAY, 300.0)
NOISE = {"T_hot_out": 0.04, "T_cold_out": 0.04, "dp_hot": 100, "dp_cold": 100}
SHEET = {"plate_area": 1.5, "p_hot_in": 7e5, "p_cold_in": 4.5e5}
STUDY = f"""
model = "PlateExchanger"
estimate = ["fouling", "friction_hot", "friction_cold"]
baseline = [0, {3 * DAY}]
[set]
""" + "".join(f"{name} = {value}\n" for name, value in SHEET.items())


def write_unit(number: int) -> dict[str, object]:
    random = numpy.random.default_rng(number)

    def wave(period: float) -> numpy.ndarray:
        return numpy.sin(2 * numpy.pi * (TIME / period + random.random()))

    inputs = {
        "time": TIME,
        "T_hot_in": 350 + 5 * wave(DAY) + 2 * wave(0.37 * DAY),
        "T_cold_in": 310 + 3 * wave(0.8 * DAY),
        "m_hot": 20 + 4 * wave(DAY) + wave(0.13 * DAY),
        "m_cold": 24 + 4 * wave(0.5 * DAY) + wave(0.21 * DAY),
    }
    plates = 41 + 2 * (number % 7)

    def outputs(fouling: float) -> pandas.DataFrame:
        run = greyfit.simulate("PlateExchanger", inputs, set={**SHEET, "plates": plates, "fouling": fouling})
        return run.to_pandas()[list(NOISE)]

    record = outputs(2e-5)
    if number % 10 == 0:
        record += (outputs(6e-5) - record).mul(numpy.clip((TIME - 4 * DAY) / (3 * DAY), 0, 1), axis=0)
    record += random.normal(0, list(NOISE.values()), record.shape)
    pandas.DataFrame(inputs).join(record).to_csv(f"{number}.csv", index=False, float_format="%.7g")
    return {"data": f"{number}.csv", "plates": plates}


def on_threads(units: pandas.DataFrame, threads: int) -> None:
    units.to_csv("units.csv", index=False)
    out = f"threads-{threads}-{len(units)}"
    arguments = ["fleet", "study.toml", "units.csv", "--out", out, "--threads", str(threads)]
    # The process reports its own peak, since the one that the system keeps includes this larger parent's.
    script = "import sys, greyfit; greyfit._native.command(sys.argv); print(open('/proc/self/status').read())"
    for label in ("", ", resumed"):
        started, before = time.perf_counter(), os.times()
        run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
        wall, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        peak = int(run.stdout.split("VmHWM:")[1].split()[0]) / 1024
        print(f"{len(units)} units, {threads} threads{label}: {wall:.2f} s, {cpu:.2f} s of CPU, {peak:.0f} MB")


def on_cluster(units: pandas.DataFrame, workers: int) -> None:
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        started = time.perf_counter()
        fleet = greyfit.fleet("study.toml", units, out=f"dask-{workers}", client=client)
        print(f"{len(units)} units, {workers} Dask workers: {time.perf_counter() - started:.2f} s")
    found = Counter(("fouling" if int(unit["unit"]) % 10 == 0 else "healthy", unit["status"]) for unit in fleet.units)
    print(f"  {dict(found)}")


def call_overhead() -> None:
    """What lies outside set-up and search includes the intervals, so it is an upper bound on what Python adds."""
    model = "model M parameter Real tau = 20; output Real T(start = 80); equation tau*der(T) = 20 - T; end M;"
    times = numpy.linspace(0, 300, 61)
    data = {"time": times, "T": 20 + 60 * numpy.exp(-times / 60) + numpy.random.default_rng(1).normal(0, 0.05, 61)}
    for name, form in (("arrays", data), ("a pandas frame", pandas.DataFrame(data))):
        whole, outside = [], []
        for _ in range(300):
            started = time.perf_counter()
            timing = greyfit.fit(model, form, estimate="tau").timing
            whole.append(time.perf_counter() - started)
            outside.append(whole[-1] - timing["setup_s"] - timing["solve_s"])
        median, added = (1e3 * statistics.median(seconds) for seconds in (whole, outside))
        print(f"a small fit of {name}: {median:.2f} ms, of which {added:.2f} ms outside set-up and search")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    call_overhead()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("study.toml").write_text(STUDY)
        units = pandas.DataFrame(map(write_unit, range(count)))
        on_threads(units[: count // 10], 1)
        for workers in (1, 2):
            on_threads(units, workers)
            on_cluster(units, workers)


if __name__ == "__main__":
    main()
