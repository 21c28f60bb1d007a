# The config for Compose, Kubernetes and systemd. NATS_URL says where the broker is.
nats:
  token_env: NATS_TOKEN
http:
  listen: 127.0.0.1:8080
  reviewers:
    - {name: reviewer, token_env: EMEND_REVIEW_TOKEN}

# kubernetes/keda.yaml aims at three quarters of this.
concurrency: 64

# Whatever stops a worker must wait longer than this before it kills.
grace: 5m

models:
  # Without a base_url, this is reached at OPENAI_BASE_URL (or OpenAI) with OPENAI_API_KEY.
  - name: fast
    model: gpt-4o-mini
    price: {input: 0.15, cached_input: 0.075, output: 0.60}
tasks: [tasks/*.yaml]
