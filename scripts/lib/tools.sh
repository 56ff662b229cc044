# shellcheck shell=bash
# Finds what the scripts need, and installs it on Debian and Ubuntu. Source it from the project's root.

target=${CARGO_TARGET_DIR:-$PWD/target}
# shellcheck disable=SC2034 # The callers read it.
library_name=libironbloom.$([[ $(uname) == Darwin ]] && echo dylib || echo so)
# shellcheck disable=SC2034 # The callers read it.
to_build=(build-essential libclang-dev)

fail() {
    echo "$*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

has_libclang() {
    [[ -n ${LIBCLANG_PATH:-} || $(uname) == Darwin ]] ||
        compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null ||
        compgen -G '/usr/lib*/libclang.so*' >/dev/null
}

is_present() {
    case $1 in
    libclang-dev) has_libclang ;;
    build-essential) has cc ;;
    redis-server) has "${REDIS_SERVER:-redis-server}" ;;
    python3-venv) python3 -c 'import ensurepip, sqlite3' 2>/dev/null ;;
    nodejs) has node ;;
    binutils) has objdump ;;
    qemu-user) has qemu-aarch64 ;;
    *) has "$1" ;;
    esac
}

# Takes Debian package names.
require() {
    has cargo || fail "Rust is missing: install it with rustup, then run this again."
    if [[ -n ${REDIS_SERVER:-} ]] && ! has "$REDIS_SERVER"; then
        fail "REDIS_SERVER is '$REDIS_SERVER', which is not a program."
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    has apt-get || fail "Install your system's equivalent of these Debian packages: ${missing[*]}"
    echo "Installing with apt-get: ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Makes an environment under target/ with these conda-forge packages, and prints its folder.
conda_environment() {
    local folder=$target/conda/$1
    shift
    if [[ ! -f $folder/packages || $(<"$folder/packages") != "$*" ]]; then
        echo "Installing into $folder: $*" >&2
        rm -rf "$folder"
        micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 &&
            echo "$*" >"$folder/packages" || return 1
    fi
    echo "$folder"
}

# Makes a Python environment under target/ with the packages of a requirements file, and prints its bin folder.
python_environment() {
    local name=$1 requirements=$2
    local folder=$target/python/$name
    if ! cmp -s "$requirements" "$folder/requirements.txt"; then
        echo "Installing $requirements into $folder" >&2
        python3 -m venv --clear "$folder" &&
            "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$requirements" >&2 &&
            cp "$requirements" "$folder/requirements.txt" || return 1
    fi
    echo "$folder/bin"
}
