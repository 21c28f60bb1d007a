# Bento with a repair loop of three attempts. The request is built as text, which costs less CPU than an object.
http: {enabled: false}
metrics: {none: {}}
tracer: {none: {}}
logger: {level: FATAL}

input:
  nats_jetstream: # push, since Bento's pull mode fetches one message a round trip
    urls: ["${NATS_URL}"]
    stream: EMEND_JOBS
    subject: emend.jobs.invoice
    durable: bento
    queue: bento
    max_ack_pending: ${AHEAD}

pipeline:
  threads: ${IN_FLIGHT}
  processors:
    - mutation: |
        meta id = this.id
        meta messages = [{"role": "system", "content": "${INSTRUCTIONS}"}, {"role": "user", "content": this.input}]
    - while:
        at_least_once: true
        max_loops: 3
        check: '@shelf == "review" && @http_status_code == 200'
        processors:
          - try:
              - mapping: |
                  meta shelf = "results"
                  root = """{"model":"fake","response_format":{"type":"json_schema","json_schema":{"name":"invoice","schema":${SCHEMA}}},"messages":%s}""".format(
                    @messages.format_json(no_indent: true))
              - http:
                  url: "${PROVIDER_URL}/v1/chat/completions"
                  verb: POST
                  headers: {Content-Type: application/json}
                  timeout: 60s
                  retries: 100 # with its defaults, all threads sleep for minutes after a few 429s
                  max_retry_backoff: 1s
                  transport: {max_idle_connections: 0}
              - mapping: 'root = this.choices.0.message.content'
              - json_schema: {schema_path: "file://./schema.json"}
          - catch:
              - mapping: |
                  meta shelf = "review"
                  meta messages = @messages.append(
                    {"role": "assistant", "content": content().string()},
                    {"role": "user", "content": "Fix these errors and reply with JSON only: " + error()})
                  root = error()

output:
  nats_jetstream:
    urls: ["${NATS_URL}"]
    subject: 'emend.${! @shelf }.invoice.${! @id }'
    headers: {Nats-Msg-Id: '${! @id }'}
    max_in_flight: 256
