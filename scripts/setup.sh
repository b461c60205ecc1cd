# shellcheck shell=bash
# Installing and building, for ./dev. Every function does nothing when its work is already done.

BUILD_PACKAGES=(
    gcc g++ libc6-dev cmake ninja-build pkg-config help2man
    libbson-dev libmongoc-dev libpcre2-dev libicu-dev libintelrdfpmath-dev libxxhash-dev uthash-dev
    libzstd-dev libsnappy-dev zlib1g-dev libisal-dev libssl-dev libcmocka-dev libuv1-dev liblz4-dev
    libyaml-dev libsystemd-dev libmicrohttpd-dev libncurses-dev libcctz-dev libs2-dev libyajl-dev tzdata
    libstemmer-dev liblingua-stopwords-perl
)

say() {
    echo "==> $*" >&2
}

fail() {
    echo "./dev: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || fail "there is no sudo; as root, run: $*"
        sudo "$@"
    fi
}

install_packages() {
    say "Installing $*"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

need_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian. Going on as if the equivalents of these were installed: $*"
        return
    fi
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
    fi
    install_packages "${missing[@]}"
}

# Debian 12's own libraft, 0.15, can lose committed entries; its backports have 0.22.1, which CMakeLists.txt asks for.
need_raft() {
    local sources=/etc/apt/sources.list.d/bookworm-backports.list
    if pkg-config --exact-version=0.22.1 raft || ! command -v dpkg-query >/dev/null; then
        return
    fi
    if ! grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
        install_packages libraft-dev
        return
    fi
    if ! grep -rqs '^[^#]*bookworm-backports' /etc/apt/sources.list /etc/apt/sources.list.d; then
        say "Adding $sources"
        echo 'deb http://deb.debian.org/debian bookworm-backports main' | as_root tee "$sources" >/dev/null
    fi
    install_packages libraft-dev/bookworm-backports
}

# Puts the locked Node, mongosh and ESLint on PATH. Debian's Node only serves to fetch them.
need_node() {
    local stamp=node_modules/.installed-lock.json
    if ! cmp -s package-lock.json "$stamp"; then
        command -v npm >/dev/null || need_packages npm ca-certificates
        say "Installing Node, mongosh and the client libraries"
        # Only the node package needs its install script; the others' would compile add-ons that nothing here uses.
        npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
        npm rebuild node --loglevel=error
        cp package-lock.json "$stamp"
    fi
    export PATH=$PWD/node_modules/.bin:$PATH
}

# Puts promtool on PATH. Installing its package would start a Prometheus server, so the package is only unpacked.
need_promtool() {
    local folder=$PWD/build/prometheus
    export PATH=$PATH:$folder/usr/bin
    if command -v promtool >/dev/null || ! command -v dpkg-deb >/dev/null; then
        return
    fi
    say "Unpacking promtool in build/prometheus"
    rm -rf "$folder"
    mkdir -p "$folder"
    as_root apt-get update -qq
    (cd "$folder" && apt-get download -qq prometheus)
    dpkg-deb --fsys-tarfile "$folder"/prometheus_*.deb | tar -x -C "$folder" ./usr/bin/promtool
    rm "$folder"/prometheus_*.deb
}

# Sets $MONGOD, and adds its folder to PATH for mongodump and the other tools.
need_mongod() {
    local prefix=$PWD/build/mongodb
    MONGOD=${MONGOD:-$(command -v mongod || echo "$prefix/bin/mongod")}
    if [[ $MONGOD == "$prefix/bin/mongod" && ! -x $MONGOD ]]; then
        command -v micromamba >/dev/null ||
            fail "this needs MongoDB's server, which Debian does not ship. Put mongod and the database tools on PATH," \
                "or set MONGOD=/path/to/mongod, or install micromamba and ./dev will fetch them from conda-forge."
        say "Installing mongod and its tools in build/mongodb"
        micromamba create -y -q -p "$prefix" -c conda-forge mongodb mongo-tools
    fi
    command -v "$MONGOD" >/dev/null || fail "MONGOD is \"$MONGOD\", which is not a program"
    PATH=$PATH:$(dirname "$MONGOD")
    export MONGOD PATH
}

# configure FOLDER [CMAKE FLAGS]
configure() {
    local folder=$1
    shift
    need_packages "${BUILD_PACKAGES[@]}"
    need_raft
    need_rocksdb
    [[ -f $folder/build.ninja ]] || cmake -S . -B "$folder" -G Ninja --log-level=WARNING "$@"
}

configure_release() {
    configure build -DCMAKE_BUILD_TYPE=Release
}

# build_release TARGETS
build_release() {
    configure_release
    ninja -C build "$@"
}

# build_sanitized FOLDER SANITIZERS TARGETS
build_sanitized() {
    configure "$1" -DCMAKE_BUILD_TYPE=Debug -DEBB_SANITIZE="$2"
    ninja -C "$1" "${@:3}"
}
