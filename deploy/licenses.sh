#!/usr/bin/env bash
# Copies the licences of Go and of the modules in the program into a folder.
#
#   [GOOS=…] deploy/licenses.sh FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
{
  echo "go $(go env GOROOT)"
  go list -C "$root" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/emend | sort -u
} | while read -r module dir; do
  mkdir -p "$1/$module"
  find "$dir" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
    -exec install -m 644 {} "$1/$module/" \;
done
