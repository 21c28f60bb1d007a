"""A Pydantic model as an emend task, with its validators as the task's remote check."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

TASK = "invoice"
SUBJECT = "validators.invoice"

Money = Annotated[Decimal, Field(decimal_places=2)]


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str
    amount: Money


class Invoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vendor: str
    iban: str = Field(pattern=r"^[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}$", description="Without spaces")
    lines: list[Line] = Field(min_length=1)
    total: Money

    @field_validator("iban")
    @classmethod
    def has_its_check_digits(cls, iban: str) -> str:
        if int("".join(str(int(c, 36)) for c in iban[4:] + iban[:4])) % 97 != 1:
            raise ValueError("the check digits do not match; copy the IBAN again")
        return iban

    @model_validator(mode="after")
    def adds_up(self) -> Self:
        if (lines := sum(line.amount for line in self.lines)) != self.total:
            raise ValueError(f"the lines add up to {lines}, and the total is {self.total}")
        return self


def task() -> dict[str, Any]:
    """Return the keys of the task file."""
    return {
        "name": TASK,
        "instructions": "Extract the invoice. List every charge as a line, tax included.",
        "schema": Invoice.model_json_schema(),
        "grounded": ["/vendor", "/lines/*/amount", "/total"],
        "remote": [{"subject": SUBJECT}],
    }


def check(_document: object, output: object) -> list[dict[str, Any]]:
    """Return what Pydantic finds wrong with a model's output, for the model to repair."""
    try:
        Invoice.model_validate(output)
    except ValidationError as error:
        return [{"path": pointer(e["loc"]), "message": e["msg"]} for e in error.errors()]
    return []


def pointer(location: tuple[int | str, ...]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in location)
