# yaml-language-server: $schema=../../docs/schemas/task.json
# Reads the results of triage. Its fallbacks are on another subject, and arrive here once approved.
name: route
source:
  stream: EMEND_OUTCOMES
  subject: emend.results.triage.*
  id: body.id
  input: body.value
instructions: Which team should take this ticket?
labels: [billing, platform, sales]
