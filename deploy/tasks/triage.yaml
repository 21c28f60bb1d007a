name: triage
instructions: Say which team should answer this customer's message.
labels: [billing, shipping, technical, other]
