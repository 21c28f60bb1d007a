import { Client } from "emend";
import { z } from "zod";

const Booking = z.object({
  guest: z.string(),
  arrives: z.iso.date().refine((day) => new Date(day) > new Date(), "Date should be in the future"),
});

const booking = await new Client().extract(Booking, "Lee booked on 3 May 2021, to arrive on 9 June 2091.");
console.log(booking.guest, booking.arrives);
