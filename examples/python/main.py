import emend
from pydantic import BaseModel, FutureDate


class Booking(BaseModel):
    guest: str
    arrives: FutureDate  # no JSON Schema can say this, so Pydantic's own error drives the repair


print(emend.Client().extract(Booking, "Lee booked on 3 May 2021, to arrive on 9 June 2091."))
