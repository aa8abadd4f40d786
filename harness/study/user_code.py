"""A user's function in a study: "MODULE:NAME" in a file, or from Python the function itself."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import cloudpickle
from pydantic import PlainSerializer, PlainValidator

from harness.methods.user.python_function import Target, load, name_of


@dataclass(frozen=True)
class UserCode:
    """It reaches the workers even as a lambda, or from a notebook."""

    target: Target

    @property
    def name(self) -> str:
        return name_of(self.target)

    @property
    def function(self) -> Callable[..., Any]:
        return load(self.target)

    def __reduce__(self) -> tuple[Callable[[bytes], "UserCode"], tuple[bytes]]:
        return _unpickled, (cloudpickle.dumps(self.target),)


def _unpickled(data: bytes) -> UserCode:
    return UserCode(pickle.loads(data))


def as_user_code(value: Any) -> UserCode:
    """Check a key's value. Nothing is imported yet."""
    if isinstance(value, UserCode):
        return value
    if callable(value) or (isinstance(value, str) and ":" in value):
        return UserCode(value)
    raise ValueError(f"must be MODULE:NAME or, from Python, a function, not {value!r:.60}")


Function = Annotated[Any, PlainValidator(as_user_code), PlainSerializer(lambda code: code.name)]
