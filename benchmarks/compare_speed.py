"""Seconds for the whole of `evorun compare` on 1,000 runs of 300 generations, in 10 groups."""

import shutil
import time

import yaml

from benchmarks.harness import EVORUN, header, output, row, trained


def main() -> None:
    with trained("env=pendulum", "stop.generations=300") as run:
        config, root = yaml.safe_load((run.folder / "config.yaml").read_text()), run.folder.parent / "copies"
        for number in range(1000):
            copy = shutil.copytree(run.folder, root / str(number), ignore=shutil.ignore_patterns("*.pt"))
            config["seed"], config["strategy"]["sigma"] = number, (1 + number % 10) / 100
            (copy / "config.yaml").write_text(yaml.dump(config, Dumper=yaml.CSafeDumper))
        header("Output", "Seconds")
        for name, options in (("the table", []), ("with `--plot`", ["--plot", "curves.png"])):
            started = time.perf_counter()
            output([*EVORUN, "compare", root, *options])
            row(name, f"{time.perf_counter() - started:.1f}")
