"""Extract invoices with emend.

usage: main.py task          print the task file
       main.py validate      serve the validators, until stopped
       main.py ask FILE...   submit text files, and print their outcomes
       main.py results       print results from where the last run stopped
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import nats
from nats.aio.client import Client

import invoice
import protocol


async def connect() -> Client:
    url = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    nc = await nats.connect(url, token=os.environ.get("NATS_TOKEN"))
    nc.options["max_reconnect_attempts"] = -1  # only now, so that a wrong address is an error
    return nc


def show(outcome: protocol.Object) -> None:
    # A fallback may have a value too, but not a checked one.
    if outcome["status"] in ("fallback", "discarded"):
        detail = f"{outcome.get('reason')}: {outcome.get('detail')}"
    else:
        detail = invoice.Invoice.model_validate(outcome["value"]).model_dump_json()
    print(outcome["id"], outcome["status"], detail, flush=True)


async def validate() -> None:
    await protocol.serve(await connect(), invoice.SUBJECT, invoice.check)
    await asyncio.Event().wait()


async def ask(files: list[str]) -> None:
    async with await connect() as nc:
        jobs = [protocol.ask(nc, invoice.TASK, f, Path(f).read_text("utf-8")) for f in files]
        for outcome in await asyncio.gather(*jobs):
            show(outcome)


async def results() -> None:
    nc = await connect()
    reader = await nc.jetstream().pull_subscribe(
        f"emend.results.{invoice.TASK}.*", durable="bookkeeping", stream=protocol.OUTCOMES
    )
    while True:
        msg = await protocol.receive(reader)
        show(await protocol.whole(nc, protocol.decode(msg.data)))
        await msg.ack_sync()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["task"]:
            print(json.dumps(invoice.task(), indent=2))
        case ["validate"]:
            asyncio.run(validate())
        case ["ask", *files] if files:
            asyncio.run(ask(files))
        case ["results"]:
            asyncio.run(results())
        case _:
            sys.exit(__doc__)
