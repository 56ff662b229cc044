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

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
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
    default-jdk-headless) has javac ;;
    maven) has mvn ;;
    postgresql) postgres_folder >/dev/null ;;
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
    local package missing=()
    for package in "$@"; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    has apt-get || fail "Install your system's equivalent of these Debian packages: ${missing[*]}"
    echo "Installing with apt-get: ${missing[*]}" >&2
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Prints the path of a program, unpacked under target/ from the first of these Debian packages that exists.
# Installing the package would also start its service.
unpacked_program() {
    local name=$1 folder=$target/debian/$1 package
    shift
    command -v "$name" && return
    if [[ ! -x $folder/usr/bin/$name ]]; then
        has apt-get || fail "$name is missing: install it, then run this again."
        echo "Unpacking $name into $folder" >&2
        rm -rf "$folder" && mkdir -p "$folder" && as_root apt-get update -qq >&2 || return 1
        for package in "$@"; do
            (cd "$folder" && apt-get download -qq "$package" >&2) && break
        done
        dpkg-deb --extract "$folder"/*.deb "$folder" || return 1
    fi
    echo "$folder/usr/bin/$name"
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

# Debian keeps PostgreSQL's server programs off the PATH.
postgres_folder() {
    local initdb
    initdb=$(command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb') && dirname "${initdb##*$'\n'}"
}

mysql_server() {
    local folder
    [[ -z ${MYSQLD:-} ]] || { echo "$MYSQLD" && return; }
    has micromamba || fail "The tests need MySQL: set MYSQLD to its server, or install micromamba."
    folder=$(conda_environment mysql mysql-server=9.6) && echo "$folder/bin/mysqld"
}

# Debian's Go is too old for go-redis.
go_program() {
    local folder
    command -v go && return
    has micromamba || fail "The tests need Go: install it, or micromamba."
    folder=$(conda_environment go go-nocgo=1.26) && echo "$folder/bin/go"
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

# Builds the Python package into an empty folder, and prints its wheel. Further arguments go to maturin.
# It has a build folder of its own, since its library has the module's file name.
build_wheel() {
    local folder=$1 maturin
    shift
    maturin=$(python_environment maturin scripts/lib/maturin.txt) && rm -rf "$folder" &&
        "$maturin/maturin" build --quiet --target-dir "$target/wheel" --out "$folder" "$@" >&2 &&
        echo "$folder"/*.whl
}

# Installs the package in an environment: the wheel that IRONBLOOM_WHEEL names, or else a build with these arguments.
install_package() {
    local python=$1 wheel=${IRONBLOOM_WHEEL:-}
    shift
    [[ -n $wheel ]] || wheel=$(build_wheel "$target/wheel/out" --auditwheel skip "$@") || return 1
    "$python/pip" install --quiet --disable-pip-version-check --force-reinstall --no-index "$wheel" >&2
}
