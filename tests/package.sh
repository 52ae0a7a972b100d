#!/usr/bin/env bash
# Packs a finished build, unpacks it elsewhere, and uses every part of it from there.
# Usage: tests/package.sh BUILD_FOLDER
set -euo pipefail
build=$(readlink -f "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR
cd "$work"

cpack --config "$build/CPackConfig.cmake" -B packages >/dev/null
dpkg-deb --field packages/*.deb Depends | grep libjansson
dpkg-deb --extract packages/*.deb deb
deb/usr/bin/convcheck deb/usr/share/convcheck/testcases | tail -n 1

prefix=$work/prefix
mkdir "$prefix"
tar -xf packages/*.tar.gz --strip-components=1 -C "$prefix"
PATH=$prefix/bin:$PATH
examples=$prefix/share/doc/convcheck/examples
library=$(find "$prefix" -name libconvcheck.so)

# The installed adapters are found: a stand-in for Python records the script that it is given.
printf '#!/bin/sh\necho "$@" >"%s/started"\n' "$work" >python && chmod +x python
convcheck test --runtime onnxruntime --python ./python >/dev/null 2>&1 || true
grep -F "$prefix/share/convcheck/adapters" started

[[ -z $(groff -man -ww -z "$prefix/share/man/man1/convcheck.1" 2>&1) ]]
shellcheck "$prefix/share/bash-completion/completions/convcheck"
[[ $(nm --dynamic --defined-only "$library" | grep -vc ' convcheck_') == 0 ]]

cmake -S "$examples/library" -B with-cmake -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build with-cmake >/dev/null
with-cmake/test_my_conv
(with-cmake/test_my_conv flip || true) | grep kernel-flipped

read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs convcheck)
cc -Wall -Wextra -Werror "$examples/library/test_my_conv.c" "${flags[@]}" -o with-pkg-config
LD_LIBRARY_PATH=${library%/*} ./with-pkg-config

archive=${library%.so}.a
[[ $(nm --extern-only --defined-only "$archive" | grep ' ' | grep -vc ' convcheck_') == 0 ]]
read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --static --cflags --libs convcheck)
cc "$examples/library/test_my_conv.c" "${flags[@]/#-lconvcheck/$archive}" -o with-archive
(./with-archive flip || true) | grep kernel-flipped
c++ -fsyntax-only -x c++ "$prefix/include/convcheck.h"

cp -r "$prefix/share/convcheck/testcases/networks" models
cmake -S "$examples/ci" -B with-ctest -DMODELS="$work/models" >/dev/null
(cd with-ctest && ctest --output-on-failure)
