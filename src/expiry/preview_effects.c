#include "expiry/preview_effects.h"

#include "data/rules/roll_up.h"
#include "data/schema/rule_index.h"
#include "data/ttl/evict.h"
#include "data/write/cascade.h"
#include "doc/builder.h"
#include "doc/match/match.h"

enum { PARENT_BYTES_MAX = 256 * KIB };

struct run {
    struct operation *op;
    const struct schema *schema;
    struct rule_effects *effects;
    struct collection *targets[RULES_MAX]; /* For each effect; NULL where there is none. */
    const struct schema *target_schemas[RULES_MAX];
    struct seen counted[RULES_MAX]; /* For cascade_count(). */
    bool counts_children;

    struct arena scratch;        /* For one document. */
    struct arena parents;        /* Those that are due, and whose children are yet to be counted: */
    struct buffer parent_items;  /* of struct outbox_item. */
    struct collection_size left; /* What the lifetime would leave, */
    int64_t first_left_ms;       /* and the earliest date in that. */
};

static void add_effect(struct run *run, struct engine *engine, const struct expiry_rule *rule) {
    size_t at = run->effects->count++;
    const char *ns =
        rule->target != NULL ? arena_format(&run->scratch, "%s.%s", run->schema->database, rule->target) : NULL;
    run->targets[at] = ns != NULL ? catalog_find(engine, ns) : NULL;
    const struct schema *target = run->target_schemas[at] =
        run->targets[at] != NULL ? collection_schema(run->targets[at]) : NULL;
    bool cascades = rule->kind == RULE_CASCADE && target != NULL;
    run->effects->items[at] = (struct rule_effect){
        .rule = rule, .scans_target = cascades && cascade_index(rule, run->schema->collation, target) == NULL};
    run->counts_children |= cascades;
}

static bool count_children(struct run *run, struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && run->parent_items.size > 0 && i < run->effects->count; i++) {
        struct rule_effect *effect = &run->effects->items[i];
        if (effect->rule->kind == RULE_CASCADE && run->targets[i] != NULL && !effect->scans_target) {
            struct delivery parents = {.op = run->op,
                                       .rule = effect->rule,
                                       .collation = run->schema->collation,
                                       .items = BUFFER_ITEMS(&run->parent_items, struct outbox_item),
                                       .count = BUFFER_COUNT(&run->parent_items, struct outbox_item)};
            ok = cascade_count(&parents, run->targets[i], &run->counted[i], err);
            effect->documents += parents.documents;
            arena_free(&parents.arena);
        }
    }
    run->parent_items.size = 0;
    arena_reset(&run->parents);
    return ok;
}

static bool count_misfit(struct run *run, size_t at, struct slice document, struct error *err) {
    struct rule_effect *effect = &run->effects->items[at];
    const struct schema *target = run->target_schemas[at];
    bool fits =
        effect->rule->kind != RULE_ROLL_UP || !roll_up_is_misfit(effect->rule, document, &run->scratch, run->op);
    bool validates =
        effect->rule->kind == RULE_ARCHIVE && target != NULL && target->validator != NULL && !target->validation_warns;
    bool ok = !validates || match_validate(target->validator, document, &run->scratch, run->op, &fits, err);
    effect->misfits += !fits;
    return ok;
}

static bool visit(void *context, struct preview_sight sight, struct error *err) {
    struct run *run = context;
    arena_reset(&run->scratch);
    for (size_t i = 0; sight.date_ms != INT64_MAX && i < run->effects->count; i++) {
        if (!count_misfit(run, i, sight.document, err)) {
            return false;
        }
    }
    if (!sight.is_due) {
        run->left.documents++;
        run->left.bytes += (int64_t)sight.document.size;
        run->first_left_ms = min_int64(run->first_left_ms, sight.date_ms);
    } else if (run->counts_children) {
        *BUFFER_PUSH(&run->parent_items, struct outbox_item) = (struct outbox_item){
            .document = document_with(&run->parents, document_empty(), "_id", document_get(sight.document, "_id"))};
    }
    return run->parents.size < PARENT_BYTES_MAX || count_children(run, err);
}

static bool finish(struct run *run, struct collection *collection, struct preview *out, struct error *err) {
    struct rule_effects *effects = run->effects;
    bool ok = count_children(run, err);
    for (struct rule_effect *effect = effects->items; ok && effect < effects->items + effects->count; effect++) {
        if (effect->rule->kind == RULE_EVICT) {
            struct collection_size size = run->left;
            ok = evict_foresee(run->op, collection, effect->rule, run->first_left_ms, &size, err);
            effect->documents = min_int64(run->left.documents - size.documents, out->later);
            out->later -= effect->documents;
            out->due += effect->documents;
            out->due_bytes += run->left.bytes - size.bytes;
        }
    }
    for (struct rule_effect *effect = effects->items; effect < effects->items + effects->count; effect++) {
        if (effect->rule->kind == RULE_ARCHIVE || effect->rule->kind == RULE_ROLL_UP) {
            effect->documents = out->due;
        }
    }
    return ok;
}

bool preview_with_effects(struct operation *op, struct collection *collection, const struct schema *schema,
                          struct slice spec, struct preview *out, struct rule_effects *effects, struct error *err) {
    struct run run = {.op = op, .schema = schema, .effects = effects, .first_left_ms = INT64_MAX};
    effects->count = 0;
    /* A notAfter counts for the index that slides, but gives no order in which to evict. */
    const char *slid = rule_index_slides(spec);
    struct slice name = slid != NULL ? slice_from_text(slid) : document_get(spec, "name").bytes;
    uint32_t kinds = RULES_WITH_TARGETS | (slid != NULL ? 0 : RULE_BIT(RULE_EVICT));
    FOR_EACH_RULE (rule, schema->rules) {
        if (rule_is(rule, kinds) && rule->index != NULL && slice_is(name, rule->index_name)) {
            add_effect(&run, collection_engine(collection), rule);
        }
    }
    bool ok = preview_rule(op, collection, spec, effects->count > 0 ? visit : NULL, &run, out, err) &&
              finish(&run, collection, out, err);
    for (size_t i = 0; i < effects->count; i++) {
        schema_release(run.target_schemas[i]);
        collection_release(run.targets[i]);
        seen_free(&run.counted[i]);
    }
    arena_free(&run.scratch);
    arena_free(&run.parents);
    buffer_free(&run.parent_items);
    return ok;
}
