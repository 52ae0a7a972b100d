# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds. Prints only to standard error.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)

# Each need is DEBIAN_PACKAGE=HOW_TO_FIND_IT: a command, a pkg-config module (.pc) or a path.
# shellcheck disable=SC2034
BUILD_NEEDS=(
    build-essential=cc make=make cmake=cmake pkg-config=pkg-config protobuf-c-compiler=protoc-c
    libprotobuf-c-dev=libprotobuf-c.pc libcyaml-dev=libcyaml.pc libyaml-dev=yaml-0.1.pc
    libjansson-dev=jansson.pc libzip-dev=libzip.pc
)
# shellcheck disable=SC2034
TEST_NEEDS=(
    libcmocka-dev=cmocka.pc libxml2-utils=xmllint protobuf-compiler=protoc
    libonnx-dev=/usr/include/onnx/onnx.proto libonnx-testdata=/usr/share/libonnx-testdata/data
)

is_present() {
    case $1 in
    /*) compgen -G "$1" ;;
    *.pc) pkg-config --exists "${1%.pc}" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

list_missing() {
    local need
    for need in "$@"; do
        is_present "${need#*=}" || echo "${need%%=*}"
    done
}

install_missing() {
    local missing as_root=()
    mapfile -t missing < <(list_missing "$@")
    ((${#missing[@]})) || return 0

    if ! is_present apt-get; then
        echo "convcheck: install your system's equivalents of these Debian packages: ${missing[*]}"
        exit 2
    fi
    ((EUID == 0)) || as_root=(sudo)
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
        apt-get -qq -o DPkg::Lock::Timeout=120)
    echo "convcheck: installing ${missing[*]}"
    if is_present "${apt[0]}"; then
        "${apt[@]}" update || true # one broken third-party source must not stop the install
        "${apt[@]}" install -y --no-install-recommends "${missing[@]}" && return 0
    fi
    echo "convcheck: as root, run: apt-get update && apt-get install ${missing[*]}"
    exit 2
} </dev/null >&2

# build FOLDER TARGET [CMAKE_OPTION...]: quiet unless it fails. Runs that start together take turns.
build() (
    local folder=$root/$1 target=$2
    shift 2
    mkdir -p "$folder" && exec 9>"$folder/build.lock" || exit 2
    if is_present flock; then flock 9; fi
    local log=$folder/build.log
    if (($#)) || [[ ! -x $folder/convcheck ]]; then
        echo "convcheck: building in $folder"
        cmake -S "$root" -B "$folder" "$@" >"$log" 2>&1 || { cat "$log" && exit 2; }
    fi
    cmake --build "$folder" --target "$target" --parallel "$(nproc)" >"$log" 2>&1 ||
        { grep -v '^\[' "$log" || true; exit 2; }
) </dev/null >&2
