# Four fields of a scanned shop receipt, each as it is printed.
name: receipt
instructions: |
  Extract the fields of the receipt. Copy each exactly as printed.
schema:
  type: object
  additionalProperties: false
  required: [company, date, address, total]
  properties:
    company: {type: string, description: The seller's name without its registration number}
    date: {type: string, description: The date of the sale without the time, pattern: '\d'}
    address: {type: string, description: The seller's postal address on one line, minLength: 1}
    total: {type: string, description: The final amount to pay, pattern: '\d'}
clean:
  - trim: true
# The address is left out: its lines are often apart in a scan, and are joined with commas.
grounded: [/company, /date, /total]
