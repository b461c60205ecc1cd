/* Sends random histories of commands, and holds the answers against the model in support/model.h.
 *
 * EBB_SEED and EBB_SEEDS choose the first seed and how many are run. */
#include "support/model.h"

enum { STEPS = 700 };

static const struct {
    model_action *act;
    int32_t weight;
} actions[] = {
    {insert_one, 18}, {replace_or_delete, 22}, {insert_bulk, 9},         {refresh_range, 5}, {modify_first, 6},
    {run_query, 16},  {open_cursor, 8},        {continue_cursor, 8},     {step_clock, 22},   {reap, 9},
    {steer, 4},       {change_ttl_index, 8},   {toggle_unique_index, 3}, {change_mode, 4},   {restart, 1},
    {transact, 14},   {read_from_index, 4},
};

static model_action *choose_action(struct model *m) {
    int32_t total = 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        total += actions[i].weight;
    }
    size_t chosen = 0;
    for (int32_t roll = below(m, total); roll >= actions[chosen].weight; chosen++) {
        roll -= actions[chosen].weight;
    }
    return actions[chosen].act;
}

static void run_seed(uint64_t seed, struct cases_met *met) {
    static struct model model;
    static struct model before;
    struct model *m = &model;
    *m = (struct model){.met = met, .seed = seed, .first_seed = seed, .lifetimes = {NO_INDEX, NO_INDEX, NO_INDEX}};
    m->served = served_open();
    m->f = &m->served->fixture;
    served_run(m->served, json("{'create': 'view', 'viewOn': 'c', 'pipeline': [{'$unset': 'key'}]}"));
    for (m->step = 0; m->step < STEPS; m->step++) {
        model_action *act = choose_action(m);
        if (m->step % 2 == 0) {
            fixture_seem_quiet(m->f);
        }
        before = *m;
        act(m);
        note_deaths(m);
        memcpy(before.purges, m->purges, sizeof before.purges);
        note_removals(m, &before);
        m->taken_key = 0;
        m->removes_live = m->purges[AT] = m->purges[SEEN] = false;
        check_reads(m);
        arena_reset(&m->f->op.arena);
    }
    met->range_deletes += expiry_metrics(m->f->expiry).range_deletes;
    served_close(m->served);
}

static uint64_t setting(const char *name, uint64_t usual) {
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : usual;
}

TEST(random_histories_keep_the_expiry_contract) {
    struct cases_met met = {0};
    uint64_t first = setting("EBB_SEED", 1);
    for (uint64_t seed = first; seed < first + setting("EBB_SEEDS", 6); seed++) {
        run_seed(seed, &met);
    }
    if (getenv("EBB_SEEDS") == NULL) { /* A few seeds may miss a case. */
        assert_true(met.range_deletes > 0);
        assert_true(met.refusals > 0);
        assert_true(met.deaths_in_reads > 0);
        assert_true(met.candidates_passed_over > 0);
        assert_true(met.rows_refreshed > 0);
        assert_true(met.rows_expired > 0);
        assert_true(met.rows_replaced > 0);
        assert_true(met.commits > 0);
        assert_true(met.late_commits > 0);
        assert_true(met.deaths_unseen > 0);
        assert_true(met.windows_fetched > 0);
        assert_true(met.samples_drawn > 0);
        for (size_t i = 0; i < COUNT_OF(met.fetches_spared); i++) {
            assert_true(met.fetches_spared[i] > 0);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_histories_keep_the_expiry_contract)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
