# shellcheck shell=bash
# ./dev fuzz

# fuzz_all [SECONDS [TARGETS]]: inputs that reach new code stay in build/fuzz/corpus, and findings in build/fuzz.
fuzz_all() {
    local seconds=${1:-10} targets=("${@:2}") source target corpus=build/fuzz/corpus
    if ((${#targets[@]} == 0)); then
        for source in tests/fuzz/*_fuzz.c; do
            targets+=("$(basename "$source" _fuzz.c)")
        done
    fi
    need_packages clang libclang-rt-dev
    need_node
    configure build/fuzz -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
        -DEBB_SANITIZE=address,undefined,fuzzer-no-link
    ninja -C build/fuzz ebbd "${targets[@]/%/_fuzz}"
    EBBD=$PWD/build/fuzz/ebbd node tests/fuzz/seeds.js "$corpus"
    for target in "${targets[@]}"; do
        say "Fuzzing $target for $seconds s"
        rm -rf build/fuzz/data
        EBB_FUZZ_DATA=build/fuzz/data EBB_FUZZ_SETUP=$corpus/setup \
            "build/fuzz/tests/${target}_fuzz" -max_total_time="$seconds" -timeout=20 \
            -rss_limit_mb=4096 -max_len=4096 -dict="$corpus/dictionary" -artifact_prefix="build/fuzz/$target-" \
            -verbosity=0 -print_final_stats=1 "$corpus/$target" ||
            fail "the $target fuzzer found something; its input is build/fuzz/$target-*"
    done
}
