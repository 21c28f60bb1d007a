# yaml-language-server: $schema=../../docs/schemas/config.json
models:
  - model: gpt-4o-mini
tasks: [triage.yaml, route.yaml]
