# shellcheck shell=bash
# ./dev test

# The end-to-end tests mostly wait for deadlines, so more files run at once than there are cores.
END_TO_END_FILES_AT_ONCE=4

need_clients() {
    need_packages python3-pymongo curl iproute2 netbase openssl tmux chromium fonts-dejavu-core debhelper
    need_promtool
    need_node
}

NODE_TEST=(node --test --test-reporter=spec --test-concurrency="$END_TO_END_FILES_AT_ONCE" --test-timeout=600000)
SUITE_SECONDS_MAX=1200

# start_suite FOLDER FILES: runs them in the background on FOLDER/ebbd. Failures are printed as they happen.
start_suite() {
    local logs=$PWD/$1/test-logs
    mkdir -p "$logs"
    : >"$logs/failures"
    EBBD=$PWD/$1/ebbd EBB_TEST_LOGS=$logs timeout "$SUITE_SECONDS_MAX" \
        "${NODE_TEST[@]}" --import ./tests/e2e/support/journal.js "${@:2}" >"$logs/output" 2>&1 &
    suite_pid=$!
    tail -f --pid="$suite_pid" "$logs/failures" &
}

# finish_suite FOLDER: waits for the suite that was started last.
finish_suite() {
    local status=0 output=$1/test-logs/output
    wait "$suite_pid" || status=$?
    say "End-to-end tests of $1/ebbd"
    cat "$output"
    if [[ -n ${CI:-} ]] && grep -q '^ℹ skipped [1-9]' "$output"; then
        status=1
    fi
    ((status != 0)) || rm -r "$1/test-logs"
    return "$status"
}

# Repeats, as the last of the output, what is known of each suite that has failed, hung or been cut off.
show_failures() {
    local logs
    for logs in {build,build/asan}/test-logs; do
        [[ -d $logs ]] || continue
        say "From $logs: the journals of the files that did not pass, then the failures and skips"
        find "$logs" -name '*.journal' -exec tail -v -n 60 {} + | cut -c -500
        cat "$logs/failures"
        sed -n '/^✖ failing tests/,$p' "$logs/output"
        grep -E '^ *(✖|﹣)' "$logs/output" | sort -u || true
    done
}

# unit_tests FOLDER [CTEST FLAGS]
unit_tests() {
    ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)" --timeout 600 "${@:2}"
}

race_tests() {
    # With less history TSan can lose the stack of an earlier access, and then no suppression matches it.
    local source targets=() options=halt_on_error=1:history_size=7:suppressions=$PWD/tests/unit/tsan.supp
    for source in tests/unit/*race*_test.c; do
        targets+=("$(basename "$source" .c)")
    done
    build_sanitized build/tsan thread "${targets[@]}" && TSAN_OPTIONS=$options unit_tests build/tsan -R race
}

test_files() {
    need_clients
    build_release all
    EBBD=$PWD/build/ebbd "${NODE_TEST[@]}" "$@"
}

end_tests() {
    jobs -pr | xargs -r kill 2>/dev/null || true
    show_failures
    ((${#failed[@]} == 0)) || fail "tests failed: ${failed[*]}"
}

# The end-to-end suites run in the background, while the next configuration compiles.
test_all() {
    local suite=(tests/e2e/*.test.js tests/differential/*.test.js)
    export UBSAN_OPTIONS=print_stacktrace=1
    need_clients
    rm -rf {build,build/asan}/test-logs
    failed=()
    trap end_tests EXIT

    build_release all ebb_load ebb_floor unit_tests
    start_suite build "${suite[@]}" tests/{dev,monitoring}/*.test.js
    say "Unit tests"
    unit_tests build || failed+=("unit")
    build_sanitized build/asan address,undefined ebbd ebb unit_tests
    finish_suite build || failed+=("end-to-end")

    start_suite build/asan "${suite[@]}"
    say "Unit tests under ASan and UBSan"
    # The optimised build has run all the seeds of the model test.
    EBB_SEEDS=4 unit_tests build/asan || failed+=("unit(ASan)")
    say "Races under TSan"
    race_tests || failed+=("races(TSan)")
    finish_suite build/asan || failed+=("end-to-end(ASan)")

    ((${#failed[@]} == 0)) && say "All tests passed"
}
