"""The benchmark's schema, as Pydantic models."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

# The models have no docstrings, which would be sent with every request.


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")
    description: str
    quantity: int = Field(ge=1)
    unit_price: float = Field(ge=0)
    amount: float = Field(ge=0)


class Invoice(BaseModel):
    model_config = ConfigDict(extra="forbid")
    invoice_number: str
    vendor: str = Field(min_length=1)
    customer: str = Field(min_length=1)
    issue_date: str = Field(pattern="^[0-9]{4}-[0-9]{2}-[0-9]{2}$")
    currency: Literal["USD", "EUR", "GBP"]
    status: Literal["paid", "due", "overdue"]
    tax_rate: float = Field(ge=0, le=1)
    total: float = Field(ge=0)
    line_items: list[Item] = Field(min_length=1)
