#include "data/rules/roll_up.h"

#include "base/key_table.h"
#include "data/txn/transaction.h"
#include "data/write/write.h"
#include "doc/builder.h"
#include "doc/key.h"
#include "doc/number.h"
#include "doc/update/update.h"

enum {
    GROUPS_BYTES_MAX = 8 * MIB, /* Then they are written, and begun anew. */
    CONFLICTS_MAX = 16,
};

/* What some documents come to in one field. */
struct tally {
    int64_t count; /* Of the values that have counted. With none, the rest means nothing. */
    struct value value;
    int64_t date_ms;
};

struct group {
    struct value id;
    bool is_stored;
    struct tally tallies[];
};

struct roll_up {
    struct delivery *delivery;
    const struct expiry_rule *rule;
    const struct collation *id_collation; /* The target's. */
    struct arena arena;
    struct key_table groups; /* By record key. */
    struct buffer key;
    size_t from, to; /* The items of the next transaction. */
};

static struct value evaluate(const struct expr *expr, struct slice document, struct arena *arena, struct operation *op,
                             bool *misfit) {
    struct value value;
    struct error ignored;
    if (expr_evaluate(expr, document, arena, op, &value, &ignored) &&
        value_payload_size(value) <= ROLL_UP_VALUE_SIZE_MAX &&
        !(value_is_container(value) && document_is_deeper_than(value.bytes, ROLL_UP_VALUE_DEPTH_MAX))) {
        return value_is_nullish(value) ? value_null() : value;
    }
    *misfit = true;
    return value_null();
}

static struct value group_id_of(const struct expiry_rule *rule, struct slice document, struct arena *arena,
                                struct operation *op, bool *misfit) {
    struct value id = evaluate(rule->group_id, document, arena, op, misfit);
    if (id.type == BSON_TYPE_DOCUMENT && document_is_empty(id.bytes) && rule->group_id_field != NULL) {
        return value_document(document_with(arena, id.bytes, rule->group_id_field, value_null()));
    }
    struct slice stored;
    struct error ignored;
    if ((value_is_container(id) || id.type == BSON_TYPE_REGEX) &&
        !document_prepare_for_insert(document_with(arena, document_empty(), "_id", id), true, arena, &stored,
                                     &ignored)) {
        *misfit = true;
        return value_null();
    }
    return id;
}

bool roll_up_is_misfit(const struct expiry_rule *rule, struct slice document, struct arena *arena,
                       struct operation *op) {
    bool misfit = false;
    group_id_of(rule, document, arena, op, &misfit);
    for (size_t i = 0; i < rule->group_field_count; i++) {
        evaluate(rule->group_fields[i].argument, document, arena, op, &misfit);
    }
    return misfit;
}

static bool adds_numbers(enum roll_up_operator op) {
    return op == ROLL_UP_SUM || op == ROLL_UP_AVG;
}

static bool goes_by_date(enum roll_up_operator op) {
    return op == ROLL_UP_FIRST || op == ROLL_UP_LAST;
}

static struct tally tally_of(enum roll_up_operator op, struct value value, int64_t date_ms) {
    bool counts = adds_numbers(op) ? value_is_number(value) : goes_by_date(op) || !value_is_nullish(value);
    return (struct tally){counts, value, date_ms};
}

static bool replaces(enum roll_up_operator op, const struct tally *earlier, const struct tally *later,
                     const struct collation *collation) {
    if (goes_by_date(op)) {
        return (later->date_ms < earlier->date_ms) == (op == ROLL_UP_FIRST);
    }
    return value_compare(later->value, earlier->value, collation) == (op == ROLL_UP_MIN ? -1 : 1);
}

/* Copies into the arena what it keeps of `later`. */
static void add_tally(const struct roll_up *self, enum roll_up_operator op, struct tally *tally, struct tally later,
                      struct arena *arena) {
    if (later.count == 0) {
        return;
    }
    if (tally->count > 0 && adds_numbers(op)) {
        number_add(tally->value, later.value, &tally->value);
    } else if (tally->count == 0 || replaces(op, tally, &later, self->delivery->collation)) {
        tally->value = value_copy(arena, later.value);
        tally->date_ms = later.date_ms;
    }
    tally->count = add_saturating(tally->count, later.count);
}

/* NULL if there is none. It leaves the key in self->key. */
static struct group *find_group(struct roll_up *self, struct value id) {
    self->key.size = 0;
    key_add(&self->key, id, self->id_collation);
    const struct key_entry *entry = key_table_find(&self->groups, buffer_slice(&self->key));
    return entry != NULL ? entry->value : NULL;
}

