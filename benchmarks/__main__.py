import argparse
import importlib
import platform

from evorun.compute.threads import usable_cores

NAMES = (
    "classic_speed",
    "startup",
    "gymnasium_speed",
    "ladder",
    "vector_speed",
    "varied_tasks",
    "adam_delta",
    "memory",
    "classic_learning",
    "locomotion_accuracy",
    "locomotion_speed",
    "locomotion_learning",
    "robot_accuracy",
    "robot_speed",
    "robot_learning",
    "ga_learning",
    "other_presets",
    "self_play_speed",
    "game_strength",
    "connect_four",
    "other_strategies",
    "map_elites_speed",
    "map_elites_learning",
    "td3_speed",
    "erl_learning",
    "cma_es",
    "minimize_speed",
    "compare_speed",
    "tracker_speed",
    "cluster_speed",
    "soak",
)
ON_REQUEST = ("gpu_speed",)

parser = argparse.ArgumentParser(description="Each benchmark prints a Markdown table.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NAMES)}")
names = parser.parse_args().names or NAMES
if unknown := set(names) - {*NAMES, *ON_REQUEST}:
    parser.error(f"no benchmark {unknown.pop()}; choose from {', '.join(NAMES + ON_REQUEST)}")

print(f"{usable_cores()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in names:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{module.__doc__}\n", flush=True)
    module.main()
