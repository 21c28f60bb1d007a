"""Takes a file of jobs through one library, for the benchmark.

It prints when it finished and the CPU time since its imports, and then waits to
be ended, so that its peak memory can be read.
"""

import argparse
import asyncio
import gc
import json
import logging
import signal
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import httpx2
import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient

from libraries import LIBRARIES, Extract


async def work(extract: Extract, jobs: TextIO, results: TextIO) -> None:
    for line in jobs:
        job = json.loads(line)
        result: dict[str, object] = {"id": job["id"]}
        if invoice := await extract(job["input"]):
            result["value"] = invoice.model_dump()
        print(json.dumps(result), file=results)


async def drive(args: argparse.Namespace) -> None:
    # The SDK's default transport slows down with the number of calls in flight.
    limits = httpx2.Limits(max_connections=args.in_flight, keepalive_expiry=60)
    client = AsyncOpenAI(
        base_url=args.provider,
        api_key="unused",
        max_retries=100,  # for 429s, so that a rate limit costs no job
        http_client=DefaultAioHttpClient(limits=limits),
    )
    extract = LIBRARIES[args.library](client, args.instructions)
    _ = client.chat.completions  # imported on first use
    gc.freeze()
    gc.set_threshold(50_000)

    began = time.process_time()
    with args.jobs.open() as jobs, args.results.open("w") as results:
        workers = (work(extract, jobs, results) for _ in range(args.in_flight))
        await asyncio.gather(*workers)
    report = {
        "finished": datetime.now(UTC).isoformat(),
        "cpu_seconds": time.process_time() - began,
    }
    print(json.dumps(report), flush=True)
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("jobs", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--provider", required=True)
    parser.add_argument("--instructions", required=True)
    parser.add_argument("--in-flight", type=int, required=True)
    logging.disable()
    uvloop.run(drive(parser.parse_args()))


if __name__ == "__main__":
    main()
