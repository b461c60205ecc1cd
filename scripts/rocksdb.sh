# shellcheck shell=bash
# Provides RocksDB. Debian 12's own, 7.8, can end a scan at a damaged file as if the data ended there.

ROCKSDB_VERSION=9.10.0
ROCKSDB_SHA256=fdccab16133c9d927a183c2648bcea8d956fb41eb1df2aacaa73eb0b95e43724
# Raise the last number with any change to how it is built, so that cached builds are made again.
ROCKSDB_PREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/ebb/rocksdb-$ROCKSDB_VERSION-1

# The address of Debian's archive in this machine's apt sources.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

# rocksdb_fetch FOLDER
rocksdb_fetch() {
    local archive=rocksdb_$ROCKSDB_VERSION.orig.tar.gz
    command -v apt-get >/dev/null || fail "Ebb needs RocksDB $ROCKSDB_VERSION or later, where pkg-config finds it"
    [[ $(debian_mirror) ]] || as_root apt-get update -qq
    [[ $(debian_mirror) ]] || fail "no apt source is Debian's; install RocksDB $ROCKSDB_VERSION or later yourself"
    /usr/lib/apt/apt-helper -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 download-file \
        "$(debian_mirror)pool/main/r/rocksdb/$archive" "$1/$archive" "SHA256:$ROCKSDB_SHA256"
    tar -x -f "$1/$archive" -C "$1" --strip-components=1 --no-same-owner
}

# rocksdb_compile FOLDER: installs under FOLDER/staged.
rocksdb_compile() {
    # The library's list of sources includes its tools and test helpers, which only cost time.
    sed -i -E '/^ +(tools\/.*|test_util\/(testutil|transaction_test_util))\.cc$/d' "$1/CMakeLists.txt"
    cmake -S "$1" -B "$1/build" -G Ninja --log-level=WARNING -Wno-dev \
        -DCMAKE_INSTALL_PREFIX="$ROCKSDB_PREFIX" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_MESSAGE=NEVER \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG' \
        -DCMAKE_CXX_FLAGS='-w -fvisibility=hidden -ffunction-sections -fdata-sections' \
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=32 \
        -DCMAKE_CXX_COMPILER_LAUNCHER= -DCCACHE_FOUND=OFF -DFAIL_ON_WARNINGS=OFF \
        -DPORTABLE=1 -DUSE_RTTI=ON -DROCKSDB_BUILD_SHARED=OFF -DWITH_LZ4=ON -DWITH_IOSTATS_CONTEXT=OFF \
        -DWITH_{GFLAGS,LIBURING,TOOLS,CORE_TOOLS,BENCHMARK_TOOLS,TRACE_TOOLS}=OFF
    DESTDIR=$1/staged ninja -C "$1/build" -j "$(nproc)" install
    install -D -m 644 -t "$1/staged$ROCKSDB_PREFIX/notices" "$1"/{AUTHORS,LICENSE.Apache,LICENSE.leveldb}
}

# The prefix appears by one rename, so an interrupted build leaves none. The lock makes a second ./dev wait.
rocksdb_build() (
    local work=$ROCKSDB_PREFIX.work
    say "Building RocksDB $ROCKSDB_VERSION in $ROCKSDB_PREFIX. This happens once, and takes 5 minutes on 2 cores."
    mkdir -p "$(dirname "$ROCKSDB_PREFIX")"
    exec 9>"$ROCKSDB_PREFIX.lock"
    flock 9
    [[ ! -d $ROCKSDB_PREFIX ]] || return 0
    rm -rf "$work"
    mkdir "$work"
    rocksdb_fetch "$work"
    rocksdb_compile "$work"
    mv "$work/staged$ROCKSDB_PREFIX" "$ROCKSDB_PREFIX"
    rm -rf "$work"
)

need_rocksdb() {
    if [[ ! -d $ROCKSDB_PREFIX ]] && ! pkg-config --atleast-version="$ROCKSDB_VERSION" rocksdb; then
        rocksdb_build
    fi
}
