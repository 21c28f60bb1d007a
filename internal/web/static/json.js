// JSON that survives editing: a number keeps its spelling, and an object, as a Map, the order of its keys.

export class Num {
  constructor(text) {
    this.text = text;
  }
}

export const isNumber = (text) => /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text);

export function typeOf(value) {
  if (value === null) return "null";
  if (value instanceof Num) return "number";
  if (value instanceof Map) return "object";
  return Array.isArray(value) ? "array" : typeof value;
}

export function parse(text) {
  JSON.parse(text); // throws on bad syntax, so that the rest may assume good
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s"[\]{},:]+/g);
  let at = 0;
  function read() {
    const token = tokens[at++];
    if (token !== "[" && token !== "{") return isNumber(token) ? new Num(token) : JSON.parse(token);
    const whole = token === "[" ? [] : new Map();
    while (tokens[at] !== "]" && tokens[at] !== "}") {
      const first = read();
      if (token === "[") whole.push(first);
      else if (whole.has(first)) throw new SyntaxError(`the key ${JSON.stringify(first)} is there twice`);
      else whole.set(first, read());
    }
    at++;
    return whole;
  }
  return read();
}

export function stringify(value, indent = "") {
  const inner = indent + "  ";
  const block = (open, parts, close) => (parts.length ? `${open}\n${inner}${parts.join(",\n" + inner)}\n${indent}${close}` : open + close);
  switch (typeOf(value)) {
    case "number":
      return value.text;
    case "array":
      return block("[", value.map((item) => stringify(item, inner)), "]");
    case "object":
      return block("{", [...value].map(([key, item]) => `${JSON.stringify(key)}: ${stringify(item, inner)}`), "}");
    default:
      return JSON.stringify(value ?? null);
  }
}

export const child = (pointer, key) => `${pointer}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
export const parent = (pointer) => pointer.slice(0, Math.max(pointer.lastIndexOf("/"), 0));
