#!/usr/bin/env bash
# Fails if a folder includes a header from one that its layer() line in CMakeLists.txt leaves out.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
while read -r layer uses; do
	allowed=$layer${uses:+|${uses// /|}}
	if grep -rnE '^#include "' "$layer" | grep -vE "#include \"($allowed)/"; then
		echo "$layer/ may use only: ${uses:-nothing}" >&2
		status=1
	fi
done < <(sed -nE 's/ [A-Za-z]+::[A-Za-z0-9]+//g; s/^layer\(([^)]*)\)?$/\1/p' CMakeLists.txt
	echo client base ringbuf events format)
exit $status
