#!/bin/sh
# Lints and type-checks the benchmark's drivers, in an environment outside the checkout.
set -eu
cd "$(dirname "$0")"
venv=${XDG_CACHE_HOME:-$HOME/.cache}/emend-bench/check
[ -x "$venv/bin/python" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement requirements.txt ruff==0.17.8 mypy==2.5.0
"$venv/bin/ruff" check --no-cache --target-version py311 --extend-select B,E,I,UP .
"$venv/bin/ruff" format --no-cache --check .
"$venv/bin/mypy" --strict --cache-dir "$venv/mypy" .
