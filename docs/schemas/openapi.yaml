openapi: 3.1.0
info:
  title: emend for producers
  version: "1"
  description: >-
    Submit jobs, wait for outcomes, read results and judge values. Any worker answers any request.
    A request that ends in a 429, a 503 or a lost connection is safe to repeat if its jobs have ids.
servers:
  - url: http://127.0.0.1:8080
security:
  - producer: []

paths:
  /api/jobs/{task}:
    post:
      operationId: submit
      summary: Queue a job, and wait for its outcome
      parameters:
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/again"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Job"}
            example: {id: review-1, input: Works a treat.}
          multipart/form-data:
            schema: {$ref: "#/components/schemas/Form"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        "202": {$ref: "#/components/responses/Pending"}
        "400": {$ref: "#/components/responses/Bad"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Unknown"}
        "408": {$ref: "#/components/responses/BadBody"}
        "409": {$ref: "#/components/responses/Conflict"}
        "410": {$ref: "#/components/responses/Gone"}
        "413": {$ref: "#/components/responses/BadBody"}
        "415": {$ref: "#/components/responses/BadBody"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

  /api/jobs/{task}/{id}:
    get:
      operationId: get
      summary: Get a job's outcome, or wait for it
      parameters:
        - $ref: "#/components/parameters/task"
        - name: id
          in: path
          required: true
          description: The job's id, percent-encoded, or its key.
          schema: {type: string, minLength: 1, maxLength: 1024}
          example: review-1
        - name: ticket
          in: query
          description: From the job's 202. With it the answer is for that very submission.
          schema: {type: string}
        - $ref: "#/components/parameters/wait"
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        "202": {$ref: "#/components/responses/Pending"}
        "400": {$ref: "#/components/responses/Bad"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Unknown"}
        "409": {$ref: "#/components/responses/Conflict"}
        "410": {$ref: "#/components/responses/Gone"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

  /api/bulk/{task}:
    post:
      operationId: submitMany
      summary: Queue many jobs, in order; if one is bad, none
      parameters:
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/again"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [jobs]
              properties:
                jobs: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Job"}}
            example: {jobs: [{id: review-2, input: It broke.}]}
      responses:
        "202":
          description: Each job is durably queued, or has been answered.
          content:
            application/json:
              schema:
                type: object
                required: [jobs]
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/Receipt"}}
        "400": {$ref: "#/components/responses/Bad"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Unknown"}
        "408": {$ref: "#/components/responses/BadBody"}
        "413": {$ref: "#/components/responses/BadBody"}
        "415": {$ref: "#/components/responses/BadBody"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

  /api/results/{task}:
    get:
      operationId: results
      summary: Read valid results, oldest first
      parameters:
        - $ref: "#/components/parameters/task"
        - name: after
          in: query
          description: An earlier answer's next, or a result's cursor. Without one, the start.
          schema: {type: string, pattern: "^[0-9]*$"}
        - name: limit
          in: query
          description: The most results in the answer. It has fewer if they are large.
          schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The next results; none if the wait has passed.
          content:
            application/json:
              schema:
                type: object
                required: [results, next]
                properties:
                  results:
                    type: array
                    items:
                      allOf: [{$ref: outcome.json}]
                      required: [cursor]
                      properties:
                        cursor: {type: string, description: From where to read the results after this one.}
                  next: {type: string, description: The cursor after the last result.}
        "400": {$ref: "#/components/responses/Bad"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Unknown"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

  /api/checks/{task}:
    get:
      operationId: nextCheck
      summary: As a task's validator, take the next value to judge
      parameters:
        - $ref: "#/components/parameters/task"
        - name: subject
          in: query
          description: Which of the task's remote checks, if it has several.
          schema: {type: string}
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: A value to judge.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Check"}
        "204": {description: The wait has passed.}
        "400": {$ref: "#/components/responses/Bad"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403":
          description: The config does not let this producer judge the task's values.
          content: &error
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "404": {$ref: "#/components/responses/Unknown"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

  /api/verdicts/{check}:
    post:
      operationId: verdict
      summary: Answer a check
      parameters:
        - name: check
          in: path
          required: true
          description: The check's id.
          schema: {$ref: "job.json#/definitions/digest"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [problems]
              properties:
                problems:
                  description: What the model is to repair. Only an empty list is a pass.
                  type: array
                  items:
                    type: [object, "null"]
                    additionalProperties: false
                    properties:
                      path: {type: [string, "null"], description: A JSON Pointer; empty for the value as a whole.}
                      message: {type: [string, "null"], description: "What was expected, and what came."}
      responses:
        "204": {description: "The verdict is on its way. If it is late or lost, the worker asks again."}
        "400": {$ref: "#/components/responses/Bad"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Unknown"}
        "408": {$ref: "#/components/responses/BadBody"}
        "413": {$ref: "#/components/responses/BadBody"}
        "415": {$ref: "#/components/responses/BadBody"}
        "429": {$ref: "#/components/responses/Later"}
        "503": {$ref: "#/components/responses/Later"}

components:
  securitySchemes:
    producer:
      type: http
      scheme: bearer
      description: A token of http.producers in the config, or else the one that `emend token --producer` prints.

  parameters:
    task:
      name: task
      in: path
      required: true
      description: A task's name, or inline for a job that brings its own.
      schema: {type: string, pattern: "^[a-z0-9_-]{1,64}$"}
      example: sentiment
    wait:
      name: wait
      in: query
      description: How long to wait for an answer, such as 30s. More than a minute counts as a minute.
      schema: {type: string, default: 0s}
    again:
      name: again
      in: query
      description: Has a job done anew that has been answered. A reviewer's decision stands.
      schema: {type: boolean, default: false}

  responses:
    Outcome:
      description: The job's outcome. It is a result unless its status is fallback or discarded.
      content:
        application/json:
          schema: {$ref: outcome.json}
    Pending:
      description: There is no outcome yet. A job that this request submitted is durably queued.
      headers:
        Location: {description: "Where to wait, with the ticket.", schema: {type: string}}
      content: &receipt
        application/json:
          schema: {$ref: "#/components/schemas/Receipt"}
    Conflict:
      description: The id has been answered for another input. The job is on its way to review.
      content: *receipt
    Bad: {description: The job or a parameter is wrong. Nothing is queued., content: *error}
    NoToken: {description: The token is not a producer's., content: *error}
    Unknown: {description: "There is no such task, validator or path.", content: *error}
    Gone: {description: "The job was cancelled or forgotten, or its result expired.", content: *error}
    BadBody: {description: "The body is too slow, too large or compressed.", content: *error}
    Later:
      description: A limit is reached, the queue is full, or the worker or its broker is not ready.
      headers:
        Retry-After: {description: Seconds., required: true, schema: {type: integer}}
      content: *error

  schemas:
    Job:
      type: object
      additionalProperties: false
      anyOf: [{required: [input]}, {required: [files]}]
      properties:
        id: {$ref: "job.json#/properties/id"}
        input: {description: "Text or any other JSON. Without files it cannot be null or blank."}
        files: {$ref: "job.json#/properties/files"}
        meta: {$ref: "job.json#/properties/meta"}
        budget: {$ref: "job.json#/properties/budget"}
        deadline: {$ref: "job.json#/properties/deadline"}
        model: {$ref: "job.json#/properties/model"}
        task: {type: object, description: "For the task inline, the keys of a task file. See task.json."}
        validator: {$ref: "job.json#/properties/validator"}
    Form:
      description: The keys of a job as fields. Each part that has a file name is one of its files.
      type: object
      properties:
        file: {type: array, maxItems: 100, items: {type: string, format: binary}}
        id: {type: string}
        input: {type: string}
        model: {type: string}
        deadline: {type: string, format: date-time}
        meta: {type: string, contentMediaType: application/json}
        budget: {type: string, contentMediaType: application/json}
        task: {type: string, contentMediaType: application/json}
        validator: {type: string, contentMediaType: application/json}
    Receipt:
      type: object
      required: [id, key, task]
      properties:
        id: {type: string, description: "The job's id; a random one if it had none."}
        key: {$ref: "job.json#/definitions/digest"}
        task: {type: string}
        standing:
          description: What submitting found out about the job.
          enum: [queued, repeated, answered, redone, rechecked, conflicting]
        ticket: {type: string, description: "Names this submission, for a later wait."}
        error: {type: string, description: Says that the id has been answered for another input.}
        holds: {type: array, description: Why the task's jobs wait., items: {$ref: "#/components/schemas/Hold"}}
        check: {$ref: "#/components/schemas/Check"}
    Hold:
      type: object
      required: [cause, since]
      properties:
        cause: {type: string, examples: [rate_limit, paused, no_worker]}
        cure: {type: string, description: What is wrong and what to do.}
        model: {type: string}
        detail: {type: string, description: The provider's own words.}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        lasting: {type: boolean, description: It will not clear soon by itself.}
    Check:
      description: A value to judge. Answer at /api/verdicts/{id}.
      type: object
      required: [id, output]
      properties:
        id: {$ref: "job.json#/definitions/digest"}
        input: {description: "The job's input; absent for its own caller, who has it."}
        output: {description: The value.}
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: The cause in words.}
