"""emend's protocol over nats-py. Nothing here depends on a particular task."""

import hashlib
import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig

OUTCOMES = "EMEND_OUTCOMES"
OBJECTS = "EMEND_OBJECTS"

Object = dict[str, Any]


def decode(data: bytes) -> Object:
    """Read a message without sending its numbers through floats."""
    message: Object = json.loads(data, parse_float=Decimal)
    return message


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def fingerprint(text: str) -> str:
    """Return the fingerprint of a job with a text input and no inline task."""
    return digest(json.dumps(text, ensure_ascii=False).encode() + b"\0\0")


async def submit(nc: Client, task: str, job_id: str, text: str) -> bytes:
    """Queue a job, by way of the object store if it is large, and return the message."""
    js = nc.jetstream()
    message = json.dumps({"id": job_id, "input": text}, ensure_ascii=False).encode()
    if len(message) > nc.max_payload:
        name = f"job.{task}.{digest(job_id.encode())}.{secrets.token_hex()}"
        await (await js.object_store(OBJECTS)).put(name, message)
        ref = {"object": name, "bytes": len(message), "fingerprint": fingerprint(text)}
        message = json.dumps({"id": job_id, "ref": ref}).encode()
    await js.publish(f"emend.jobs.{task}", message)
    return message


async def ask(nc: Client, task: str, job_id: str, text: str) -> Object:
    """Submit a job and wait for its outcome, which may have been stored long ago."""
    message_key = digest(await submit(nc, task, job_id, text))
    keys = (digest(job_id.encode()), message_key)
    config = ConsumerConfig(
        filter_subjects=[f"emend.*.{task}.{key}" for key in keys],
        ack_policy=AckPolicy.NONE,
        inactive_threshold=60,
    )
    reader = await nc.jetstream().pull_subscribe("", stream=OUTCOMES, config=config)
    ours, mine = fingerprint(text), None
    try:
        while True:
            msg = await receive(reader)
            outcome = decode(msg.data)
            # The id's own subject may hold the answer to another input.
            if outcome["key"] == message_key or outcome.get("fingerprint") == ours:
                mine = outcome
            if mine and msg.metadata.num_pending == 0:
                return await whole(nc, mine)
    finally:
        await reader.unsubscribe()


async def receive(reader: JetStreamContext.PullSubscription) -> Msg:
    """Wait for a consumer's next message, however long that takes."""
    while True:
        with suppress(TimeoutError):
            return (await reader.fetch())[0]


async def whole(nc: Client, outcome: Object) -> Object:
    """Fetch an outcome of which the message was only a summary."""
    if "ref" not in outcome:
        return outcome
    objects = await nc.jetstream().object_store(OBJECTS)
    return decode((await objects.get(outcome["ref"]["object"])).data or b"")


async def serve(nc: Client, subject: str, check: Callable[[Any, Any], list[Object]]) -> None:
    """Answer a remote check. If check raises, nothing is sent and the worker asks again."""

    async def answer(msg: Msg) -> None:
        request = decode(msg.data)
        problems = check(request["input"], request["output"])
        await msg.respond(json.dumps({"problems": problems}).encode())

    await nc.subscribe(subject, queue="validators", cb=answer)
