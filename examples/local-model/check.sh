#!/bin/sh
# Lints and type-checks the converter. What it installs stays outside the checkout.
set -eu
cd "$(dirname "$0")"
venv=${EMEND_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/emend/tools}/local-model
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement requirements.txt ruff==0.17.8 mypy==2.5.0
"$venv/bin/ruff" check --no-cache .
"$venv/bin/mypy" --strict --cache-dir "$venv/mypy" convert.py
