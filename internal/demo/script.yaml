model: SmolLM2-1.7B-Instruct
acts:
- task: invoice
  job_file: jobs/invoices.jsonl
  scenes:
  - id: inv-311
    turns:
    - reply: '{"vendor":"Larch Cycles","number":"311","date":"2026-03-02","currency":"EUR","lines":[{"description":"Brake pads","amount":24.5},{"description":"Labour","amount":40.0}],"total":64.5}'
      request: sha256:b5928a4b78963156
      input_tokens: 287
      output_tokens: 72
  - id: inv-312
    pdf: true
    turns:
    - reply: '{"vendor":"Kiln Coffee","lines":[{"description":"Espresso beans","amount":80.00}],"total":86.00}'
    - reply: '{"vendor":"Kiln Coffee","lines":[{"description":"Espresso beans","amount":80.00},{"description":"Shipping","amount":6.00}],"total":86.00}'
  - id: inv-313
    turns:
    - reply: '{"vendor":"Quay Timber","number":"313","date":"2026-03-09","currency":"GBP","lines":[{"description":"Oak boards 210.00","amount":210.0},{"description":"Screws [torn]","amount":0.0}],"total":228.4}'
      request: sha256:b381d63fc6748caf
      input_tokens: 287
      output_tokens: 83
    - reply: '{"vendor":"Quay Timber","number":"313","date":"2026-03-09","currency":"GBP","lines":[{"description":"Oak boards 210.00","amount":210.0},{"description":"Screws [torn]","amount":0.0}],"total":228.4}'
      request: sha256:eb592a43bfe71f7b
      input_tokens: 453
      output_tokens: 83
    - reply: '{"vendor": "Quay Timber", "lines": [{"description": "Oak boards 210.00", "amount": 210.0}, {"description": "Screws [torn]", "amount": 0.0}], "total": 228.4}'
      request: sha256:184f4fc9d7b03931
      input_tokens: 343
      output_tokens: 68
  - id: inv-314
    input: |-
      Fennel & Rye Catering
      Invoice 314, 2026-03-11
      Lunch for 12     186.00
      Tea and coffee    30.00
      Delivery          12.00
      Total EUR        282.00
    pdf: true
    turns:
    - reply: '{"vendor":"Fennel & Rye Catering","number":"314","date":"2026-03-11","currency":"EUR","lines":[{"description":"Lunch for 12","amount":186.00},{"description":"Tea and coffee","amount":30.00},{"description":"Delivery","amount":12.00}],"total":282.00}'
  - id: inv-315
    input: |-
      Northgate Signs
      Invoice 315, 14 March 2026
      Window lettering   140.00
      Fitting             35.00
      Total GBP          175.00
    turns:
    - reply: '{"vendor":"Northgate Signs","number":"315","date":"14 March 2026","currency":"GBP","lines":[{"description":"Window lettering","amount":140.00},{"description":"Fitting","amount":35.00}],"total":175.00}'
    - reply: '{"vendor":"Northgate Signs","number":"315","date":"14/03/2026","currency":"GBP","lines":[{"description":"Window lettering","amount":140.00},{"description":"Fitting","amount":35.00}],"total":175.00}'
    - reply: '{"vendor":"Northgate Signs","number":"315","date":"2026-14-03","currency":"GBP","lines":[{"description":"Window lettering","amount":140.00},{"description":"Fitting","amount":35.00}],"total":175.00}'
    - reply: '{"vendor":"Northgate Signs","number":"315","date":"2026-03-14","currency":"GBP","lines":[{"description":"Window lettering","amount":140.00},{"description":"Fitting","amount":35.00}],"total":175.00}'
- task: sentiment
  job_file: jobs/reviews.jsonl
  scenes:
  - id: rev-1
    turns:
    - reply: |-
        Here it is:
        ```json
        {"reasoning": "The writer loves the kettle.", "label": "Positive", "confidence": 0.98}
        ```
  - id: rev-2
    turns:
    - status: 429
    - reply: '{"reasoning":"The zip broke on the second day, and nobody answers my emails.","label":"negative","confidence":0.85}'
      request: sha256:ea1bb57ffc4c1116
      input_tokens: 157
      output_tokens: 31
  - id: rev-3
    turns:
    - reply: '{"reasoning":"The parcel came on Tuesday.","label":"neutral","confidence":0.5}'
      request: sha256:10c1d15024bcdad9
      input_tokens: 154
      output_tokens: 22
  - id: rev-4
    input: Wonderful, another update that deletes my playlists. Just what I wanted.
    turns:
    - reply: '{"reasoning":"The praise is not meant.","label":"sarcastic","confidence":0.6}'
    - reply: '{"reasoning":"The words are kind, and the meaning is not.","label":"mixed","confidence":0.6}'
    - reply: '{"reasoning":"It says the opposite of what it means.","label":"ironic","confidence":0.5}'
    - reply: '{"reasoning":"The praise is sarcastic: the update lost their playlists.","label":"negative","confidence":0.9}'
- task: ticket
  job_file: jobs/tickets.jsonl
  scenes:
  - id: tic-1
    turns:
    - reply: '{"label": "billing"}'
      request: sha256:b50a799c7ee303d3
      input_tokens: 73
      output_tokens: 8
    correction:
      value: delivery
      reason: K7 is the customs form of a parcel
  - id: tic-2
    turns:
    - reply: '{"label": "delivery"}'
      request: sha256:0e1f9936bdf6e578
      input_tokens: 104
      output_tokens: 7
