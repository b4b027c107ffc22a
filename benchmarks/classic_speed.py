"""Whole-training steps a second on Pendulum-v1: population 1,024, one episode a member, normalisation on."""

from benchmarks.harness import header, peer, row, training_speed

GENERATORS = ("threefry2x32", "rbg", "unsafe_rbg")  # evosax gets the fastest of JAX's


def main(device: str = "cpu", population: int = 1024) -> None:
    header("Hidden layers", "evorun", "evosax + gymnax", "Ratio")
    for hidden, generations in (("[]", 2000), ("[16]", 1000), ("[64,64]", 100)):
        settings = (
            "env=pendulum",
            f"device={device}",
            f"strategy.population={population}",
            "rollout.episodes=1",
            f"policy.hidden={hidden}",
            "policy.activation=tanh",
        )
        ours = max(training_speed(*settings, f"stop.generations={generations}") for _ in range(3))
        runs = (peer("evosax_es.py", "speed", hidden, name, population, JAX_PLATFORMS=device) for name in GENERATORS)
        theirs = max(run["steps_per_second"] for run in runs)
        row(hidden, f"{ours / 1e6:,.1f} M", f"{theirs / 1e6:,.2f} M", f"{ours / theirs:.1f}×")
