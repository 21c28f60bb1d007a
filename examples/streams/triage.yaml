# yaml-language-server: $schema=../../docs/schemas/task.json
# Reads a help desk's own events, such as {"ticket": {"number": 4711, "text": "…"}}.
name: triage
source:
  stream: SUPPORT
  subject: support.*.opened
  id: body.ticket.number
  input: body.ticket.text
instructions: Triage this support ticket.
schema:
  type: object
  additionalProperties: false
  required: [summary, priority]
  properties:
    summary: {type: string, minLength: 1}
    priority: {enum: [low, normal, high]}
