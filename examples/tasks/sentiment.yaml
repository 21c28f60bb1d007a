# A label, with the reasoning for it first.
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
clean:
  - trim: true
rules:
  - assert: output.label != 'neutral' || output.confidence <= 0.95
    message: a neutral label cannot have a confidence above 0.95, got {{output.confidence}}
    path: /confidence
