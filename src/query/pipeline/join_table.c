#include "query/pipeline/join_table.h"

#include <stdlib.h>

#include "doc/key.h"
#include "query/find.h"
#include "query/pipeline/join.h"

/* Whether the table would find what a filter for these values finds. Null and arrays match by rules of their own. */
static bool serves(const struct join_table *table, const struct value *values, size_t count) {
    for (size_t i = 0; i < table->field->count; i++) {
        if (table->field->parts[i].position >= 0) {
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (value_is_nullish(values[i]) || values[i].type == BSON_TYPE_ARRAY) {
            return false;
        }
    }
    return true;
}

static void add_row(struct join_table *table, struct row row, struct arena *scratch) {
    size_t position = BUFFER_COUNT(&table->rows, struct slice);
    *BUFFER_PUSH(&table->rows, struct slice) = arena_copy(&table->arena, row.document);
    struct buffer values = {.arena = scratch};
    struct buffer key = {.arena = scratch};
    join_add_values(table->field, row.document, &values);
    for (size_t i = 0; i < BUFFER_COUNT(&values, struct value); i++) {
        key.size = 0;
        key_add(&key, BUFFER_ITEMS(&values, struct value)[i], table->collation);
        const struct key_entry *entry = key_table_find(&table->index, buffer_slice(&key));
        struct buffer *positions = entry != NULL ? entry->value : ARENA_NEW(&table->arena, struct buffer);
        if (entry == NULL) {
            positions->arena = &table->arena;
            key_table_add(&table->index, buffer_slice(&key), positions);
        }
        *BUFFER_PUSH(positions, size_t) = position;
    }
}

/* It succeeds but leaves the table unused if the collection takes too much memory, or if reading it fails: a view or a
 * restriction may fail on a document that no question asks for. Any other failure meets the plain query too. */
static bool load(struct join_table *table, const struct scope *scope, struct error *err) {
    struct source *source = NULL;
    bool ok = scope_open_nested(scope, PLACE_LOOKUP, table->from, (struct slice){0}, table->stages, &source, err);
    table->rows = (struct buffer){.arena = &table->arena};
    table->index = (struct key_table){.arena = &table->arena};
    struct arena scratch = {0};
    struct row row;
    while (ok && !table->loaded && table->arena.size <= scope->spec->group_memory_bytes &&
           (ok = source_next(source, scope->env.op, &row, err))) {
        table->loaded = row_is_end(row);
        if (!table->loaded) {
            arena_reset(&scratch);
            add_row(table, row, &scratch);
        }
    }
    arena_free(&scratch);
    source_close(source);
    if (!table->loaded) {
        join_table_unload(table);
        table->use = TABLE_UNUSED;
    }
    return ok || operation_check_now(scope->env.op, err);
}

void join_table_unload(struct join_table *table) {
    arena_free(&table->arena);
    table->loaded = false;
}

struct table_source {
    struct source base;
    const struct join_table *table;
    struct buffer positions; /* Ascending, perhaps with repeats. */
    size_t next;
};

static bool table_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct table_source *found = (struct table_source *)source;
    const size_t *positions = BUFFER_ITEMS(&found->positions, size_t);
    while (found->next < BUFFER_COUNT(&found->positions, size_t)) {
        size_t i = found->next++;
        if (i == 0 || positions[i] != positions[i - 1]) {
            *out = row_derived(BUFFER_ITEMS(&found->table->rows, struct slice)[positions[i]]);
            return operation_check(op, err);
        }
    }
    *out = (struct row){0};
    return true;
}

static int compare_positions(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

/* The rows that hold one of the values, in the order they were loaded. */
static struct source *open_rows(const struct join_table *table, const struct value *values, size_t count,
                                struct arena *arena) {
    static const struct source_type type = {.next = table_next};
    struct table_source *found = ARENA_NEW(arena, struct table_source);
    *found = (struct table_source){.base.type = &type, .table = table, .positions.arena = arena};
    struct key_table asked = {.arena = arena}; /* So that a value given many times adds its rows once. */
    struct buffer key = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        key.size = 0;
        key_add(&key, values[i], table->collation);
        const struct key_entry *entry = key_table_find(&table->index, buffer_slice(&key));
        if (entry != NULL && key_table_find(&asked, buffer_slice(&key)) == NULL) {
            key_table_add(&asked, buffer_slice(&key), NULL);
            buffer_add(&found->positions, buffer_slice(entry->value));
        }
    }
    if (asked.count > 1 && found->positions.data != NULL) {
        qsort(found->positions.data, BUFFER_COUNT(&found->positions, size_t), sizeof(size_t), compare_positions);
    }
    return &found->base;
}

bool join_table_ask(struct join_table *table, const struct scope *scope, struct join_question question,
                    struct source **out, struct error *err) {
    bool is_served = table->use != TABLE_UNUSED && serves(table, question.values, question.count);
    if (is_served && table->use == TABLE_WANTED && !table->loaded && !load(table, scope, err)) {
        return false;
    }
    if (is_served && table->loaded) {
        *out = open_rows(table, question.values, question.count, scope->env.arena);
        return true;
    }
    struct slice stages = table->use == TABLE_UNUSED && table->narrowed.size > 0 ? table->narrowed : table->stages;
    if (!scope_open_nested(scope, PLACE_LOOKUP, table->from, question.filter, stages, out, err)) {
        return false;
    }
    if (is_served && table->use == TABLE_UNDECIDED) {
        const char *plan = find_summary(*out, scope->env.arena);
        table->use = plan != NULL && strcmp(plan, "COLLSCAN") == 0 ? TABLE_WANTED : TABLE_UNUSED;
    }
    return true;
}
