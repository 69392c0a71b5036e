# Sourced by the other scripts, at the root of the repository.

tools=$(dirname "$(go env GOCACHE)")/memyard-tools
PATH=$tools:$PATH

# The linter caches findings with their paths, and a finding from another checkout escapes its nolint comment.
export GOLANGCI_LINT_CACHE=$tools/lint-cache$PWD

next_go=go1.27.5
linter=2.12.2

step() { printf '\n=== %s (at %d s)\n' "$1" "$SECONDS"; }

# need_packages installs the Debian packages that are missing.
need_packages() {
	if ! dpkg -s "$@" >/dev/null 2>&1; then
		local sudo=()
		[ "$(id -u)" = 0 ] || sudo=(sudo)
		"${sudo[@]}" apt-get update -qq
		"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
	fi
}

# need_tool builds a Go program at a version, unless that is there already.
need_tool() {
	if ! go version -m "$tools/${1##*/}" 2>/dev/null | grep -F "$2" >/dev/null; then
		GOBIN=$tools go install "$1@$2"
	fi
}

# need_linter takes golangci-lint from conda-forge where it can, since building it takes minutes.
need_linter() {
	if command -v micromamba >/dev/null; then
		local prefix=$tools/golangci-lint-$1
		[ -x "$prefix/bin/golangci-lint" ] || micromamba create -q -y -p "$prefix" -c conda-forge "golangci-lint=$1"
		PATH=$prefix/bin:$PATH
	else
		need_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint "v$1"
	fi
}

# The packages whose behaviour depends on the platform or on a tag.
mapfile -t libraries < <(go list ./... | grep -vE '/(cmd|test)/')
