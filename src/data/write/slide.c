#include "data/write/slide.h"

#include "base/bytes.h"
#include "data/core/engine.h"
#include "data/core/workspace.h"
#include "data/schema/entry.h"
#include "data/schema/rules.h"
#include "doc/match/match.h"
#include "doc/update/delta.h"

enum { LIFETIME_PARTS = 10 };

struct sliding {
    struct operation *op;
    struct slide slide;
    int64_t now_ms;
    struct arena *arena;
    struct slice result;
    uint32_t slid; /* As due_rules() gives them. */
};

/* A bit for each rule, by its position, whose date is to be moved. */
static uint32_t due_rules(const struct schema *schema, struct slice document, int64_t now_ms) {
    _Static_assert(RULES_MAX <= 32, "each rule has a bit");
    uint32_t due = 0;
    FOR_EACH_RULE (rule, schema->rules) {
        if (rule->kind == RULE_SLIDE && rule->index != NULL) {
            int64_t slack_ms = max_int64(index_deadline_of_date(rule->index, 0) / LIFETIME_PARTS, 1);
            bool is_due = entries_earliest_date(rule->index, document) <= now_ms - slack_ms;
            due |= (uint32_t)is_due << (rule - schema->rules->items);
        }
    }
    return due;
}

/* Overwrites, in the container's own bytes, each earlier date that an index on the path holds. The container's depth
 * bounds the recursion. */
static void move_dates(struct value container, const struct path *path, size_t depth, int64_t now_ms) {
    bool is_array = container.type == BSON_TYPE_ARRAY;
    FOR_EACH_FIELD (field, container.bytes) {
        bool is_named = depth < path->count && slice_equal(field.name, path->parts[depth].name);
        size_t reached = depth + is_named;
        if (!is_named && (!is_array || field.value.type == BSON_TYPE_ARRAY)) {
            continue;
        }
        if (field.value.type == BSON_TYPE_DATE_TIME && reached == path->count && field.value.int64 < now_ms) {
            store_le64((uint8_t *)field.name.data + field.name.size + 1, (uint64_t)now_ms);
        } else if (field.value.type == BSON_TYPE_ARRAY ||
                   (field.value.type == BSON_TYPE_DOCUMENT && reached < path->count)) {
            move_dates(field.value, path, reached, now_ms);
        }
    }
}

static bool decide(void *context, struct slice current, struct arena *arena, struct write_decision *out,
                   struct error *err) {
    struct sliding *self = context;
    const struct schema *schema = self->slide.schema;
    bool matches = true;
    self->result = (struct slice){0};
    if (self->slide.filter != NULL && !match_test(self->slide.filter, current, arena, self->op, &matches, err)) {
        return false;
    }
    if (!matches) {
        return true;
    }
    self->result = arena_copy(self->arena, current);
    self->slid = due_rules(schema, current, self->now_ms); /* None, if another reader has been first. */
    FOR_EACH_RULE (rule, schema->rules) {
        if ((self->slid >> (rule - schema->rules->items) & 1) != 0) {
            move_dates(value_document(self->result), &rule->index->fields[0].path, 0, self->now_ms);
        }
    }
    out->action = WRITE_REPLACE;
    out->document = self->result;
    if (out->wants_description) {
        out->description = delta_describe_between(current, self->result, arena);
    }
    return true;
}

static bool may_write(const struct operation *op, struct engine *engine) {
    return (engine->replica == NULL || (op->term != 0 && engine_is_writable(engine))) &&
           (op->transaction == NULL || op->transaction->conflict != NULL);
}

bool slide_document(struct operation *op, struct slide slide, struct arena *arena, struct slice *document,
                    struct error *err) {
    struct engine *engine = slide.collection->engine;
    struct sliding self = {op, slide, horizon_clock_ms(engine->horizon), arena};
    if (due_rules(slide.schema, *document, self.now_ms) == 0 || !may_write(op, engine)) {
        return true;
    }
    /* slide_check() has seen to the validator. A document that failed it before is no reason for a read to fail. */
    struct write_options options = {.bypass_validation = true, .keeps_size = true};
    struct write_result result = {0};
    if (!write_modify(op, slide.collection, options, &slide.record, 1, decide, &self, &result, err) &&
        err->code != ERROR_NAMESPACE_NOT_FOUND) {
        return false;
    }
    *document = result.matched > 0 ? self.result : (struct slice){0};
    FOR_EACH_RULE (rule, slide.schema->rules) {
        rule->activity->documents += result.modified > 0 && (self.slid >> (rule - slide.schema->rules->items) & 1) != 0;
    }
    return true;
}
