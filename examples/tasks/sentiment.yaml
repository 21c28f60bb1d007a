# A label with its reasoning, where the two must agree.
name: sentiment
instructions: |
  Classify the sentiment of the text. Give one sentence of reasoning first.
schema:
  type: object
  additionalProperties: false
  required: [reasoning, label, confidence]
  properties:
    reasoning: {type: string, minLength: 1}
    label: {enum: [positive, negative, neutral]}
    confidence: {type: number, minimum: 0, maximum: 1}
# Reasoning contradicts a label when it names the opposite one and not the label itself.
# Words such as "not negative" name neither.
rules:
  - assert: >-
      output.label != 'positive' ||
      [output.reasoning.lowerAscii().replace('not negative', '').replace('nothing negative', '')
        .replace('no negative', '').replace('not positive', 'negative')]
        .all(r, !r.contains('negative') || r.contains('positive'))
    message: the label is positive, but the reasoning says that the text is negative
    path: /label
  - assert: >-
      output.label != 'negative' ||
      [output.reasoning.lowerAscii().replace('not positive', '').replace('nothing positive', '')
        .replace('no positive', '').replace('not negative', 'positive')]
        .all(r, !r.contains('positive') || r.contains('negative'))
    message: the label is negative, but the reasoning says that the text is positive
    path: /label
  - assert: output.label != 'neutral' || output.confidence <= 0.95
    message: a neutral label cannot have a confidence above 0.95, got {{output.confidence}}
    path: /confidence
