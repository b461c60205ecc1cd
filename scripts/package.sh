# shellcheck shell=bash
# ./dev package

# Makes build/ebb_VERSION_ARCH.deb.
package_make() {
    local folder=build/package version
    command -v dpkg-query >/dev/null || fail "a package needs Debian; elsewhere, use ./dev build and cmake --install build"
    build_release all
    need_packages debhelper
    version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build/CMakeCache.txt)
    rm -rf "$folder" build/ebb_*.deb
    mkdir "$folder"
    cp -r packaging/debian "$folder"
    mkdir "$folder/notices"
    # The system's RocksDB is a shared library, and brings its own notice.
    [[ ! -d $ROCKSDB_PREFIX ]] || cp -r "$ROCKSDB_PREFIX/notices" "$folder/notices/rocksdb"
    printf 'ebb (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$version" "$version" \
        "$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$(date -R)" >"$folder/debian/changelog"
    if ! (cd "$folder" && umask 022 && DEB_RULES_REQUIRES_ROOT=no debian/rules binary >log 2>&1); then
        cat "$folder/log" >&2
        fail "the package could not be made"
    fi
    say "Made" build/ebb_*.deb
}
