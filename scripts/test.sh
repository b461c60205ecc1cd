# shellcheck shell=bash
# ./dev test

# The end-to-end tests mostly wait for deadlines, so more files run at once than there are cores.
END_TO_END_FILES_AT_ONCE=4

need_clients() {
    need_packages python3-pymongo curl iproute2 netbase openssl tmux chromium fonts-dejavu-core debhelper
    need_promtool
    need_node
}

# node_tests SERVER FILES
node_tests() {
    EBBD=$PWD/$1 node --test --test-reporter=spec --test-concurrency="$END_TO_END_FILES_AT_ONCE" \
        --test-timeout=600000 "${@:2}"
}

# unit_tests FOLDER [CTEST FLAGS]
unit_tests() {
    ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)" --timeout 600 "${@:2}"
}

race_tests() {
    local source targets=() options=halt_on_error=1:suppressions=$PWD/tests/unit/tsan.supp
    for source in tests/unit/*race*_test.c; do
        targets+=("$(basename "$source" .c)")
    done
    build_sanitized build/tsan thread "${targets[@]}" && TSAN_OPTIONS=$options unit_tests build/tsan -R race
}

test_files() {
    need_clients
    build_release all
    node_tests build/ebbd "$@"
}

# The end-to-end suites run in the background, while the next configuration compiles.
test_all() {
    local optimised sanitized failed=() suite=(tests/e2e/*.test.js tests/differential/*.test.js)
    export UBSAN_OPTIONS=print_stacktrace=1
    need_clients
    trap 'jobs -p | xargs -r kill' EXIT

    build_release all ebb_load ebb_floor unit_tests
    node_tests build/ebbd "${suite[@]}" tests/{dev,monitoring}/*.test.js >build/end-to-end.log 2>&1 &
    optimised=$!
    say "Unit tests"
    unit_tests build || failed+=("unit")
    build_sanitized build/asan address,undefined ebbd ebb unit_tests
    wait "$optimised" || failed+=("end-to-end")
    say "End-to-end tests"
    cat build/end-to-end.log

    node_tests build/asan/ebbd "${suite[@]}" >build/asan/end-to-end.log 2>&1 &
    sanitized=$!
    say "Unit tests under ASan and UBSan"
    # The optimised build has run all the seeds of the model test.
    EBB_SEEDS=4 unit_tests build/asan || failed+=("unit(ASan)")
    say "Races under TSan"
    race_tests || failed+=("races(TSan)")
    wait "$sanitized" || failed+=("end-to-end(ASan)")
    say "End-to-end tests under ASan and UBSan"
    cat build/asan/end-to-end.log

    ((${#failed[@]} == 0)) || fail "tests failed: ${failed[*]}"
    say "All tests passed"
}
