# Routes support tickets, and learns from what reviewers decide.
name: ticket
instructions: Pick the team for the support ticket.
labels: [billing, delivery, technical]
learn: {}
flag:
  when: input.contains('manager')
  message: the customer asks for a manager