/* Returns whether the document is a misfit. */
static bool add_item(struct roll_up *self, struct outbox_item item, struct arena *scratch) {
    const struct expiry_rule *rule = self->rule;
    bool misfit = false;
    struct value id = group_id_of(rule, item.document, scratch, self->delivery->op, &misfit);
    struct group *group = find_group(self, id);
    if (group == NULL) {
        group = arena_zeroed(&self->arena, sizeof *group + rule->group_field_count * sizeof(struct tally));
        group->id = value_copy(&self->arena, id);
        key_table_add(&self->groups, buffer_slice(&self->key), group);
    }
    for (size_t i = 0; i < rule->group_field_count; i++) {
        const struct roll_up_field *field = &rule->group_fields[i];
        struct value value = evaluate(field->argument, item.document, scratch, self->delivery->op, &misfit);
        add_tally(self, field->op, &group->tallies[i], tally_of(field->op, value, item.date_ms), &self->arena);
    }
    return misfit;
}

/* For $first and $last. A user's value counts as the earliest and has no state; that of a document without a date
 * counts as the latest and has null. Neither is stored as the least or greatest date, which some drivers cannot read.
 */
static int64_t date_of_state(struct value state) {
    return state.type == BSON_TYPE_DATE_TIME ? state.int64 : state.type == BSON_TYPE_NULL ? INT64_MAX : INT64_MIN;
}

static struct value state_of_date(int64_t date_ms) {
    return date_ms == INT64_MIN ? value_missing() : date_ms == INT64_MAX ? value_null() : value_date(date_ms);
}

/* What the group's document holds so far. */
static bool read_tally(const struct roll_up_field *field, struct slice stored, struct slice states, struct tally *out,
                       struct error *err) {
    struct value value = document_get(stored, field->name);
    struct value state = document_get(states, field->name);
    bool is_known = value_is_nullish(value) || value_is_number(value) || !adds_numbers(field->op);
    *out = tally_of(field->op, value, date_of_state(state));
    if (value_is_missing(value)) {
        out->count = 0;
    } else if (field->op == ROLL_UP_AVG && !value_is_nullish(value)) {
        struct slice parts = state.type == BSON_TYPE_DOCUMENT ? state.bytes : document_empty();
        out->value = document_get(parts, "sum");
        is_known = value_is_number(out->value) && number_to_exact_int64(document_get(parts, "count"), &out->count) &&
                   out->count > 0;
    }
    return is_known ||
           error_set(err, ERROR_TYPE_MISMATCH, "a group's field \"%s\" %s; correct or remove that field", field->name,
                     field->op == ROLL_UP_AVG ? "has no sum and count in " ROLL_UP_STATE_FIELD : "is not a number");
}

static struct value result_of(enum roll_up_operator op, struct tally tally) {
    if (tally.count == 0) {
        return op == ROLL_UP_SUM ? value_int32(0) : value_null();
    }
    if (op != ROLL_UP_AVG) {
        return tally.value;
    }
    return tally.value.type == BSON_TYPE_DECIMAL128
               ? value_decimal(decimal_divide(tally.value.decimal, decimal_from_int64(tally.count)))
               : value_double(number_to_double(tally.value) / (double)tally.count);
}

static struct value state_of(enum roll_up_operator op, struct tally tally, struct arena *arena) {
    if (op != ROLL_UP_AVG || tally.count == 0) {
        return goes_by_date(op) ? state_of_date(tally.date_ms) : value_missing();
    }
    struct builder state = builder_document(arena);
    builder_add(&state, "sum", tally.value);
    builder_add(&state, "count", value_integer(tally.count));
    return builder_finish_value(&state);
}

/* The fields of `stored` in their order, with the values that `changes` has for them, and then the other changes. */
static struct slice overlay_fields(struct slice stored, struct slice changes, struct arena *arena) {
    struct builder merged = builder_document(arena);
    FOR_EACH_FIELD (field, stored) {
        struct value changed = document_find(changes, field.name);
        builder_add_field(&merged, field.name, value_is_missing(changed) ? field.value : changed);
    }
    FOR_EACH_FIELD (field, changes) {
        builder_add_field(&merged, field.name,
                          value_is_missing(document_find(stored, field.name)) ? field.value : value_missing());
    }
    return builder_finish(&merged);
}

static bool add_to_stored(const struct roll_up *self, const struct group *group, struct slice stored,
                          struct arena *arena, struct slice *out, struct error *err) {
    struct value found = document_get(stored, ROLL_UP_STATE_FIELD);
    struct slice states = found.type == BSON_TYPE_DOCUMENT ? found.bytes : document_empty();
    struct builder results = builder_document(arena);
    struct builder new_states = builder_document(arena);
    for (size_t i = 0; i < self->rule->group_field_count; i++) {
        const struct roll_up_field *field = &self->rule->group_fields[i];
        struct tally tally;
        if (!read_tally(field, stored, states, &tally, err)) {
            return false;
        }
        add_tally(self, field->op, &tally, group->tallies[i], arena);
        builder_add(&results, field->name, result_of(field->op, tally));
        builder_add(&new_states, field->name, state_of(field->op, tally, arena));
    }
    if (new_states.level.count > 0) {
        builder_add(&results, ROLL_UP_STATE_FIELD,
                    value_document(overlay_fields(states, builder_finish(&new_states), arena)));
    }
    *out = overlay_fields(stored, builder_finish(&results), arena);
    return true;
}

