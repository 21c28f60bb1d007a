#!/bin/sh
# Lints and type-checks the Python and Node examples, then runs them and the
# nats lines of docs/producers.md against a real worker. Needs Go, Python 3.11
# and Node 20. What it installs stays in $EMEND_EXAMPLE_TOOLS, outside the
# checkout, where Go does not take a file in node_modules for a package of ours.
# Arguments go to `go test`.
set -eu
cd "$(dirname "$0")"
tools=${EMEND_EXAMPLE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/emend-examples}
mkdir -p "$tools/node"

python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet --requirement python/requirements-dev.txt
(
	cd python
	"$tools/venv/bin/ruff" check --no-cache
	"$tools/venv/bin/ruff" format --no-cache --check
	"$tools/venv/bin/mypy" --cache-dir "$tools/mypy" .
)

rm -rf "$tools/node/src" "$tools/node/build"
cp -R node/src node/*.json node/eslint.config.js "$tools/node"
(
	cd "$tools/node"
	npm ci --ignore-scripts --no-audit --no-fund
	npm run lint
	npm run build
)

GOBIN="$tools/bin" nice go install github.com/nats-io/natscli/nats@v0.5.0

EMEND_EXAMPLE_TOOLS=$tools go test -count=1 "$@" .
