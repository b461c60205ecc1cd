#include "expiry/reaper.h"

#include "base/clock.h"
#include "data/sweep.h"
#include "doc/builder.h"

enum {
    TURN_US = 100000,
    BUSY_US_AN_OPERATION = 1000, /* Fewer operations than this leave a core free. */
    /* With live traffic the reaper starts by pausing as long as it works. The pause shrinks to nothing as a pass
     * grows this old. */
    PATIENCE_US = 1000000,
};

struct pass {
    struct reaper *reaper;
    struct operation *op;
    int64_t started_us;
    uint32_t operations_seen;
    bool more;
    int64_t next_ms;
};

/* The delete statement that a user would write for the same documents. */
static struct slice describe(const struct index *index, int64_t until_ms, struct arena *arena) {
    struct builder command = builder_document(arena);
    builder_open_document(&command, "q");
    builder_open_field(&command, index->fields[0].path.text, BSON_TYPE_DOCUMENT);
    builder_add(&command, "$lte", value_date(add_saturating(until_ms, -index_deadline_of_date(index, 0))));
    builder_close(&command);
    builder_close(&command);
    builder_add(&command, "hint", value_text(index->name));
    builder_add(&command, "limit", value_int32(0));
    return builder_finish(&command);
}

/* R2. */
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

/* R1. */
static bool take_turn(struct pass *pass, struct collection *collection, const struct schema *schema,
                      const struct index *index, int64_t until_ms, struct error *err) {
    struct operation *op = pass->op;
    struct arena arena = {0};
    struct expiry_removal removal = {
        .ns = schema->ns, .index_name = index->name, .command = describe(index, until_ms, &arena)};
    operation_describe(op, "remove", removal.ns, removal.command);
    op->counts = (struct operation_counts){0};
    int64_t started_us = clock_steady_us();
    struct sweep_result step = {.more = true};
    bool ok = true;
    while (ok && step.more && removal.duration_us < TURN_US) {
        int64_t step_started_us = clock_steady_us();
        ok = operation_check_now(op, err) && sweep_step(op, collection, index->id, until_ms, &step, err);
        removal.documents += ok ? step.documents : 0;
        if (ok && step.more) {
            pace(pass, clock_steady_us() - step_started_us);
        }
        removal.duration_us = clock_steady_us() - started_us;
    }
    pass->more |= step.more;
    removal.counts = op->counts;
    report(pass, &removal);
    operation_describe(op, "none", "", (struct slice){0});
    arena_free(&arena);
    return ok;
}

/* A failure in one collection keeps no other from its turn. */
static bool run_round(struct pass *pass, struct error *err) {
    struct engine *engine = pass->reaper->engine;
    struct arena arena = {0};
    struct collection_list collections = catalog_list_unsorted(engine, &arena);
    int64_t until_ms = horizon_removal_limit(engine_horizon(engine));
    bool ok = true;
    pass->more = false;
    pass->next_ms = DEADLINE_NEVER;
    for (size_t c = 0; c < collections.count; c++) {
        const struct schema *schema = collection_schema(collections.items[c]);
        for (size_t i = 0; schema->expires && i < schema->index_count; i++) {
            const struct index *index = &schema->indexes[i];
            if (deadline_has_passed(sweep_index_deadline(index), until_ms)) {
                ok = take_turn(pass, collections.items[c], schema, index, until_ms, err) && ok;
            }
        }
        pass->next_ms = min_int64(pass->next_ms, sweep_next_deadline(schema));
        schema_release(schema);
    }
    arena_free(&arena);
    return ok;
}

bool reaper_pass(struct reaper *reaper, struct operation *op, int64_t *next_ms, struct error *err) {
    operation_begin(op, "none", "", (struct slice){0});
    struct pass pass = {
        .reaper = reaper,
        .op = op,
        .started_us = clock_steady_us(),
        .operations_seen = operations_begun(op->registry),
        .more = true,
    };
    bool ok = true;
    while (ok && pass.more) {
        ok = run_round(&pass, err);
    }
    ok = ok && sweep_settle(op, reaper->engine, err);
    reaper->passes++;
    *next_ms = pass.next_ms;
    operation_end(op);
    return ok;
}
