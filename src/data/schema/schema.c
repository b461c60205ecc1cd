#include "data/schema/schema.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/schema/definition.h"
#include "data/schema/entry.h"
#include "data/schema/kind.h"
#include "data/schema/rule_index.h"
#include "data/schema/rules.h"
#include "data/schema/runtime.h"
#include "data/schema/timeseries.h"
#include "data/schema/trim_effect.h"
#include "doc/match/match.h"
#include "doc/number.h"

struct counted_schema {
    struct schema schema;
    atomic_int references;
    struct arena arena;
};

static int64_t integer_option(struct slice options, const char *name, int64_t absent) {
    struct value value = document_get(options, name);
    return value_is_number(value) ? number_to_saturated_int64(value) : absent;
}

static bool flag_option(struct slice options, const char *name) {
    return value_is_true(document_get(options, name));
}

/* Empty if the option is absent. */
static struct slice bytes_option(struct slice options, const char *name) {
    struct value value = document_get(options, name);
    return value_has_bytes(value) ? value.bytes : (struct slice){0};
}

static void release_runtime(void *resource) {
    struct index_runtime *runtime = resource;
    if (--runtime->references == 0) {
        buffer_free(&runtime->frontier.resume);
        buffer_free(&runtime->frontier.ranged);
        extent_free(&runtime->removed);
        for (size_t i = 0; i < STATISTICS_KIND_COUNT; i++) {
            statistics_pass_free(&runtime->statistics[i].last);
            statistics_pass_free(&runtime->statistics[i].next);
        }
        free(runtime);
    }
}

static struct index_activity *share_activity(const struct index *previous, struct arena *arena) {
    struct index_runtime *runtime = previous != NULL ? index_runtime(previous) : NULL;
    if (runtime == NULL) {
        runtime = memory_zeroed(sizeof *runtime);
        runtime->activity.since_ms = clock_wall_ms();
        runtime->frontier.written_ms = INT64_MIN;
    }
    runtime->references++;
    arena_defer(arena, release_runtime, runtime);
    return &runtime->activity;
}

static bool parse_fields(struct index *index, struct arena *arena, struct error *err) {
    index->field_count = document_count(index->pattern);
    ASSERT(index->field_count >= 1 && index->field_count <= INDEX_FIELDS_MAX);
    struct index_field *next = ARENA_ARRAY(arena, struct index_field, index->field_count);
    index->fields = next;
    FOR_EACH_FIELD (field, index->pattern) {
        bool descending = value_is_number(field.value) && number_sign(field.value) < 0;
        index->reversed = descending && index->field_count == 1;
        next->derived = field.value.type == BSON_TYPE_UTF8;
        next->descending = descending && index->field_count > 1;
        if (!path_parse(field.name, arena, &next++->path, err)) {
            return false;
        }
    }
    return true;
}

static const char *own_libraries(const struct index *index, struct arena *arena) {
    const char *collator = index->collation != NULL ? collation_version(index->collation) : NULL;
    if (index->kind->library == NULL) {
        return collator;
    }
    return collator != NULL ? arena_format(arena, "%s, %s", collator, index->kind->library()) : index->kind->library();
}

static bool parse_index(const struct index_definition *definition, struct arena *arena, struct index *index,
                        struct error *err) {
    struct slice spec = arena_copy(arena, definition->spec);
    *index = (struct index){
        .id = definition->id,
        .state = definition->state,
        .multikey = definition->multikey,
        .spec = spec,
        .name = arena_copy_text(arena, bytes_option(spec, "name")),
        .pattern = bytes_option(spec, "key"),
        .unique = flag_option(spec, "unique"),
        .prepares_unique = flag_option(spec, "prepareUnique"),
        .sparse = flag_option(spec, "sparse"),
        .hidden = flag_option(spec, "hidden"),
        .kind = index_kind_of(bytes_option(spec, "key")),
    };
    if (index->kind == NULL) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "index \"%s\" is of a kind that this version of Ebb lacks",
                         index->name);
    }
    index->lifetime_s = index_is_ordinary(index) ? integer_option(spec, "expireAfterSeconds", -1) : -1; /* KIND-2 */
    if (!steering_parse(arena_copy(arena, definition->removal), &index->steering, err)) {
        return false;
    }
    index->steering.shortening = definition->shortening;
    struct slice filter = bytes_option(spec, "partialFilterExpression");
    return parse_fields(index, arena, err) && rule_index_parse(index, arena, err) &&
           collation_parse(bytes_option(spec, "collation"), arena, &index->collation, err) &&
           (filter.size == 0 || match_parse_stored(filter, arena, index->collation, &index->filter, err)) &&
           (index->kind->parse == NULL || index->kind->parse(index, arena, err));
}

static bool parse_indexes(const struct definition *definition, const struct schema *previous, struct arena *arena,
                          struct schema *schema, struct error *err) {
    struct index *indexes = ARENA_ARRAY(arena, struct index, definition->index_count);
    schema->indexes = indexes;
    schema->index_count = definition->index_count;
    schema->series = timeseries_parse(schema->options, definition->indexes[0].spec, arena);
    for (size_t i = 0; i < definition->index_count; i++) {
        struct index *index = &indexes[i];
        if (!parse_index(&definition->indexes[i], arena, index, err)) {
            return false;
        }
        index->primary = i == 0 && !schema->capped && !schema->ids_collide && schema->series == NULL;
        index->clustered = i == 0 && schema->clustered;
        index->own_libraries = schema->series == NULL ? own_libraries(index, arena) : NULL;
        if (index->own_libraries != NULL) {
            const char *stored = definition->indexes[i].libraries;
            index->libraries = stored != NULL ? arena_copy_text(arena, slice_from_text(stored)) : index->own_libraries;
            schema->stale = schema->stale == NULL && index_is_stale(index) ? index : schema->stale;
        }
        index->unique |= i == 0 && schema->series == NULL;
        index->activity = share_activity(previous != NULL ? schema_index_with_id(previous, index->id) : NULL, arena);
        schema->steered |= steering_is_set(&index->steering);
    }
    for (size_t i = 0; i < definition->index_count; i++) {
        rule_index_await(&indexes[i], schema);
        schema->expires |= index_is_swept(&indexes[i]);
        indexes[i].trimmed = trim_effect_on(schema, &indexes[i]);
    }
    return true;
}

