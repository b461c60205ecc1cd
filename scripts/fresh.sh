# shellcheck shell=bash
# ./dev fresh: the README's commands and the package, as on a machine that has only just been given Debian 12.

FRESH=$PWD/build/fresh

# fresh_enter ROOT COMMAND: its mounts and processes end with it. After a chroot, the tests could make no namespaces.
fresh_enter() {
    # shellcheck disable=SC2016
    unshare --mount --pid --kill-child --propagation private bash -ec '
        mount --bind "$1" "$1" && cd "$1" && shift
        mount -t proc proc proc
        mount -t sysfs -o ro sysfs sys
        mount -t tmpfs shm dev/shm
        mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
        pivot_root . mnt && cd / && umount --lazy /mnt
        env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
        exit' bash "$1" "${fresh_environment[@]}" "${@:2}" </dev/null
}

# A root reaches Debian and npm as this machine does.
fresh_read_settings() {
    local name value
    fresh_environment=()
    for name in http_proxy https_proxy no_proxy; do
        [[ -z ${!name:-} ]] || fresh_environment+=("$name=${!name}")
    done
    command -v npm >/dev/null || return 0
    fresh_environment+=("npm_config_registry=$(npm config get registry)")
    value=${NODE_EXTRA_CA_CERTS:-$(npm config get cafile)}
    if [[ -f $value ]]; then
        cp "$value" "$FRESH/base/etc/npm-authorities.pem"
        fresh_environment+=(npm_config_cafile=/etc/npm-authorities.pem)
    fi
}

fresh_bootstrap() {
    local mirror
    if [[ ! -d $FRESH/base ]]; then
        say "Making a minimal Debian 12 in $FRESH/base"
        need_packages debootstrap
        mirror=$(debian_mirror)
        rm -rf --one-file-system "$FRESH/partial"
        debootstrap --variant=minbase bookworm "$FRESH/partial" ${mirror:+"$mirror"} >/dev/null
        mv "$FRESH/partial" "$FRESH/base"
    fi
    cp /etc/resolv.conf "$FRESH/base/etc"
    apt-config dump | sed -n '/^Acquire::https\?::Proxy/p' >"$FRESH/base/etc/apt/apt.conf.d/proxy"
}

# fresh_all [--no-tests]: it checks what is committed, and needs root and the port 27017.
fresh_all() {
    local builder=$FRESH/builder server=$FRESH/server
    [[ $# == 0 || $* == --no-tests ]] || fail "fresh takes only --no-tests"
    ((EUID == 0)) || fail "only root can make a Debian root; try sudo ./dev fresh"
    mkdir -p "$FRESH"
    fresh_bootstrap
    fresh_read_settings
    rm -rf --one-file-system "$builder" "$server"
    cp -a "$FRESH/base" "$builder"
    git clone --quiet "file://$PWD" "$builder/root/ebb"
    fresh_enter "$builder" /root/ebb/tests/fresh/checkout "$@"

    # This root has never seen the checkout, a compiler or the backports.
    cp -a "$FRESH/base" "$server"
    cp "$builder"/root/ebb/build/ebb_*.deb "$server/tmp"
    mv "$builder"/root/ebb/{tests,node_modules} "$server/opt"
    rm -rf --one-file-system "$builder"
    fresh_enter "$server" /opt/tests/fresh/package
    rm -rf --one-file-system "$server"
    say "All went well in fresh roots"
}
