#include "expiry/reaper.h"

#include "base/clock.h"
#include "data/core/outbox.h"
#include "data/core/state.h"
#include "data/schema/frontier.h"
#include "data/ttl/evict.h"
#include "data/ttl/held.h"
#include "data/ttl/sweep.h"
#include "doc/builder.h"

enum {
    TURN_US = 100000,
    /* With less than one operation in this time a core is free, and the reaper need not pause. */
    BUSY_US_AN_OPERATION = 1000,
    /* With live traffic the reaper starts by pausing as long as it works. The pause shrinks to nothing as a pass
     * grows this old. */
    PATIENCE_US = 1000000,
};

struct pass {
    struct reaper *reaper;
    struct operation *op;
    int64_t started_us;
    uint32_t operations_seen;
    bool resumes; /* It only goes on with what steering kept the last pass from removing. */
    bool more;
    bool has_failed; /* In some collection. */
    int64_t next_ms;
};

/* The delete statement that a user would write for the same documents, or the filter of the update. */
static struct slice describe(const struct index *index, int64_t until_ms, struct arena *arena) {
    struct builder command = builder_document(arena);
    builder_open_document(&command, "q");
    builder_open_field(&command, index->fields[0].path.text, BSON_TYPE_DOCUMENT);
    builder_add(&command, "$lte", value_date(index_date_of_deadline(index, until_ms)));
    builder_close(&command);
    builder_close(&command);
    builder_add(&command, "hint", value_text(index->name));
    builder_add(&command, "limit", value_int32(0));
    return builder_finish(&command);
}

/* REAPER-2. */
static void pace(struct pass *pass, int64_t worked_us) {
    uint32_t begun = operations_begun(pass->op->registry) - pass->operations_seen;
    bool busy = begun > 1 + worked_us / BUSY_US_AN_OPERATION;
    int64_t patience_us = PATIENCE_US - (clock_steady_us() - pass->started_us);
    if (busy && patience_us > 0) {
        alarm_snooze(sweep_alarm(pass->reaper->engine), worked_us * patience_us / PATIENCE_US);
    }
    pass->operations_seen = operations_begun(pass->op->registry);
}

static void report(struct pass *pass, const struct expiry_removal *removal) {
    struct reaper *reaper = pass->reaper;
    reaper->turns++;
    reaper->examined_documents += removal->counts.docs_examined;
    reaper->examined_keys += removal->counts.keys_examined;
    reaper->duration_us += removal->duration_us;
    if (removal->documents > 0 && reaper->observer != NULL) {
        reaper->observer(reaper->observer_context, pass->op, removal);
    }
}

/* Whether the targets of its rules must catch up first. The reaper then comes back as soon as it may. */
static bool awaits_couriers(struct pass *pass, const struct collection *collection, const struct schema *schema) {
    bool awaits = rules_include(schema, RULES_WITH_TARGETS) && outbox_is_congested(collection->engine, collection->id);
    if (awaits) {
        pass->next_ms = ALARM_NOW;
        pass->reaper->left_backlog = true;
    }
    return awaits;
}

/* REAPER-1. It removes what has expired by until_ms, or if `eviction` is not NULL, what is over the budget. */
static bool take_turn(struct pass *pass, struct collection *collection, const struct schema *schema,
                      const struct index *index, int64_t until_ms, struct eviction *eviction, struct error *err) {
    struct operation *op = pass->op;
    struct arena arena = {0};
    struct expiry_removal removal = {.ns = schema->ns,
                                     .index_name = index->name,
                                     .trims = index->trims,
                                     .command = eviction != NULL ? rules_find_budget(schema)->spec
                                                                 : describe(index, until_ms, &arena)};
    operation_describe(op, index->trims ? "update" : "remove", removal.ns, removal.command);
    op->counts = (struct operation_counts){0};
    int64_t started_us = clock_steady_us();
    struct sweep_result step = {.more = true};
    bool ok = true;
    while (ok && step.more && removal.duration_us < TURN_US) {
        if (awaits_couriers(pass, collection, schema)) {
            step.more = false;
            break;
        }
        int64_t step_started_us = clock_steady_us();
        ok = operation_check_now(op, err) &&
             (eviction != NULL ? evict_step(op, collection, eviction, &step, err)
                               : sweep_step(op, collection, index->id, (struct sweep_order){until_ms}, &step, err));
        removal.documents += ok ? step.documents : 0;
        if (ok && step.more) {
            pace(pass, clock_steady_us() - step_started_us);
        }
        removal.duration_us = clock_steady_us() - started_us;
    }
    pass->more |= ok && step.more;
    removal.counts = op->counts;
    report(pass, &removal);
    operation_describe(op, "none", "", (struct slice){0});
    arena_free(&arena);
    return ok;
}

