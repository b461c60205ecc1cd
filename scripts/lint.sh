# shellcheck shell=bash
# ./dev lint

# From the bottom up. A layer may include itself and those before it.
LAYERS=(base doc store log data expiry query command server bin)
# The same for the folders inside a layer. The layer's own files come last.
declare -A ROOMS=(
    [log]='redo link member gossip apply copy raft set'
    [data]='schema clock core series ttl read write ddl txn rules history erasure'
    [command]='scram core access monitor crud ddl ttl admin'
)
FOLDER_SOURCES_MAX=25

# sources PATTERN: the project's files whose names match, each ended by a NUL.
sources() {
    find . \( -name build -o -name node_modules -o -name .git -o -path ./data \) -prune -o -name "$1" -print0
}

lint_layers() {
    local folder layer allowed='' status=0
    for folder in src/*/; do
        if [[ " ${LAYERS[*]} " != *" $(basename "$folder") "* ]]; then
            echo "$folder is not among the layers in scripts/lint.sh" >&2
            status=1
        fi
    done
    for layer in "${LAYERS[@]}"; do
        allowed+=${allowed:+|}$layer
        if grep -rnP "^\s*#\s*include \"(?!($allowed)/)[^\"]*/" "src/$layer"; then
            echo "src/$layer may include only from $allowed" >&2
            status=1
        fi
    done
    if grep -rn --exclude-dir=store '#include <rocksdb' src; then
        echo "only src/store may include RocksDB" >&2
        status=1
    fi
    return "$status"
}

lint_rooms() {
    local layer folder room allowed status=0
    for layer in "${!ROOMS[@]}"; do
        for folder in "src/$layer"/*/; do
            if [[ " ${ROOMS[$layer]} " != *" $(basename "$folder") "* ]]; then
                echo "$folder is not among the rooms in scripts/lint.sh" >&2
                status=1
            fi
        done
        allowed=''
        for room in ${ROOMS[$layer]}; do
            allowed+=${allowed:+|}$room
            if grep -rnP "^\s*#\s*include \"$layer/(?!($allowed)/)" "src/$layer/$room"; then
                echo "src/$layer/$room may include, of its layer, only from $allowed" >&2
                status=1
            fi
        done
    done
    return "$status"
}

# doc/expr and query/pipeline are families of operators, with a file for each kind.
lint_folder_sizes() {
    ! find src -name '*.c' -not -path 'src/doc/expr/*' -not -path 'src/query/pipeline/*' -printf '%h\n' | sort | uniq -c |
        awk -v max="$FOLDER_SOURCES_MAX" '$1 > max { print $2 " holds " $1 " sources; split it" }' | grep .
}

lint_c_format() {
    { sources '*.[ch]' && sources '*.cc'; } | xargs -0 clang-format --dry-run --Werror
}

lint_c_analysis() {
    # The examples are not in the build, so they borrow a neighbour's flags, which may lack the driver's headers.
    local headers
    headers=$(pkg-config --variable=includedir libmongoc-1.0)/libmongoc-1.0
    { sources '*.cc' && sources '*.c'; } |
        xargs -0 -n 4 -P "$(nproc)" clang-tidy -p build --quiet --extra-arg="-isystem$headers" \
            --extra-arg="-I$PWD/include" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

lint_javascript() {
    eslint .
}

lint_python() {
    sources '*.py' | xargs -0 /usr/bin/python3 -m flake8 --max-line-length 120
}

lint_shell() {
    shellcheck dev .ci/run scripts/*.sh packaging/man/make-pages packaging/debian/ebb.post* tests/fresh/*
}

lint_all() {
    local check failed=()
    need_packages clang-format clang-tidy libclang-rt-dev shellcheck python3-flake8
    need_node
    configure_release
    ninja -C build --quiet build.ninja # Brings new files into compile_commands.json.
    for check in layers rooms folder_sizes c_format javascript python shell c_analysis; do
        say "Lint: $check"
        "lint_$check" || failed+=("$check")
    done
    ((${#failed[@]} == 0)) || fail "lint failed: ${failed[*]}"
}
