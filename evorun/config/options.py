"""Types of options with their ranges. They check both Python calls and configuration values."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, Strict, validate_call

Function = TypeVar("Function", bound=Callable[..., Any])


def _refuse_lookalikes(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"0[0-9]{1,99}(\.[0-9]*)?", value):  # text in Hydra's grammar
        return float(value) if "." in value else int(value)
    if isinstance(value, bool | str):
        raise ValueError(
            "should be a number" + ", without quotes" * bool(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(value)))
        )
    # pydantic stops converting at 2**63, and 1e20 is a usual way to write "never".
    return int(value) if isinstance(value, float) and 2**63 <= abs(value) < math.inf else value


def sized(most: float, least: float = 0) -> AfterValidator:
    """Refuses the absurd: values that would overflow, vanish in float32, or take all the memory or time there is."""

    def check(value: float) -> float:
        if value > most:
            raise ValueError(f"should be at most {most:g}")
        if 0 < value < least:
            raise ValueError(f"should be at least {least:g}")
        return value

    return AfterValidator(check)


def _refuse_other_devices(value: Any) -> Any:
    if not DEVICE_NAME.fullmatch(str(value)):
        raise ValueError("should be cpu, cuda or cuda:N")
    return value


def _refuse_other_than_two_ends(value: Any) -> Any:
    if not (isinstance(value, list | tuple) and len(value) == 2):
        raise ValueError("should be [LOW,HIGH]")
    return value


def _refuse_reversed(ends: list[float]) -> list[float]:
    if not -1e30 <= ends[0] <= ends[1] <= 1e30:
        raise ValueError("should be [LOW,HIGH], in that order and within ±1e30")
    return ends


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


MAX_LAYERS = 200
DEVICE_NAME = re.compile(r"cpu|cuda(:[0-9]+)?")
_NUMERIC = BeforeValidator(_refuse_lookalikes)

Flag = Annotated[bool, Strict()]
Word = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_as_text)]
Words = Annotated[list[Word], Field(max_length=100), BeforeValidator(_as_list)]
Device = Annotated[str, BeforeValidator(_refuse_other_devices)]
Whole = Annotated[int, Field(ge=0), sized(1e160), _NUMERIC]  # a seed may have 512 bits
Limit = Annotated[int, Field(ge=1), sized(1e160), _NUMERIC]  # only ever compared with, so it costs nothing
Count = Annotated[int, Field(ge=1), sized(1e8), _NUMERIC]
Size = Annotated[int, Field(ge=1), sized(1e6), _NUMERIC]
Plural = Annotated[int, Field(ge=2), sized(1e8), _NUMERIC]
EvenCount = Annotated[int, Field(ge=2, multiple_of=2), sized(1e8), _NUMERIC]
Cells = Annotated[list[Size], Field(min_length=1, max_length=8), BeforeValidator(_as_list)]
Number = Annotated[float, Field(allow_inf_nan=False), _NUMERIC]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), sized(1e9, 1e-30), _NUMERIC]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), sized(1e9, 1e-30), _NUMERIC]
Sigma = Annotated[Positive, sized(1e9, 1e-15)]  # a gradient is divided by it, and then squared in float32
Fraction = Annotated[float, Field(ge=0, le=1), _NUMERIC]
Range = Annotated[list[Number], BeforeValidator(_refuse_other_than_two_ends), AfterValidator(_refuse_reversed)]
Decay = Annotated[float, Field(ge=0, lt=1), _NUMERIC]


def checked(function: Function) -> Function:
    """Make a function raise `ValueError` for arguments outside their annotated types and ranges."""
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True, defer_build=True))(function)
