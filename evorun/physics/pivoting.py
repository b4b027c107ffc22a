"""The solver's rule. It finds the acceleration that minimises ½(a − a₀)ᵀM(a − a₀) + ½ Σ weight·min(0, Ja − target)².

Given which rows push, that is one linear solve. So: guess, solve, and reverse the guesses that the
answer contradicts. Reversing all at once is Newton's method, and nearly always ends in a few rounds
but can cycle. After that only the first wrong guess is reversed, which cannot (Murty 1974). Rounding
could still keep a row with no force undecided, so the force that counts as wrong keeps growing.

A lane that is done gets the same bits from each further round, so lanes stay independent.
"""

import math
from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Mask, convert, inlined, is_double, where
from evorun.compiler.maths import maximum

NEWTON_ROUNDS = 8
_TOLERANCE_GROWTH = 1.2


class Review(NamedTuple):
    """A pass over the guesses. After a lane's first reversal, its `tolerance` becomes `later_tolerance`."""

    tolerance: Lanes
    later_tolerance: Lanes
    reversed_any: Mask


@inlined
def review_after(rounds: int, like: Lanes) -> Review:
    force = 1e-10 if is_double(like) else 1e-3
    for _ in range(NEWTON_ROUNDS, rounds):
        force *= _TOLERANCE_GROWTH
    tolerance = convert(like, force)
    return Review(tolerance, convert(like, math.inf if rounds > NEWTON_ROUNDS else force), tolerance < 0.0)


@inlined
def judged(review: Review, error: Lanes) -> tuple[Mask, Review]:
    """Whether to change a guess that is wrong by that force."""
    wrong = error > review.tolerance
    tolerance = where(wrong, review.later_tolerance, review.tolerance)
    return wrong, Review(tolerance, review.later_tolerance, review.reversed_any | wrong)


@inlined
def reviewed(review: Review, guess: Lanes, pull: Lanes) -> tuple[Lanes, Review]:
    """A guess, +1 for pushing or −1 for slack, is wrong if a pushing row would have to pull, or a slack one push."""
    wrong, review = judged(review, guess * pull)
    return where(wrong, -guess, guess), review


@inlined
def if_pushing(weight: Lanes, guess: Lanes) -> Lanes:
    return maximum(weight * guess, 0.0)
