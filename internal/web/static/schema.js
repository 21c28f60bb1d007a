// As much of a JSON Schema as a form needs. The server alone decides what is valid.
import { stringify, typeOf } from "./json.js";

const list = (value) => (value === undefined ? [] : [value].flat());

function follow(root, ref) {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  const steps = ref.split("/").slice(1).map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
  return steps.reduce((at, step) => (at instanceof Map ? at.get(step) : at?.[step]), root);
}

// shapeOf flattens references and combinations. Of a union it takes the branch
// at the index that was picked, or else the one that suits the value best.
export function shapeOf(root, schema, value, picked, seen = new Set()) {
  const shape = { types: [], properties: new Map(), required: [], nullable: false };
  if (!(schema instanceof Map) || seen.has(schema)) return shape;
  const within = (part) => shapeOf(root, part, value, picked, new Set(seen).add(schema));
  const branches = [...list(schema.get("anyOf")), ...list(schema.get("oneOf"))].map(within);
  // A union within a union is one list of kinds. Null is no kind, but an empty field.
  const kinds = branches.flatMap((branch) => branch.kinds ?? branch).filter((kind) => kind.types.length || kind.options || kind.required.length);
  const best = kinds[picked] ?? kinds.toSorted((a, b) => suits(root, b, value) - suits(root, a, value))[0];
  for (const part of [within(follow(root, schema.get("$ref"))), ...list(schema.get("allOf")).map(within), best, own(schema)]) {
    if (!part) continue;
    const { types, properties, required, nullable, ...rest } = part;
    for (const [key, setting] of Object.entries(rest)) shape[key] = setting ?? shape[key];
    if (types.length) shape.types = types;
    shape.properties = new Map([...shape.properties, ...properties]);
    shape.required.push(...required);
    shape.nullable ||= nullable;
  }
  shape.nullable ||= branches.some((branch) => branch.nullable);
  if (branches.length && branches.every((branch) => branch.options || !branch.types.length && branch.nullable)) {
    shape.options = branches.flatMap((branch) => branch.options ?? []);
  } else if (kinds.length > 1) {
    Object.assign(shape, { kinds, kindIndex: kinds.indexOf(best) });
  }
  return shape;
}

function own(schema) {
  const types = list(schema.get("type")).map((type) => (type === "integer" ? "number" : type));
  if (!types.length && schema.has("properties")) types.push("object");
  if (!types.length && schema.has("items")) types.push("array");
  const items = schema.get("items");
  return {
    types: types.filter((type) => type !== "null"),
    nullable: types.includes("null"),
    properties: schema.get("properties") ?? new Map(),
    required: list(schema.get("required")),
    options: schema.has("const") ? [schema.get("const")] : schema.get("enum"),
    tuple: Array.isArray(items) ? items : schema.get("prefixItems"),
    items: Array.isArray(items) ? undefined : items,
    others: [...(schema.get("patternProperties")?.values() ?? [])][0] ?? schema.get("additionalProperties"),
    title: schema.get("title"),
    description: schema.get("description"),
    notes: Array.isArray(schema.get("labelDescriptions")) ? schema.get("labelDescriptions") : undefined,
    hint: schema.get("format") ?? schema.get("pattern"),
  };
}

function suits(root, shape, value) {
  let score = Math.min(shape.types.length, 1) + (shape.types.includes(typeOf(value)) ? 2 : 0);
  for (const [key, schema] of value instanceof Map ? shape.properties : []) {
    if (!value.has(key)) continue;
    const options = shapeOf(root, schema).options?.map((option) => stringify(option));
    score += !options ? 0.01 : options.includes(stringify(value.get(key))) ? 0.5 : 0;
  }
  return score;
}

// kindOf is the type to edit a value as: its own, where the schema allows that.
export function kindOf(shape, value) {
  const type = typeOf(value);
  if (shape.types.includes(type)) return type;
  return shape.types[0] ?? (type === "null" || type === "undefined" ? "string" : type);
}

// constantsOf returns the members of an object's shape that can have only one value, which tell it from its rivals.
export function constantsOf(root, shape) {
  const options = [...shape.properties].map(([key, schema]) => [key, shapeOf(root, schema).options]);
  return options.filter(([, own]) => own?.length === 1).map(([key, [only]]) => [key, only]);
}

// nameOf is what a reviewer knows a union's branch by.
export function nameOf(root, shape) {
  const constants = constantsOf(root, shape).map(([key, only]) => `${key}: ${stringify(only)}`);
  const members = shape.properties.size ? [...shape.properties.keys()] : shape.required;
  return constants.join(", ") || shape.title || members.join(", ") || shape.options?.map((option) => stringify(option)).join(", ") || [...shape.types, shape.hint].filter(Boolean).join(", ");
}
