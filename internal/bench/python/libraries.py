"""Each library as one function from a document to an invoice, with three attempts.

A library is imported only when it is used, so that it adds to no other's memory.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from openai import AsyncOpenAI

from invoice import Invoice

Extract = Callable[[str], Awaitable[Invoice | None]]
"""Gives None when the library gives up."""

REPAIRS = 2


def with_instructor(client: AsyncOpenAI, instructions: str, *, tools: bool) -> Extract:
    import instructor
    from instructor.core import InstructorRetryException

    mode = instructor.Mode.TOOLS if tools else instructor.Mode.JSON
    patched = instructor.from_openai(client, mode=mode)
    wrapped = instructor.response_schema(Invoice)  # or else each call makes a class

    async def extract(document: str) -> Invoice | None:
        try:
            invoice: Invoice = await patched.create(
                model="fake",
                response_model=wrapped,
                max_retries=REPAIRS,
                messages=[
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": document},
                ],
            )
        except InstructorRetryException:
            return None
        return invoice

    return extract


def with_pydantic_ai(client: AsyncOpenAI, instructions: str, *, tools: bool) -> Extract:
    from pydantic_ai import Agent, AgentRunError, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent: Agent[object, Invoice] = Agent(
        OpenAIChatModel("fake", provider=OpenAIProvider(openai_client=client)),
        name="invoice",  # or else it is looked for in the caller's frame
        output_type=Invoice if tools else NativeOutput(Invoice),
        instructions=instructions,
        retries=REPAIRS,
    )

    async def extract(document: str) -> Invoice | None:
        try:
            return (await agent.run(document)).output
        except AgentRunError:
            return None

    return extract


LIBRARIES: dict[str, Callable[[AsyncOpenAI, str], Extract]] = {
    "instructor-tools": partial(with_instructor, tools=True),
    "instructor-json": partial(with_instructor, tools=False),
    "pydantic-ai-tools": partial(with_pydantic_ai, tools=True),
    "pydantic-ai-native": partial(with_pydantic_ai, tools=False),
}
