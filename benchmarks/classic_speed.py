"""Whole-training steps a second on Pendulum-v1: population 1,024, one episode a member, normalisation on."""

from benchmarks.harness import header, peer, row, training_speed


def main() -> None:
    compare("cpu", population=1024, generations=(2000, 1000, 100), rounds=3)


def compare(device: str, population: int, generations: tuple[int, ...], rounds: int) -> None:
    header("Hidden layers", "evorun", "evosax + gymnax", "Ratio")
    for hidden, limit in zip(("[]", "[16]", "[64,64]"), generations, strict=True):
        settings = (
            "env=pendulum",
            f"device={device}",
            f"strategy.population={population}",
            "rollout.episodes=1",
            f"policy.hidden={hidden}",
            "policy.activation=tanh",
        )
        ours = max(training_speed(*settings, f"stop.generations={limit}") for _ in range(rounds))
        theirs = peer("evosax_es.py", "speed", hidden, population, JAX_PLATFORMS=device)["steps_per_second"]
        row(hidden, f"{ours / 1e6:,.1f} M", f"{theirs / 1e6:,.2f} M", f"{ours / theirs:.1f}×")