static bool decide(void *context, struct slice current, struct arena *arena, struct write_decision *out,
                   struct error *err) {
    struct roll_up *self = context;
    struct group *group = find_group(self, document_get(current, "_id"));
    group->is_stored = true;
    out->action = WRITE_REPLACE;
    return add_to_stored(self, group, current, arena, &out->document, err);
}

static bool write_groups(struct roll_up *self, struct collection *target, struct error *err) {
    struct operation *op = self->delivery->op;
    struct slice *slices = ARENA_ARRAY(&self->arena, struct slice, self->groups.count);
    size_t count = 0;
    for (const struct key_entry *entry = self->groups.first; entry != NULL; entry = entry->next) {
        slices[count++] = slice_of(entry->key, entry->key_size);
    }
    bool ok = write_modify(op, target, (struct write_options){0}, slices, count, decide, self,
                           &(struct write_result){0}, err);
    count = 0;
    for (const struct key_entry *entry = self->groups.first; ok && entry != NULL; entry = entry->next) {
        const struct group *group = entry->value;
        ok = group->is_stored ||
             add_to_stored(self, group, document_with(&self->arena, document_empty(), "_id", group->id), &self->arena,
                           &slices[count++], err);
    }
    size_t inserted = 0;
    return ok && write_insert(op, target, (struct write_options){0}, slices, count, &inserted, err);
}

/* Begins new groups with the items from *next on, as many as fit, and moves that on. */
static bool gather(struct roll_up *self, size_t *next, int64_t *misfits, struct error *err) {
    struct arena scratch = {0};
    arena_reset(&self->arena);
    self->groups = (struct key_table){.arena = &self->arena};
    for (; *next < self->to && self->arena.size < GROUPS_BYTES_MAX; ++*next) {
        *misfits += add_item(self, self->delivery->items[*next], &scratch);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return operation_check_now(self->delivery->op, err); /* A kill makes evaluations fail, which is no misfit. */
}

static void stage_progress(void *context, struct store_batch *batch) {
    const struct roll_up *self = context;
    delivery_stage_progress(self->delivery, batch, self->from, self->to);
}

/* The first groups are gathered before the transaction begins, which leaves others less time to conflict with it. */
static bool try_transaction(struct roll_up *self, const struct collection *target, struct conflict *conflict,
                            struct error *err) {
    struct delivery *delivery = self->delivery;
    struct operation *op = delivery->op;
    struct transaction *transaction = NULL;
    size_t next = self->from;
    int64_t misfits = 0;
    if (!gather(self, &next, &misfits, err) ||
        !transaction_begin(op, delivery->engine, NULL, conflict, &transaction, err)) {
        return false;
    }
    op->transaction = transaction;
    struct collection *copy = catalog_find_for(op, delivery->engine, delivery->route.target_ns);
    bool ok = transaction_check(transaction, err) &&
              ((copy != NULL && copy->id == target->id) ||
               error_set(err, ERROR_NAMESPACE_NOT_FOUND, "\"%s\" has been dropped", delivery->route.target_ns)) &&
              write_groups(self, copy, err);
    while (ok && next < self->to) {
        ok = gather(self, &next, &misfits, err) && write_groups(self, copy, err);
    }
    collection_release(copy);
    op->transaction = NULL;
    ok = ok && transaction_commit_with(op, transaction, (struct event_transaction){0}, stage_progress, self, err);
    transaction_end(transaction);
    delivery->documents += ok ? (int64_t)(self->to - self->from) : 0;
    delivery->misfits += ok ? misfits : 0;
    return ok;
}

static bool commit_despite_conflicts(struct roll_up *self, const struct collection *target, struct error *err) {
    struct conflict conflict = {0};
    bool ok = try_transaction(self, target, &conflict, err);
    for (int conflicts = 1; !ok && err->code == ERROR_WRITE_CONFLICT && conflicts < CONFLICTS_MAX; conflicts++) {
        ok = try_transaction(self, target, &conflict, err);
    }
    buffer_free(&conflict.key);
    return ok;
}

/* Small documents may change large groups, so only a try can tell how many fit in a transaction, or in a Raft entry. */
static bool commit_all(struct roll_up *self, const struct collection *target, struct error *err) {
    for (size_t count = self->delivery->count; self->from < self->delivery->count;) {
        self->to = min_size(self->from + count, self->delivery->count);
        if (commit_despite_conflicts(self, target, err)) {
            self->from = self->to;
            continue;
        }
        count = (self->to - self->from) / 2;
        if (count == 0 || (err->code != ERROR_TRANSACTION_TOO_LARGE && err->code != ERROR_BSON_OBJECT_TOO_LARGE)) {
            return false;
        }
    }
    return true;
}

bool roll_up_write(struct delivery *delivery, struct collection *target, struct error *err) {
    const struct schema *schema = collection_schema(target);
    struct roll_up self = {.delivery = delivery, .rule = delivery->rule, .id_collation = schema->collation};
    bool ok = rule_check_target(delivery->rule, schema, err) && commit_all(&self, target, err);
    arena_free(&self.arena);
    buffer_free(&self.key);
    schema_release(schema);
    return ok;
}
