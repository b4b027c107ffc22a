"""All that learners and commands know of a problem."""

from typing import Any, NamedTuple, Protocol

from evorun.compute.arrays import HOST
from evorun.compute.placement import Compute
from evorun.environments.making import EnvSpec
from evorun.games.matches import Match
from evorun.games.players import Player
from evorun.policies.policy import Policy
from evorun.rollouts.choice import Backends
from evorun.rollouts.interface import Episodes


class Begun(NamedTuple):
    """What a run found out when it began. It goes on so, without another check."""

    backend: str
    masked: bool | None


class Request(NamedTuple):
    """An evaluation on this machine. Episode i has the seed `seed + i`."""

    episodes: int
    seed: int
    backend: str = "gymnasium"
    device: str = HOST
    simulations: int | None = None


class Problem(Protocol):
    """`saved` is a policy as checkpoints hold it."""

    mask_name: str  # of an export's input

    def backends(self, compute: Compute, begun: Begun | None) -> Backends: ...

    def agent(self, saved: dict[str, Any]) -> Policy | Player: ...

    def require_playable(self, saved: dict[str, Any]) -> None:
        """Refuses a task that has changed so much that the policy's returns would mean nothing."""

    def evaluate(self, saved: dict[str, Any], request: Request) -> Episodes | Match:
        """What was asked for runs, or is refused."""

    def filmable(self) -> EnvSpec: ...
