/* dropIndexes and listIndexes. */
#include "base/bytes.h"
#include "command/core/batch.h"
#include "command/core/listing.h"
#include "command/core/subject.h"
#include "command/ddl/index_pattern.h"
#include "data/ddl/alter.h"

enum { ERROR_DROPPING_CLUSTERED_INDEX = 5979800 };

struct drop_indexes_args {
    struct value choice;
    bool purges;
};

static const struct option_spec drop_indexes_options[] = {
    {"index", OPTION_VALUE, offsetof(struct drop_indexes_args, choice), .required = true},
    {"purge", OPTION_BOOL, offsetof(struct drop_indexes_args, purges)},
    {0},
};

struct drop_plan {
    bool drops[INDEXES_MAX]; /* By position in the schema. */
    bool drops_all;
};

/* An index that is not there counts as dropped. */
static bool choose_index(const struct schema *schema, const struct index *index, struct drop_plan *plan,
                         struct error *err) {
    if (index == &schema->indexes[0]) {
        return error_set(
            err, schema_first_counted_index(schema) > 0 ? ERROR_DROPPING_CLUSTERED_INDEX : ERROR_INVALID_OPTIONS,
            "the index on %s cannot be dropped", schema->series != NULL ? "the time field" : "_id");
    }
    if (index != NULL && index->rule != NULL) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "\"%s\" is the index of an expiry rule; change expiryRules instead", index->name);
    }
    if (index != NULL) {
        plan->drops[index - schema->indexes] = true;
    }
    return true;
}

static bool choose_by_name(const struct schema *schema, struct value name, struct drop_plan *plan, struct error *err) {
    if (name.type != BSON_TYPE_UTF8) {
        return options_refuse_type("dropIndexes", "index", "a name, a list of names or a key pattern", name, err);
    }
    return choose_index(schema, schema_index_named(schema, name.bytes), plan, err);
}

static bool plan_drop(const struct schema *schema, struct value choice, struct drop_plan *plan, struct error *err) {
    /* As in mongod, a "*" further down a list is only a name that no index has. */
    struct value first = choice.type == BSON_TYPE_ARRAY ? document_at(choice.bytes, 0) : choice;
    *plan = (struct drop_plan){.drops_all = value_identical(first, value_text("*"))};
    for (size_t i = 1; plan->drops_all && i < schema->index_count; i++) {
        plan->drops[i] = schema->indexes[i].rule == NULL;
    }
    if (choice.type == BSON_TYPE_DOCUMENT) {
        const struct index *index = NULL;
        return index_find_by_pattern(schema, choice.bytes, &index, err) && choose_index(schema, index, plan, err);
    }
    if (choice.type != BSON_TYPE_ARRAY) {
        return choose_by_name(schema, choice, plan, err);
    }
    FOR_EACH_FIELD (name, choice.bytes) {
        if (!choose_by_name(schema, name.value, plan, err)) {
            return false;
        }
    }
    return true;
}

static bool drop_chosen(struct alter *alter, struct value choice, struct error *err) {
    struct drop_plan plan;
    struct index_edit edits[INDEXES_MAX];
    size_t count = 0;
    if (!plan_drop(alter->schema, choice, &plan, err)) {
        return false;
    }
    for (size_t i = 0; i < alter->schema->index_count; i++) {
        if (plan.drops[i]) {
            edits[count++] = (struct index_edit){.id = alter->schema->indexes[i].id};
        }
    }
    return count == 0 || alter_apply(alter, (struct slice){0}, edits, count, err);
}