static bool parse_options(struct arena *arena, struct schema *schema, struct error *err) {
    struct slice options = schema->options;
    schema->clustered = flag_option(options, "clusteredIndex");
    schema->capped = flag_option(options, "capped");
    schema->keeps_images = flag_option(bytes_option(options, "changeStreamPreAndPostImages"), "enabled");
    schema->capped_bytes = integer_option(options, "size", 0);
    schema->capped_count = max_int64(integer_option(options, "max", 0), 0);
    if (bytes_option(options, "viewOn").size > 0) {
        schema->view_on = arena_copy_text(arena, bytes_option(options, "viewOn"));
        schema->view_pipeline = value_array(bytes_option(options, "pipeline")).bytes;
    }
    struct slice validator = bytes_option(options, "validator");
    struct slice level = bytes_option(options, "validationLevel");
    schema->validation_moderate = slice_is(level, "moderate");
    schema->validation_warns = slice_is(bytes_option(options, "validationAction"), "warn");
    return collation_parse(bytes_option(options, "collation"), arena, &schema->collation, err) &&
           (document_is_empty(validator) || slice_is(level, "off") ||
            match_parse_stored(validator, arena, schema->collation, &schema->validator, err));
}

bool schema_new(const struct definition *definition, const struct schema *previous, const struct schema **out,
                struct error *err) {
    struct counted_schema *counted = memory_zeroed(sizeof *counted);
    struct arena *arena = &counted->arena;
    struct schema *schema = &counted->schema;
    counted->references = 1;

    schema->ns = arena_copy_text(arena, slice_from_text(definition->ns));
    const char *dot = strchr(schema->ns, '.');
    ASSERT(dot != NULL);
    schema->database = arena_copy_text(arena, slice_of(schema->ns, (size_t)(dot - schema->ns)));
    schema->name = dot + 1;
    schema->options = arena_copy(arena, value_document(definition->options).bytes);
    schema->ids_collide = definition->ids_collide;
    memcpy(schema->uuid, definition->uuid, sizeof schema->uuid);

    if (!parse_options(arena, schema, err) || !parse_indexes(definition, previous, arena, schema, err) ||
        !rules_attach(schema, previous, arena, err)) {
        schema_release(schema);
        return false;
    }
    *out = schema;
    return true;
}

const struct schema *schema_retain(const struct schema *schema) {
    ((struct counted_schema *)schema)->references++;
    return schema;
}

void schema_release(const struct schema *schema) {
    struct counted_schema *counted = (struct counted_schema *)schema;
    if (counted != NULL && --counted->references == 0) {
        arena_free(&counted->arena);
        free(counted);
    }
}

static void release_schema(void *schema) {
    schema_release(schema);
}

void schema_keep(const struct schema *schema, struct arena *arena) {
    arena_defer(arena, release_schema, (void *)schema_retain(schema));
}

bool schema_check_keys(const struct schema *schema, struct error *err) {
    const struct index *index = schema->stale;
    return index == NULL ||
           error_set(err, ERROR_INCOMPATIBLE_COLLATION_VERSION,
                     "the keys of \"%s\" are for %s, but this server has %s; on a secondary, read from the primary "
                     "until both have the same libraries; otherwise see the log for why the rekey failed, and restart",
                     schema->ns, *index->libraries != '\0' ? index->libraries : "an unknown collator",
                     index->own_libraries);
}

const struct index *schema_index_named(const struct schema *schema, struct slice name) {
    for (size_t i = 0; i < schema->index_count; i++) {
        if (slice_is(name, schema->indexes[i].name)) {
            return &schema->indexes[i];
        }
    }
    return NULL;
}

const struct index *schema_index_with_id(const struct schema *schema, uint32_t id) {
    for (size_t i = 0; i < schema->index_count; i++) {
        if (schema->indexes[i].id == id) {
            return &schema->indexes[i];
        }
    }
    return NULL;
}

int64_t index_deadline_of_date(const struct index *index, int64_t date_ms) {
    if (index->clustered && date_ms < 0) {
        return DEADLINE_NEVER; /* As in MongoDB, a clustered collection keeps an _id from before 1970. */
    }
    return add_saturating(date_ms, min_int64(index->lifetime_s, INT64_MAX / 1000) * 1000);
}

int64_t index_date_of_deadline(const struct index *index, int64_t deadline_ms) {
    return add_saturating(deadline_ms, -index_deadline_of_date(index, 0));
}

int64_t index_deadline(const struct index *index, struct slice document) {
    return index_deadline_of_date(index, entries_earliest_date(index, document));
}

int64_t schema_deadline(const struct schema *schema, struct slice document) {
    int64_t deadline_ms = DEADLINE_NEVER;
    for (size_t i = 0; schema->expires && i < schema->index_count; i++) {
        if (index_expires(&schema->indexes[i])) {
            deadline_ms = min_int64(deadline_ms, index_deadline(&schema->indexes[i], document));
        }
    }
    return deadline_ms;
}
