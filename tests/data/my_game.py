"""A user's own game: take one or two stones, and the last one wins. With `dice`, a coin may add one first."""

import numpy as np
import pyspiel

TYPE = pyspiel.GameType


def kind(name):
    return TYPE(
        short_name=name,
        long_name="Stones",
        dynamics=TYPE.Dynamics.SEQUENTIAL,
        chance_mode=TYPE.ChanceMode.EXPLICIT_STOCHASTIC,
        information=TYPE.Information.PERFECT_INFORMATION,
        utility=TYPE.Utility.ZERO_SUM,
        reward_model=TYPE.RewardModel.TERMINAL,
        max_num_players=2,
        min_num_players=2,
        provides_information_state_string=False,
        provides_information_state_tensor=False,
        provides_observation_string=False,
        provides_observation_tensor=True,
        parameter_specification={"stones": 7, "dice": False, "fault": "none"},
    )


class Stones(pyspiel.Game):
    name = "stones"

    def __init__(self, params=None):
        options = {**kind(self.name).parameter_specification, **(params or {})}
        info = pyspiel.GameInfo(
            num_distinct_actions=2,
            max_chance_outcomes=2 * options["dice"],
            num_players=2,
            min_utility=-1.0,
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=options["stones"] + 1,
        )
        super().__init__(kind(self.name), info, options)
        self.options = options  # OpenSpiel's own pickling loses this

    def new_initial_state(self):
        return Heap(self)

    def make_py_observer(self, iig_obs_type=None, params=None):
        return Observer(self.options["stones"] + 2)


class Unregistered(Stones):
    name = "other_stones"


class Heap(pyspiel.State):
    def __init__(self, game):
        super().__init__(game)
        self.left, self.tossing, self.fault = (game.options[name] for name in ("stones", "dice", "fault"))
        self.turn = 0

    def current_player(self):
        if self.tossing:
            return pyspiel.PlayerId.CHANCE
        return self.turn if self.left else pyspiel.PlayerId.TERMINAL

    def chance_outcomes(self):
        return [(0, 0.5), (1, 0.5)]

    def _legal_actions(self, player):
        return [0, 2] if self.fault == "action" else list(range(min(2, self.left)))

    def _apply_action(self, action):
        if self.fault == "raise":
            raise KeyError("the heap fell over")
        if self.tossing:
            self.left, self.tossing = self.left + action, False
        else:
            self.left, self.turn = self.left - (action + 1) * (self.fault != "endless"), 1 - self.turn

    def _action_to_string(self, player, action):
        return f"take {action + 1}"

    def is_terminal(self):
        return not self.left

    def returns(self):
        return [0.0, 0.0] if self.left else [1.0, -1.0] if self.turn else [-1.0, 1.0]

    def __str__(self):
        return "o" * self.left


class Observer:
    def __init__(self, size):
        self.tensor = np.zeros(size)  # float64, as NumPy makes it
        self.dict = {"heap": self.tensor}

    def set_from(self, state, player):
        self.tensor[:] = np.arange(len(self.tensor)) == state.left

    def string_from(self, state, player):
        return str(state)


pyspiel.register_game(kind("stones"), Stones)
