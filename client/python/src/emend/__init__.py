"""A client for emend: typed values from a language model, repaired until they are valid.

>>> invoice = emend.Client().extract(Invoice, text)
"""

from ._async import AsyncClient
from ._errors import EmendError, FallbackError, RequestError, WaitTimeoutError
from ._job import Budget, File, Job, Options
from ._outcome import Hold, Outcome, Problem, Receipt
from ._protocol import ExtractOptions
from ._sync import Client

__all__ = [
    "AsyncClient",
    "Budget",
    "Client",
    "EmendError",
    "ExtractOptions",
    "FallbackError",
    "File",
    "Hold",
    "Job",
    "Options",
    "Outcome",
    "Problem",
    "Receipt",
    "RequestError",
    "WaitTimeoutError",
]
