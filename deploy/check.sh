#!/usr/bin/env bash
# Checks each file here with its real tool. Missing tools come from Debian
# (which needs root), from conda-forge through micromamba, and from `go install`.
set -euo pipefail
cd "$(dirname "$0")"

tools=${EMEND_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/emend/tools}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$work:$tools/conda/bin:$tools/bin:$PATH

have() { for program; do command -v "$program" >/dev/null || return 1; done; }
step() { printf '== %s\n' "$*"; }

step tools
if ! have prometheus promtool systemd-analyze; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends prometheus systemd
fi
have docker-compose kubectl shellcheck ||
  micromamba create -qy -p "$tools/conda" -c conda-forge docker-compose kubernetes-client shellcheck
[[ -x $tools/bin/nats-server ]] || GOBIN=$tools/bin go install github.com/nats-io/nats-server/v2@v2.15.3
go build -o "$work/emend" ../cmd/emend

export NATS_TOKEN=check-token EMEND_REVIEW_TOKEN=check-token-for-the-review-page GRAFANA_PASSWORD=check OPENAI_API_KEY=check

step scripts
shellcheck ./*.sh

step emend check
git ls-files -z -- ':(top,glob)**/emend*.yaml' ':(top,exclude,glob)**/testdata/**' | xargs -0 -n1 emend check --config
emend check --config emend.yaml --strict ../examples/tasks/*.yaml

step Prometheus
promtool check config --lint-fatal prometheus/prometheus.yaml
promtool test rules prometheus/alerts_test.yaml

step Compose
docker-compose config --quiet
for secret in NATS_TOKEN EMEND_REVIEW_TOKEN GRAFANA_PASSWORD; do
  if env "$secret=" docker-compose config --quiet 2>/dev/null; then
    echo "Compose would start without $secret" >&2
    exit 1
  fi
done

step Kubernetes
kubectl kustomize . >/dev/null

step systemd
sed "s|/usr/local/bin/emend|$work/emend|" systemd/emend.service >"$work/emend.service"
# It exits with 0 after a key that it does not know.
if ! warnings=$(systemd-analyze verify --recursive-errors=no "$work/emend.service" 2>&1) || [[ $warnings == *emend.service* ]]; then
  echo "$warnings" >&2
  exit 1
fi

step NATS
nats-server -t -c nats/server.conf
NATS_NAME=n1 NATS_CLUSTER_LISTEN=127.0.0.1:6222 NATS_ROUTE_PASSWORD=check NATS_ROUTES='["nats://route:check@127.0.0.1:6222"]' \
  nats-server -t -c nats/cluster.conf

step a cluster, a worker and Prometheus, running
EMEND_TEST_DEPLOY=1 go test -count=1 .
