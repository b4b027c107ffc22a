"""Types of options with their ranges. They check both Python calls and configuration values."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, Strict, validate_call

Function = TypeVar("Function", bound=Callable[..., Any])


def _refuse_lookalikes(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise ValueError("should be a number")
    return value


def _refuse_other_devices(value: Any) -> Any:
    if not DEVICE_NAME.fullmatch(str(value)):
        raise ValueError("should be cpu, cuda or cuda:N")
    return value


DEVICE_NAME = re.compile(r"cpu|cuda(:[0-9]+)?")
_NUMERIC = BeforeValidator(_refuse_lookalikes)

Flag = Annotated[bool, Strict()]
Device = Annotated[str, BeforeValidator(_refuse_other_devices)]
Whole = Annotated[int, Field(ge=0), _NUMERIC]
Count = Annotated[int, Field(ge=1), _NUMERIC]
Plural = Annotated[int, Field(ge=2), _NUMERIC]
EvenCount = Annotated[int, Field(ge=2, multiple_of=2), _NUMERIC]
Number = Annotated[float, Field(allow_inf_nan=False), _NUMERIC]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMERIC]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMERIC]
Fraction = Annotated[float, Field(ge=0, le=1), _NUMERIC]
Decay = Annotated[float, Field(ge=0, lt=1), _NUMERIC]


def checked(function: Function) -> Function:
    """Make a function raise `ValueError` for arguments outside their annotated types and ranges."""
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True, defer_build=True))(function)
