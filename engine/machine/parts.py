"""The values in a run's record that can be large, and so are not copied or stored with each event.

Such a value is declared as a `Part`, and is replaced but never changed in place. When the record
is written or read with a context, that object's `write` and `read` decide what stands for it.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, SerializationInfo, ValidationInfo, WrapSerializer, WrapValidator

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
#: pydantic's own way to write or to read the value.
Plainly = Callable[[Any], Any]


def _write(value: Any, plainly: Plainly, info: SerializationInfo) -> Any:
    return info.context.write(value, plainly) if info.context else plainly(value)


def _read(written: Any, plainly: Plainly, info: ValidationInfo) -> Any:
    return info.context.read(written, plainly) if info.context else plainly(written)


Part = Annotated[T, WrapSerializer(_write), WrapValidator(_read)]


class _Sharing:
    def __init__(self) -> None:
        self._values: list[Any] = []

    def write(self, value: Any, plainly: Plainly) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def read(self, written: int, plainly: Plainly) -> Any:
        return self._values[written]


def copy_of(record: M) -> M:
    """A deep copy that shares the parts. Through JSON, as that is several times faster."""
    keeper = _Sharing()
    return record.model_validate_json(record.model_dump_json(context=keeper), context=keeper)
