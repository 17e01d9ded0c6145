"""The examples' ``common`` package, which the benchmarks use too."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[1] / "examples" / "common")]
