# shellcheck shell=bash
# A minimal Debian to try the packages in. Source it after tools.sh, as root.

# Makes a fresh copy of it in the given folder. It gets this machine's package sources and certificates.
fresh_debian() {
    local base=${target:?}/debian-root
    ((EUID == 0)) || fail "Run this as root, since it installs Debian in a folder."
    if [[ ! -d $base ]]; then
        require debootstrap
        echo "Installing Debian into $base" >&2
        rm -rf "$base.new"
        debootstrap --variant=minbase bookworm "$base.new" >/dev/null
        mv "$base.new" "$base"
    fi
    rm -rf "$1"
    cp -a "$base" "$1"
    cp -RL --parents /etc/{hosts,resolv.conf,ssl/certs/ca-certificates.crt} "$1"
}
