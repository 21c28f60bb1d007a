"""Numbers on their way from the server to Pydantic, which reads a JSON number as a float even for a Decimal."""

import json
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

Schema = dict[str, Any]


def decode(data: bytes) -> Any:  # noqa: ANN401
    """Read JSON. A number that a float would write otherwise, such as 12.50, becomes a Decimal."""
    return json.loads(data, parse_float=lambda s: float(s) if repr(float(s)) == s else Decimal(s))


def with_floats(value: Any) -> Any:  # noqa: ANN401
    """Leave only those Decimals that have more digits than a float holds."""
    return _with_floats(value, [], {})


class DecimalFields:
    """Knows where a type takes a Decimal."""

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        self._schema = adapter.json_schema(schema_generator=_MarkDecimals)

    def with_floats(self, value: Any) -> Any:  # noqa: ANN401
        """Also leave the Decimals that the type asks for, so that they keep their trailing zeros."""
        return _with_floats(value, [self._schema], self._schema.get("$defs", {}))


class _MarkDecimals(GenerateJsonSchema):
    def decimal_schema(self, schema: object) -> Schema:
        return {"type": "decimal"}

    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> Schema:
        return {}


def _with_floats(value: Any, schemas: list[Any], definitions: Schema) -> Any:  # noqa: ANN401
    if not isinstance(value, dict | list | Decimal):
        return value
    # Each only once, or those of a recursive union would multiply at every level.
    choices = {id(choice): choice for schema in schemas for choice in _choices(schema, definitions)}.values()
    if isinstance(value, dict):
        return {key: _with_floats(v, [_of_key(c, key) for c in choices], definitions) for key, v in value.items()}
    if isinstance(value, list):
        return [_with_floats(v, [_of_item(c, i) for c in choices], definitions) for i, v in enumerate(value)]
    types = [choice.get("type") for choice in choices if choice.get("type") != "null"]
    only_decimal = bool(types) and all(kind == "decimal" for kind in types)
    return value if only_decimal or Decimal(repr(float(value))) != value else float(value)


def _choices(schema: object, definitions: Schema) -> list[Schema]:
    """Return what a schema may be, through its references and unions."""
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        return _choices(definitions.get(schema["$ref"].removeprefix("#/$defs/")), definitions)
    members = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    return [choice for member in members for choice in _choices(member, definitions)] if members else [schema]


def _of_key(schema: Schema, key: str) -> object:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def _of_item(schema: Schema, index: int) -> object:
    first = schema.get("prefixItems", [])
    return first[index] if index < len(first) else schema.get("items")