static bool keep_budget(struct pass *pass, struct collection *collection, const struct schema *schema, int64_t now_ms,
                        struct error *err) {
    const struct expiry_rule *rule = evict_rule_exceeded(schema, collection_size(collection));
    if (rule == NULL) {
        return true;
    }
    int64_t ready_ms = steering_ready_ms(rule->index, HORIZON_NONE, now_ms); /* keepSeconds does not count. */
    bool ok = ready_ms > now_ms || take_turn(pass, collection, schema, rule->index, 0, &(struct eviction){0}, err);
    if (steering_is_set(&rule->index->steering) && evict_rule_exceeded(schema, collection_size(collection)) != NULL) {
        pass->reaper->left_backlog = true;
        pass->next_ms = min_int64(pass->next_ms, max_int64(ready_ms, now_ms));
    }
    return ok;
}

static bool serve_collection(struct pass *pass, struct collection *collection, int64_t until_ms, int64_t now_ms,
                             struct error *err) {
    const struct schema *schema = collection_schema(collection);
    bool others_have_more = pass->more;
    bool ok = true;
    pass->more = false;
    for (size_t i = 0; schema->expires && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        bool is_steered = steering_is_set(&index->steering);
        int64_t slack_ms = sweep_slack_ms(collection, index);
        int64_t deadline_ms = add_saturating(frontier_of_index(index), slack_ms);
        if (deadline_has_passed(deadline_ms, until_ms) &&
            (is_steered ? steering_ready_ms(index, deadline_ms, now_ms) <= now_ms
                        : !pass->resumes || rules_include(schema, RULES_WITH_TARGETS))) {
            ok = take_turn(pass, collection, schema, index, until_ms, NULL, err) && ok;
            deadline_ms = add_saturating(frontier_of_index(index), slack_ms);
        }
        pass->reaper->left_backlog |= is_steered && deadline_has_passed(deadline_ms, until_ms);
        pass->next_ms = min_int64(pass->next_ms, steering_ready_ms(index, deadline_ms, now_ms));
    }
    /* No live document makes room while expired ones are still leaving. */
    ok = ok && (pass->more || keep_budget(pass, collection, schema, now_ms, err));
    pass->more |= others_have_more;
    schema_release(schema);
    return ok && (pass->resumes || held_lower_limit(pass->op, collection, err));
}

static bool is_resting(const struct reaper *reaper, const struct collection *collection) {
    for (size_t i = 0; i < BUFFER_COUNT(&reaper->resting, uint32_t); i++) {
        if (BUFFER_ITEMS(&reaper->resting, uint32_t)[i] == collection->id) {
            return true;
        }
    }
    return false;
}

/* REAPER-3. False if the fault is not the collection's: the pass was killed, or this member is no longer primary. */
static bool rest_after_failure(struct pass *pass, const struct collection *collection, struct error *err) {
    struct reaper *reaper = pass->reaper;
    if (!operation_check_now(pass->op, err) || pass->op->term != operations_term(pass->op->registry)) {
        reaper->resting.size = 0;
        return false;
    }
    if (reaper->resting.size == 0) {
        reaper->rest_ends_us = clock_steady_us() + REAPER_RETRY_US;
    }
    *BUFFER_PUSH(&reaper->resting, uint32_t) = collection->id;
    pass->has_failed = true;
    return true;
}

static bool run_round(struct pass *pass, struct error *err) {
    struct reaper *reaper = pass->reaper;
    struct horizon *horizon = engine_horizon(reaper->engine);
    struct arena arena = {0};
    struct collection_list collections = catalog_list_unsorted(reaper->engine, &arena);
    if (!pass->resumes) {
        reaper->until_ms = horizon_removal_limit(horizon);
    }
    int64_t now_ms = horizon_clock_ms(horizon);
    bool ok = true;
    reaper->left_backlog = false;
    pass->more = false;
    pass->next_ms = DEADLINE_NEVER;
    if (clock_steady_us() >= reaper->rest_ends_us) {
        reaper->resting.size = 0;
    }
    for (size_t c = 0; ok && c < collections.count; c++) {
        struct collection *collection = collections.items[c];
        ok = is_resting(reaper, collection) || serve_collection(pass, collection, reaper->until_ms, now_ms, err) ||
             rest_after_failure(pass, collection, err);
    }
    arena_free(&arena);
    return ok;
}

static bool run_pass(struct reaper *reaper, struct operation *op, bool resumes, int64_t *next_ms, struct error *err) {
    operation_begin(op, "none", "", (struct slice){0});
    struct pass pass = {
        .reaper = reaper,
        .op = op,
        .started_us = clock_steady_us(),
        .operations_seen = operations_begun(op->registry),
        .resumes = resumes,
        .more = true,
    };
    bool ok = true;
    while (ok && pass.more) {
        ok = run_round(&pass, err);
    }
    ok = ok && held_release_horizon(op, reaper->engine, err);
    *next_ms = ok && reaper->resting.size == 0 ? pass.next_ms : ALARM_NOW;
    operation_end(op);
    return ok && !pass.has_failed;
}

bool reaper_pass(struct reaper *reaper, struct operation *op, int64_t *next_ms, struct error *err) {
    bool ok = run_pass(reaper, op, false, next_ms, err);
    reaper->passes++;
    return ok;
}

bool reaper_resume(struct reaper *reaper, struct operation *op, struct error *err) {
    int64_t next_ms = 0;
    return !reaper->left_backlog || run_pass(reaper, op, true, &next_ms, err);
}
