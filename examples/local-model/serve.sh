#!/usr/bin/env bash
# Serve a local chat model behind an OpenAI-compatible API, with llama.cpp.
set -euo pipefail

usage() {
  cat <<'EOF'
Usage: serve.sh [llama-server options]

Serves SmolLM2-1.7B-Instruct at http://127.0.0.1:8081/v1, downloading and
converting it on the first run.

  LOCAL_MODEL_PORT   port to listen on (8081)
  LOCAL_MODEL_GGUF   serve this GGUF file instead
  LOCAL_MODEL_ALIAS  model name in the API (smollm2)
  LOCAL_MODEL_QUANT  llama-quantize type (Q8_0)
  LOCAL_MODEL_CACHE  download folder (~/.cache/emend/local-model)
EOF
}

case ${1:-} in -h | --help) usage && exit ;; esac

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
repo=HuggingFaceTB/SmolLM2-1.7B-Instruct
cache=${LOCAL_MODEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/emend/local-model}
port=${LOCAL_MODEL_PORT:-8081}
quant=${LOCAL_MODEL_QUANT:-Q8_0}

say() { echo "serve.sh: $*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }

# Put the named llama.cpp program on PATH, installing llama.cpp if need be.
need_llama() {
  have "$1" && return
  if [[ ! -x $cache/llama/bin/$1 ]]; then
    have micromamba ||
      die "neither $1 nor micromamba is on PATH; install llama.cpp (https://github.com/ggml-org/llama.cpp) or micromamba"
    say "installing llama.cpp from conda-forge into $cache/llama"
    micromamba create -y -q -p "$cache/llama" --override-channels -c conda-forge llama.cpp
  fi
  PATH=$PATH:$cache/llama/bin
}

# Download, convert and quantise into $1. The file appears only once complete,
# so an interrupted build is never mistaken for a model.
build_model() {
  local checkpoint=$cache/${repo#*/} venv=$cache/venv
  need_llama llama-quantize
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "converting the model needs python3, version 3.11 or later"
  mkdir -p "$cache"
  python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$here/requirements.txt"

  say "downloading $repo (3.4 GB) into $checkpoint"
  "$venv/bin/hf" download "$repo" --local-dir "$checkpoint" \
    config.json tokenizer.json tokenizer_config.json model.safetensors

  say "converting to GGUF and quantising to $quant"
  scratch=$(mktemp -d "$cache/build.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  "$venv/bin/python" "$here/convert.py" "$checkpoint" "$scratch/bf16.gguf"
  llama-quantize "$scratch/bf16.gguf" "$scratch/model.gguf" "$quant" >"$cache/quantize.log" 2>&1 ||
    die "llama-quantize failed; see $cache/quantize.log"
  mv "$scratch/model.gguf" "$1"
  rm -rf "$scratch"
  trap - EXIT
}

if [[ ! $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > 65535)); then
  die "LOCAL_MODEL_PORT must be from 1 to 65535, not '$port'"
fi
if [[ -n ${LOCAL_MODEL_GGUF:-} ]]; then
  model=$LOCAL_MODEL_GGUF
  [[ -f $model ]] || die "LOCAL_MODEL_GGUF: no such file: $model"
else
  model=$cache/${repo#*/}-$quant.gguf
fi

need_llama llama-server
[[ -f $model ]] || build_model "$model"

# --cache-ram bounds the saved prompts (in MiB), which otherwise grow to 8 GiB.
exec llama-server --model "$model" --alias "${LOCAL_MODEL_ALIAS:-smollm2}" \
  --host 127.0.0.1 --port "$port" --ctx-size 8192 --parallel 1 \
  --cache-prompt --cache-ram 2048 "$@"
