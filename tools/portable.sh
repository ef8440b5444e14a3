#!/usr/bin/env bash
# usage: tools/portable.sh BUILD [GLIBC]
# Builds umrec in the folder BUILD with its libraries inside it, and leaves a tarball there that
# runs wherever it is unpacked. GLIBC is the root of an older glibc to link against. Without one,
# the tarball needs a glibc about as new as this machine's. ./dev portable calls this.
set -euo pipefail
build=$(realpath -m "$1") glibc=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."

# The Debian packages whose code ends up in the program. Their licences must go with it.
copy_licences() {
	local archive package

	mkdir -p "$1"
	sed -n 's/^.*:FILEPATH=\(.*\.a\)$/\1/p' "$build/CMakeCache.txt" | while read -r archive; do
		if package=$(dpkg -S "*/${archive##*/}" 2>/dev/null | cut -d: -f1 | grep -v '^libc6'); then
			cp "/usr/share/doc/${package%%$'\n'*}/copyright" "$1/${archive##*/}.txt"
		fi
	done
	cp /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2.1,LGPL-3} "$1"
}

newest_glibc_used() {
	find "$1" -type f \( -name umrec -executable -o -name '*.so*' \) -exec objdump -p {} + |
		grep -o 'GLIBC_2\.[0-9]*' | cut -d_ -f2 | sort -V | tail -n 1
}

# -U makes CMake look for the libraries again, in case BUILD was an ordinary build before.
cmake -B "$build" --log-level=WARNING --no-warn-unused-cli -DCMAKE_RULE_MESSAGES=OFF \
	-DCMAKE_TARGET_MESSAGES=OFF -U 'pkgcfg_lib_*' -DBUILD_TESTING=OFF -DUMREC_OLD_GLIBC="$glibc" \
	-DCMAKE_PROJECT_INCLUDE="$PWD/packaging/portable.cmake" >/dev/null
cmake --build "$build" --target product --parallel "$(nproc)"

name=$("$build/umrec" --version | tr ' ' -)-$(uname -m)
rm -rf "${build:?}/$name"
cmake --install "$build" --strip --prefix "$build/$name" >/dev/null
copy_licences "$build/$name/share/doc/umrec/licences"
tar -C "$build" --owner=0 --group=0 --numeric-owner --mode=a+rX,go-w -czf "$build/$name.tar.gz" "$name"
echo "Wrote $build/$name.tar.gz, which needs glibc $(newest_glibc_used "$build/$name") or later."
[[ -e $build/libumrec-cuda.so ]] || echo "It has no --cuda, because no CUDA toolkit was found here."
