#!/usr/bin/env bash
# Builds static archives and their checksums.
#
#   [VERSION=v1.2.3] [DIST=dist] deploy/release.sh [OS/ARCH…]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
version=${VERSION:-$(git -C "$root" describe --tags --always --dirty)}
if [[ ! $version =~ ^[A-Za-z0-9._+-]+$ ]]; then
  echo "release.sh: VERSION may hold only letters, digits and . _ + -" >&2
  exit 2
fi
(($#)) || set -- {linux,darwin,windows}/{amd64,arm64}
for target; do
  if ! grep -qxF -- "$target" <<<"$(go tool dist list)"; then
    echo "release.sh: '$target' is no target such as linux/amd64; 'go tool dist list' has them all" >&2
    exit 2
  fi
done

mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for target; do
  os=${target%/*} arch=${target#*/}
  name=emend-$version-$os-$arch
  mkdir -p "$stage/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
    go build -C "$root" -trimpath -ldflags "-s -w -X main.release=$version" -o "$stage/$name/" ./cmd/emend
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch "$root/deploy/licenses.sh" "$stage/$name/licenses"
  # Tracked files only, so that a local .env is never shipped.
  git -C "$root" ls-files -z -- ':(glob)*.md' docs examples deploy ':!deploy/*.go' |
    tar -cf - -C "$root" --null -T - | tar -xf - -C "$stage/$name"
  if [[ $os == windows ]]; then
    archive=$name.zip
    (cd "$stage" && zip -qr "$archive" "$name")
  else
    archive=$name.tar.gz
    tar -czf "$stage/$archive" -C "$stage" "$name"
  fi
  mv "$stage/$archive" "$dist/"
  echo "$dist/$archive"
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256) # macOS
cd "$dist"
"${sum[@]}" "emend-$version"-* >SHA256SUMS
