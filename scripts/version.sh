#!/usr/bin/env bash
# Prints the version of the checkout in the current folder, in the form that Go
# gives a module's, or nothing if it has no Git history.
#
# make gives it to the linker, because Go records no version in a worktree or
# with -buildvcs=false, and ignores tags from v2 on, since the module's name does
# not end in /v2.
set -euo pipefail

[ -e .git ] && command -v git >/dev/null || exit 0

highest_tag() {
	git -c versionsort.suffix=- tag --sort=v:refname "$@" |
		{ grep -E '^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$' || true; } | tail -n 1
}

version=$(highest_tag --points-at HEAD)
if [ -z "$version" ]; then
	tag=$(highest_tag --merged HEAD)
	case $tag in
	'') version=v0.0.0- ;;
	*-*) version=$tag.0. ;;
	*) version=${tag%.*}.$((${tag##*.} + 1))-0. ;;
	esac
	commit=$(git rev-parse HEAD)
	version+=$(TZ=UTC git log -1 --no-show-signature --format=%cd --date=format-local:%Y%m%d%H%M%S)-${commit:0:12}
fi
[ -z "$(git --no-optional-locks status --porcelain)" ] || version+=+dirty
echo "$version"
