"""Models with closed forms, and records made from those forms."""

import subprocess
import sys
from pathlib import Path

import numpy

COOLING = """
model Cooling
  parameter Real tau(unit = "s", min = 0) = 20, room = 20;
  output Real T(start = 80);
equation
  tau*der(T) = room - T;
end Cooling;
"""

HEATER = """
model Heater
  parameter Real gain(min = 0) = 1;
  input Real u;
  output Real y, z;
equation
  y = gain*u;
  z = gain*sqrt(u);
end Heater;
"""

#: An oscillator, which takes as long to simulate as a test needs.
ENDLESS = """
model Endless
  output Real x(start = 2, fixed = true);
  Real v(start = 0, fixed = true);
equation
  der(x) = v;
  der(v) = (1 - x^2)*v - x;
end Endless;
"""


def cooling(tau: float = 60, room: float = 20, noise: float = 0.05, rows: int = 61) -> dict[str, numpy.ndarray]:
    time = numpy.linspace(0, 300, rows)
    scatter = numpy.random.default_rng(1).normal(0, noise, rows)
    return {"time": time, "T": room + (80 - room) * numpy.exp(-time / tau) + scatter}


def heater(later_gain: float) -> dict[str, numpy.ndarray]:
    """The gain is 2 until the time 3000."""
    time, random = numpy.arange(5000.0), numpy.random.default_rng(2)
    u, gain = 3 + numpy.sin(time / 47) + numpy.sin(time / 113), numpy.where(time < 3000, 2, later_gain)
    y, z = gain * u + random.normal(0, 0.02, time.size), gain * numpy.sqrt(u) + random.normal(0, 0.02, time.size)
    return {"time": time, "u": u, "y": y, "z": z}


def save(path: Path | str, columns: dict[str, numpy.ndarray]) -> None:
    table = numpy.column_stack(list(columns.values()))
    numpy.savetxt(path, table, delimiter=",", header=",".join(columns), comments="")


def command(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Run the `greyfit` command that was installed with the package."""
    program = Path(sys.executable).with_name("greyfit")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
