"""All that the run loop knows of a learning method."""

from typing import Any, NamedTuple, Protocol


class Step(NamedTuple):
    env_steps: int
    metrics: dict[str, float]  # at least `return_mean` and `return_max`


class Learner(Protocol):
    """When `step` or `validate` raises `RunError` or `Interrupted`, the state is as before the call."""

    backend: str
    description: str

    def start(self) -> None:
        """Do the slow preparation, such as compiling, that the run's clock leaves out."""

    def step(self) -> Step:
        """Train for one generation."""

    def validate(self) -> float:
        """How good the current policy is, for picking the best. It changes nothing in training."""

    def score(self, state: dict[str, Any]) -> float:
        """How good a saved state's policy is in the real environment, on seeds used for nothing else."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain data, with all that shapes the future. It may share memory with the live state."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def close(self) -> None: ...
