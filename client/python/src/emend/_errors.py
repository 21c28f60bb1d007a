"""What the client raises. Each error can be pickled, as task queues need."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._outcome import Hold, Outcome, Receipt


class EmendError(Exception):
    """The base of the client's errors."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.args), self.__dict__


def _rebuild(kind: type[EmendError], args: tuple[Any, ...]) -> EmendError:
    error = kind.__new__(kind)
    error.args = args
    return error


class RequestError(EmendError):
    """The server has refused a request. The status is None if it could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class FallbackError(EmendError):
    """A job has ended without a valid value. The outcome has its reason, candidate and problems."""

    def __init__(self, outcome: Outcome[Any]) -> None:
        why = ": ".join(filter(None, [outcome.reason or outcome.status, outcome.detail]))
        super().__init__(f"job {outcome.id!r} has no valid value: {why}")
        self.outcome = outcome


class WaitTimeoutError(EmendError, TimeoutError):
    """The time is up, and the job is not cancelled. The receipt is None if it may not be queued."""

    def __init__(self, message: str, receipt: Receipt | None = None) -> None:
        self.holds: tuple[Hold, ...] = receipt.holds if receipt else ()
        self.receipt = receipt
        super().__init__("; ".join([message, *map(str, self.holds)]))
