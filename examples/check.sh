#!/bin/sh
# Lints and type-checks the Python and TypeScript packages, and installs each from
# a built package and from a git URL. Then it runs their tests, the examples,
# Schemathesis, and the curl and nats lines of the docs against a real `emend serve`.
# Needs Go, git, curl, Python 3.11 and Node 20. What it installs stays in
# $EMEND_EXAMPLE_TOOLS, outside the checkout, where Go does not take a file in
# node_modules for a package of ours. Arguments go to `go test`.
set -eu
cd "$(dirname "$0")/.."
tools=${EMEND_EXAMPLE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/emend-examples}
repo=$tools/repo
export PATH="$tools/venv/bin:$PATH" npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true

# A repository of the packages as they are in the working tree, committed or not.
rm -rf "$repo" "$tools/built" "$tools/git"
mkdir -p "$repo" "$tools/built" "$tools/git"
git ls-files --cached --others --exclude-standard .gitignore package.json client/python client/typescript |
	tar -cf - -T - | tar -xf - -C "$repo"
git -C "$repo" init --quiet
git -C "$repo" add .
git -C "$repo" -c user.name=check -c user.email=check@localhost -c commit.gpgsign=false commit --quiet --message packages

[ -d "$tools/venv" ] || python3 -m venv "$tools/venv"
pip install --quiet --requirement client/python/requirements-dev.txt
(
	cd client/python
	ruff check --no-cache --config pyproject.toml .
	ruff format --no-cache --check .
	mypy --cache-dir "$tools/mypy" src tests ../../examples/python
)
alone="--quiet --no-deps --no-build-isolation --no-index"
pip wheel $alone --wheel-dir "$tools/built" "$repo/client/python"
pip install $alone --target "$tools/built/python" "$tools"/built/emend-*.whl
pip install $alone --target "$tools/git/python" "git+file://$repo#subdirectory=client/python"

(
	cd "$repo/client/typescript"
	npm ci
	npm run lint
	npx tsc --project test
	npm pack --ignore-scripts --silent --pack-destination "$tools/built"
)
zod=$repo/client/typescript/node_modules/zod
for from in built git; do
	echo '{"type": "module"}' >"$tools/$from/package.json"
	cp examples/node/main.mjs "$tools/$from"
done
cp "$repo/client/typescript/test/client.test.js" "$tools/built"
(cd "$tools/built" && npm install --ignore-scripts ./emend-*.tgz && cp -R "$zod" node_modules)
(
	cd "$tools/git"
	npm install "git+file://$repo"
	cp -R "$zod" node_modules
	"$repo/client/typescript/node_modules/.bin/tsc" --noEmit --checkJs --strict --skipLibCheck --module nodenext main.mjs
)

GOBIN="$tools/bin" nice go install github.com/nats-io/natscli/nats@v0.5.0

EMEND_EXAMPLE_TOOLS=$tools go test -count=1 "$@" ./examples
