"""A Pydantic type as the judge of a model's values."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, lru_cache
from typing import Any, Generic, Self

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, to_json

from ._numbers import DecimalFields, with_floats
from ._outcome import Outcome, T, outcome_of

# A verdict has a limited size, and a model can mend only so much at a time.
MAX_PROBLEMS = 50
MAX_MESSAGE = 1000


class Shape:
    """What is worth working out only once for a type."""

    def __init__(self, kind: type[Any]) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(kind)
        self.decimals = DecimalFields(self.adapter)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self.adapter.json_schema()


_shape_of_class: Callable[[Any], Shape] = lru_cache(maxsize=256)(Shape)


class Judge(Generic[T]):
    """Judges the values of one job, each only once, since validators may be slow or have effects."""

    def __init__(self, kind: type[T] | None, context: object = None) -> None:
        shape_of = _shape_of_class if isinstance(kind, type) else Shape  # an annotated type may have no hash
        self.shape = None if kind is None else shape_of(kind)
        self._context = context
        self._verdicts: dict[bytes, tuple[T | None, list[dict[str, str]]]] = {}

    def anew(self) -> Self:
        """Return a judge of the same type for another job, which shares no value with this one."""
        other = copy(self)
        other._verdicts = {}
        return other

    def judge(self, output: Any) -> tuple[T | None, list[dict[str, str]]]:  # noqa: ANN401
        """Return the typed value, or what is wrong. Whatever else a validator raises is passed on."""
        if self.shape is None:
            return with_floats(output), []
        text = to_json(self.shape.decimals.with_floats(output))  # which writes a Decimal as a string
        if text not in self._verdicts:
            try:
                self._verdicts[text] = self.shape.adapter.validate_json(text, context=self._context), []
            except ValidationError as error:
                self._verdicts[text] = None, [_problem(e, output) for e in error.errors()[:MAX_PROBLEMS]]
        return self._verdicts[text]

    def outcome(self, keys: dict[str, Any]) -> Outcome[T]:
        """Read an outcome. A result that fails today's checks, the task's or the type's, is a fallback."""
        written = keys.get("value")
        keys = with_floats(keys)
        stored: Outcome[T] = outcome_of(keys)
        if not stored.ok:
            return stored
        value, problems = (None, keys["problems"]) if stored.problems else self.judge(written)
        if not problems:
            return outcome_of(keys, value)
        outdated = {**keys, "status": "fallback", "reason": "outdated", "problems": problems}
        outdated["detail"] = "the stored value fails today's checks"
        outdated["candidate"] = outdated.pop("value")
        return outcome_of(outdated)


def _problem(error: ErrorDetails, value: Any) -> dict[str, str]:  # noqa: ANN401
    """Follow an error's location through the value, which leaves out the names of union members."""
    path = ""
    for step in error["loc"]:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            value = value[step]
            path += _pointer(step)
    if error["type"] == "missing":
        path += _pointer(error["loc"][-1])
    return {"path": path, "message": error["msg"].removeprefix("Value error, ")[:MAX_MESSAGE]}


def _pointer(step: int | str) -> str:
    return "/" + str(step).replace("~", "~0").replace("/", "~1")
