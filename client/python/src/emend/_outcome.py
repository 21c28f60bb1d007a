"""What the server says of a job."""

from dataclasses import dataclass, field
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from ._errors import FallbackError

T = TypeVar("T", default=Any)


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a value, at a JSON Pointer."""

    path: str
    message: str


@dataclass(frozen=True)
class Hold:
    """A reason that a task's jobs wait, such as a rate limit or a missing key."""

    cause: str
    cure: str = ""
    model: str = ""

    def __str__(self) -> str:
        where = f" on model {self.model}" if self.model else ""
        return f"{self.cause}{where}: {self.cure or 'work goes on by itself when it clears'}"


@dataclass(frozen=True)
class Receipt:
    """Names a job that is durably queued. Any process can wait with it."""

    task: str
    id: str
    key: str
    standing: str
    ticket: str = field(repr=False)
    holds: tuple[Hold, ...] = ()


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """How a job has ended. `raw` has every key, such as usage, evidence and a fallback's safe value."""

    id: str
    status: str
    reason: str | None
    detail: str | None
    problems: tuple[Problem, ...]
    raw: dict[str, Any] = field(repr=False)
    _value: T | None = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether the job has a valid value."""
        return self.status not in ("fallback", "discarded")

    @property
    def value(self) -> T:
        """The valid value. Raises `FallbackError` if there is none."""
        if not self.ok:
            raise FallbackError(self)
        return cast(T, self._value)

    @property
    def candidate(self) -> object:
        """A fallback's best value, which is not valid."""
        return self.raw.get("candidate")

    @property
    def meta(self) -> Any:  # noqa: ANN401
        """The job's meta."""
        return self.raw.get("meta")

    @property
    def cursor(self) -> str:
        """From where `results` reads the results after this one. Other outcomes have none."""
        return str(self.raw["cursor"])


def receipt_of(keys: dict[str, Any]) -> Receipt:
    holds = tuple(Hold(h["cause"], h.get("cure", ""), h.get("model", "")) for h in keys.get("holds", ()))
    return Receipt(keys["task"], keys["id"], keys["key"], keys.get("standing", ""), keys.get("ticket", ""), holds)


def outcome_of(keys: dict[str, Any], value: T | None = None) -> Outcome[T]:
    problems = tuple(Problem(p["path"], p["message"]) for p in keys.get("problems", ()))
    return Outcome(keys["id"], keys["status"], keys.get("reason"), keys.get("detail"), problems, keys, value)
