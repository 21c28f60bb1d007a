# An invoice whose lines must add up, and must all be in the document.
name: invoice
instructions: |
  Extract the invoice. List every charge as a line, tax and shipping included,
  with its description copied as printed.
schema:
  type: object
  additionalProperties: false
  required: [vendor, lines, total]
  properties:
    vendor: {type: string, minLength: 1}
    number: {type: [string, "null"]}
    date: {type: [string, "null"], format: date}
    currency: {type: [string, "null"], pattern: "^[A-Z]{3}$"}
    lines:
      type: array
      minItems: 1
      items:
        type: object
        additionalProperties: false
        required: [description, amount]
        properties:
          description: {type: string}
          amount: {type: number}
    total: {type: number}
rules:
  - assert: sum(output.lines.map(l, l.amount)) == output.total
    message: >-
      the line amounts must add up to the total; they make
      {{sum(output.lines.map(l, l.amount))}} and the total is {{output.total}}
# Without this a model can pass the rule by inventing a line or changing the total.
grounded: [/vendor, /number, /lines/*/description, /lines/*/amount, /total]
