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
clean:
  - trim: true
# Each word of the reasoning becomes a sign: + or - for a feeling, ! for a negation,
# which turns a feeling up to three words on, ~ for a concession, and a comma.
# The label needs a feeling of its own outside a concession, or else no opposite one.
rules:
  - assert: >-
      output.label == 'neutral' ||
      [output.reasoning.lowerAscii().replace('rather than', 'not').replace('not only', '')
        .replace(',', ' , ').replace(';', ' , ').replace('.', ' , ').split(' ').map(w,
          w.matches(r'\b(positive|happy|pleased|satisf|delight|lov(e|ing)|prais|enjoy)') ? '+' :
          w.matches(r'\b(negative|unhappy|displeas|dissatisf|disappoint|angry|frustrat|hate|complain|terrible|sarcas)') ? '-' :
          w.matches(r'^(no|not|nothing|never|without|lacks?|instead|.*n[^a-z]t)$') ? '!' :
          w.matches('^(despite|although|though|while)$') ? '~' : w in [',', 'but'] ? ',' : '_')
        .join().replace('!__', '!').replace('!_', '!').replace('!+', '_-').replace('!-', '_+')]
      .all(signs, output.label == 'positive'
        ? signs.matches('(^|,)[^~,]*[+]') || !signs.matches('(^|,)[^~,]*-')
        : signs.matches('(^|,)[^~,]*-') || !signs.matches('(^|,)[^~,]*[+]'))
    message: the reasoning contradicts the label {{output.label}}; make them agree
  - assert: output.label != 'neutral' || output.confidence <= 0.95
    message: a neutral label cannot have a confidence above 0.95, got {{output.confidence}}
    path: /confidence
