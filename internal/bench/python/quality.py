"""Takes labelled cases through Instructor or PydanticAI on a real model.

It prints how many ended valid, how many fields were right, and the tokens used.
Receipts get the same check of grounding as examples/tasks/receipt.yaml.
"""

import argparse
import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import httpx2
import instructor
from instructor.core import IncompleteOutputException, InstructorRetryException
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from pydantic import BaseModel, Field, create_model, field_validator
from pydantic_ai import Agent, AgentRunError, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

REPAIRS = 2

document: ContextVar[str] = ContextVar("document")

Extract = Callable[[str], Awaitable[BaseModel | None]]
"""Gives None when the library gives up."""


def plain(text: str) -> str:
    return " ".join(text.lower().split())


class Receipt(BaseModel):
    company: str = Field(
        description="The seller's name without its registration number"
    )
    date: str = Field(description="The date of the sale without the time")
    address: str = Field(description="The seller's postal address on one line")
    total: str = Field(description="The final amount to pay")

    @field_validator("company", "date", "total")
    @classmethod
    def is_in_the_document(cls, value: str) -> str:
        if not value.strip() or plain(value) not in plain(document.get()):
            raise ValueError("is not on the receipt; copy it exactly as printed")
        return value


@dataclass
class Score:
    cases: int = 0
    valid: int = 0
    wholly_right: int = 0
    fields: int = 0
    fields_right: int = 0
    tokens: int = 0

    def add(self, truth: dict[str, str], value: BaseModel | None) -> None:
        got = value.model_dump() if value else {}
        right = sum(k in got and plain(got[k]) == plain(v) for k, v in truth.items())
        self.cases += 1
        self.valid += value is not None
        self.wholly_right += right == len(truth)
        self.fields += len(truth)
        self.fields_right += right

    async def count_tokens(self, response: httpx2.Response) -> None:
        await response.aread()
        self.tokens += response.json().get("usage", {}).get("total_tokens", 0)


def with_instructor(
    client: AsyncOpenAI, output: type[BaseModel], args: argparse.Namespace
) -> Extract:
    patched = instructor.from_openai(client, mode=instructor.Mode.JSON_SCHEMA)

    async def extract(text: str) -> BaseModel | None:
        try:
            value: BaseModel = await patched.create(
                model=args.model,
                response_model=output,
                max_retries=REPAIRS,
                temperature=0,
                max_tokens=args.max_tokens,
                messages=[
                    {"role": "system", "content": args.instructions},
                    {"role": "user", "content": text},
                ],
            )
        except (InstructorRetryException, IncompleteOutputException):
            return None
        return value

    return extract


def with_pydantic_ai(
    client: AsyncOpenAI, output: type[BaseModel], args: argparse.Namespace
) -> Extract:
    agent: Agent[object, BaseModel] = Agent(
        OpenAIChatModel(args.model, provider=OpenAIProvider(openai_client=client)),
        output_type=NativeOutput(output),
        instructions=args.instructions,
        retries=REPAIRS,
        model_settings={"temperature": 0, "max_tokens": args.max_tokens},
    )

    async def extract(text: str) -> BaseModel | None:
        try:
            return (await agent.run(text)).output
        except AgentRunError:
            return None

    return extract


LIBRARIES = {"instructor": with_instructor, "pydantic-ai": with_pydantic_ai}


def output_of(args: argparse.Namespace) -> type[BaseModel]:
    if args.labels is None:
        return Receipt
    labels: Any = Literal[tuple(json.loads(args.labels.read_text()))]
    return create_model("Intent", label=(labels, ...))


async def measure(args: argparse.Namespace) -> None:
    score = Score()
    http = DefaultAsyncHttpxClient(event_hooks={"response": [score.count_tokens]})
    client = AsyncOpenAI(base_url=args.provider, api_key="unused", http_client=http)
    extract = LIBRARIES[args.library](client, output_of(args), args)
    for line in args.cases.read_text().splitlines():
        case = json.loads(line)
        truth = case["truth"] if args.labels is None else {"label": case["truth"]}
        document.set(case["input"])
        score.add(truth, await extract(case["input"]))
    print(json.dumps(asdict(score)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("cases", type=Path, help="JSON Lines of input and truth")
    parser.add_argument("--labels", type=Path, help="a JSON list; or else receipts")
    parser.add_argument("--provider", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--instructions", required=True)
    parser.add_argument("--max-tokens", type=int, default=220)
    logging.disable()
    asyncio.run(measure(parser.parse_args()))


if __name__ == "__main__":
    main()