static bool drop_indexes_run(struct request *request, const void *arguments, struct error *err) {
    const struct drop_indexes_args *args = arguments;
    struct value choice = args->choice;
    struct subject subject;
    struct drop_plan plan;
    if (!subject_require(request, request->ns, &subject, err) || !plan_drop(subject.schema, choice, &plan, err)) {
        return false;
    }
    builder_add(&request->reply, "nIndexesWas", value_int32(subject_index_count(subject.schema)));
    if (plan.drops_all) {
        builder_add(&request->reply, "msg", value_text("every index but that on _id was dropped"));
    }
    bool drops_any = false;
    for (size_t i = 0; i < subject.schema->index_count; i++) {
        const struct index *index = &subject.schema->indexes[i];
        drops_any |= plan.drops[i];
        if (plan.drops[i] && index->state != INDEX_READY) {
            alter_abort_build(subject.collection, slice_from_text(index->name));
        }
    }
    if (!drops_any) {
        return true;
    }
    struct alter alter;
    if (!alter_begin(request->op, subject.collection, &alter, err)) {
        return false;
    }
    alter.purges = args->purges;
    bool ok = drop_chosen(&alter, choice, err);
    alter_end(&alter);
    return ok;
}

struct list_indexes_args {
    struct slice cursor;
    bool shows_builds;
    bool wraps_specs;
};

static const struct option_spec list_indexes_options[] = {
    {"cursor", OPTION_DOCUMENT, offsetof(struct list_indexes_args, cursor)},
    {"includeBuildUUIDs", OPTION_FLAG, offsetof(struct list_indexes_args, shows_builds), .unstable = true},
    {"includeIndexBuildInfo", OPTION_FLAG, offsetof(struct list_indexes_args, wraps_specs), .unstable = true},
    {0},
};

/* A build has no UUID of its own, so it gets its collection's, ending in its index's id. */
static struct slice describe_index(struct arena *arena, const struct list_indexes_args *args,
                                   const struct schema *schema, const struct index *index) {
    bool is_ready = index->state == INDEX_READY;
    if (is_ready ? !args->wraps_specs : !args->wraps_specs && !args->shows_builds) {
        return is_ready ? index->spec : (struct slice){0};
    }
    uint8_t uuid[SCHEMA_UUID_SIZE];
    memcpy(uuid, schema->uuid, sizeof uuid);
    store_be32(uuid + sizeof uuid - sizeof index->id, index->id);
    struct value build =
        is_ready ? value_missing() : value_binary(arena, BSON_SUBTYPE_UUID, slice_of(uuid, sizeof uuid));
    struct slice entry = document_with(arena, document_empty(), "spec", value_document(index->spec));
    return is_ready || args->shows_builds
               ? document_with(arena, entry, "buildUUID", build)
               : document_with(arena, entry, "indexBuildInfo",
                               value_document(document_with(arena, document_empty(), "buildUUID", build)));
}

static bool list_indexes_run(struct request *request, const void *arguments, struct error *err) {
    const struct list_indexes_args *args = arguments;
    if (args->shows_builds && args->wraps_specs) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "listIndexes takes includeBuildUUIDs or includeIndexBuildInfo, not both");
    }
    struct subject subject = subject_find(request, request->ns);
    int64_t batch_size = 0;
    if (!listing_read_batch_size(request, args->cursor, &batch_size, err) ||
        !subject_refuse_view(request, subject, err)) {
        return false;
    }
    if (subject.collection == NULL) {
        return error_set(err, ERROR_NAMESPACE_NOT_FOUND, "ns does not exist: %s", request->ns);
    }
    struct builder specs = builder_array(request->arena);
    for (size_t i = subject.schema->series != NULL; i < subject.schema->index_count; i++) {
        struct slice entry = describe_index(request->arena, args, subject.schema, &subject.schema->indexes[i]);
        if (entry.size > 0 && subject.schema->indexes[i].rule == NULL) {
            builder_push(&specs, value_document(entry));
        }
    }
    return batch_reply_array(request, request->ns, builder_finish(&specs), batch_size, err);
}

const struct command command_drop_indexes = {.name = "dropIndexes",
                                             .alias = "deleteIndexes",
                                             .run = drop_indexes_run,
                                             .options = drop_indexes_options,
                                             .args_size = sizeof(struct drop_indexes_args),
                                             .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                                      COMMAND_TAKES_UUID};
const struct command command_list_indexes = {.name = "listIndexes",
                                             .run = list_indexes_run,
                                             .options = list_indexes_options,
                                             .args_size = sizeof(struct list_indexes_args),
                                             .flags = COMMAND_ON_COLLECTION | COMMAND_STABLE_API};
