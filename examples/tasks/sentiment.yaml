# A label with its reasoning, where the two must agree.
name: sentiment
instructions: |
  Classify the sentiment of the text. Give one sentence of reasoning first.
schema:
  type: object
  additionalProperties: false
  required: [reasoning, label, confidence]
  properties:
    reasoning: {type: string, minLength: 10}
    label: {enum: [positive, negative, neutral]}
    confidence: {type: number, minimum: 0, maximum: 1}
# Reasoning contradicts a label when it names the opposite one and not the label
# itself. The replacements keep words such as "not negative" from naming either.
rules:
  - assert: >-
      output.label == 'neutral' ||
      [output.reasoning.lowerAscii().replace('nothing ', 'not ').replace('no ', 'not ')
        .replace('not positive', '').replace('not negative', '')]
      .all(r, r.contains(output.label) || !r.matches('positive|negative'))
    message: the reasoning contradicts the label {{output.label}}; make them agree
  - assert: output.label != 'neutral' || output.confidence <= 0.95
    message: a neutral label cannot have a confidence above 0.95, got {{output.confidence}}
    path: /confidence
