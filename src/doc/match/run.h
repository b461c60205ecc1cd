/* doc/match/run.h: the state of one test of a document. Private to doc/match.
 *
 * So that the hot loop returns one plain answer, a failure is recorded here instead. From then on answers mean
 * nothing and every loop ends at its next step. */
#pragma once

#include "doc/match/match.h"
#include "doc/regex.h"

struct match_run {
    struct arena *scratch;
    struct operation *op;
    struct error *err;
    struct field lone_field; /* For match_test_field(), which passes a missing value as the document. */
    uint32_t steps;
    bool failed;
};

/* False once the run has failed or its operation has been killed. */
static inline bool match_run_step(struct match_run *run) {
    enum { STEPS_PER_CHECK = 256 };
    if (++run->steps % STEPS_PER_CHECK == 0 && run->op != NULL && !run->failed) {
        run->failed = !operation_check_now(run->op, run->err);
    }
    return !run->failed;
}

static inline bool match_run_regex(struct match_run *run, const struct regex *regex, struct slice text) {
    bool matched = false;
    run->failed = run->failed || !regex_test(regex, text, &matched, run->err);
    return matched;
}

/* Whether one value passes a node of a kind from MATCH_EQ to MATCH_SIZE. Arrays are not looked into. */
bool match_leaf_passes(struct match_run *run, const struct match *node, struct value value);
