#!/usr/bin/env bash
# Checks that the exhibit and exhibit-verify in a folder do the main job, in
# local mode and away from the checkout. It leaves nothing behind.
#
# usage: scripts/smoke.sh FOLDER
set -euo pipefail
bin=$(cd "$1" && pwd)

# No setting may lead the check to a real installation.
for name in "${!EXHIBIT_@}"; do
	[ "$name" = EXHIBIT_POSTGRES_BIN ] || unset "$name"
done
work=$(mktemp -d)
cd "$work"
export EXHIBIT_DATA=$work/data

"$bin/exhibit" serve --listen 127.0.0.1:0 >server.log 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null && wait "$server" || true; rm -rf "$work"' EXIT
until [ -s data/server.url ] && "$bin/exhibit" health >/dev/null 2>&1; do
	if ! kill -0 "$server" 2>/dev/null || [ "$SECONDS" -gt 120 ]; then
		cat server.log >&2
		exit 1
	fi
	sleep 0.1
done

"$bin/exhibit" sample --count 2000 --days 3 | "$bin/exhibit" import -
"$bin/exhibit" export --range yesterday -q 'action:role.*' --reason 'Smoke test' -o evidence.zip
"$bin/exhibit" key show >keys.pem
"$bin/exhibit-verify" evidence.zip --key keys.pem --require attested --json >verdict.json

version=$("$bin/exhibit" --version)
version=${version#exhibit }
for want in '"ok":true' "\"exhibit_version\":\"$version\"" "\"verifier_version\":\"$version\""; do
	if ! grep -qF "$want" verdict.json || grep -qF '"records":0,' verdict.json; then
		echo "smoke.sh: want $want and some records in $(cat verdict.json)" >&2
		exit 1
	fi
done
echo "Exhibit $version in $bin serves, imports, exports and verifies."
