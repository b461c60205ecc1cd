/* What would not carry over, and what will never expire. Nothing here writes to either side. */
#include "base/text.h"
#include "bin/ebb/console.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/migrate/migration.h"

#define COLLECTION_OPTIONS                                                                                             \
    " capped size max clusteredIndex collation validator validationLevel validationAction viewOn pipeline timeseries " \
    "expireAfterSeconds changeStreamPreAndPostImages expiryRules "
#define INDEX_OPTIONS                                                                                                  \
    " key name unique sparse hidden prepareUnique partialFilterExpression expireAfterSeconds collation weights "       \
    "default_language language_override textIndexVersion 2dsphereIndexVersion coarsestIndexedLevel "                   \
    "finestIndexedLevel bits min max wildcardProjection "

struct check {
    struct migration *migration;
    struct arena *arena;
    const struct definition *definition;
    size_t count;
};

static void add_obstacle(struct check *check, const char *part, const char *cause) {
    console_say(stdout, "Would not carry over: %s, %s: %s", check->definition->ns, part, cause);
    check->count++;
}

/* Has the target parse a pipeline, which it does also for a collection that it lacks. */
static bool try_pipeline(struct check *check, const char *part, struct value pipeline, struct value collation,
                         struct error *err) {
    struct arena *arena = check->arena;
    const char *absent = "ebb.migration.absent";
    struct value command =
        DOCUMENT(arena, {"aggregate", value_text(absent)}, {"pipeline", pipeline}, {"collation", collation},
                 {"cursor", DOCUMENT(arena, {"batchSize", value_int32(0)})});
    struct scan scan = scan_command(&check->migration->target, check->definition->database, absent, command);
    struct slice none;
    bool ok = scan_batch(&scan, arena, &none, err);
    scan_close(&scan);
    if (!ok && (side_may_recover(err) || err->code == ERROR_UNAUTHORIZED)) {
        return false;
    }
    /* These come from the absence of the collection and its indexes. */
    if (!ok && err->code != ERROR_NAMESPACE_NOT_FOUND && err->code != ERROR_INDEX_NOT_FOUND &&
        err->code != ERROR_NO_QUERY_EXECUTION_PLANS) {
        add_obstacle(check, part, err->message);
    }
    return true;
}

static bool try_filter(struct check *check, const char *part, struct slice spec, const char *field, struct error *err) {
    struct value collation = document_get(spec, "collation");
    struct value filter = document_get(spec, field);
    struct value match = DOCUMENT(check->arena, {"$match", value_document(reply_part(spec, field))});
    return (value_is_missing(filter) && value_is_missing(collation)) ||
           try_pipeline(check, part, ARRAY(check->arena, match), collation, err);
}

static void check_names(struct check *check, const char *part, struct slice spec, const char *known) {
    FOR_EACH_FIELD (option, spec) {
        if (!text_lists_word(known, option.name)) {
            add_obstacle(check, part,
                         arena_format(check->arena, "Ebb has no option \"%.*s\"", SLICE_ARGS(option.name)));
        }
    }
}

static void check_index_for_ebb(struct check *check, const char *part, struct slice spec) {
    struct value lifetime = document_get(spec, "expireAfterSeconds");
    struct slice key = reply_part(spec, "key");
    bool is_special = false;
    check_names(check, part, spec, INDEX_OPTIONS);
    FOR_EACH_FIELD (field, key) {
        is_special |= field.value.type == BSON_TYPE_UTF8;
        if (field.value.type == BSON_TYPE_UTF8 && !text_lists_word(" text hashed 2d 2dsphere ", field.value.bytes)) {
            add_obstacle(check, part, "Ebb has no index of this kind");
        }
    }
    if (reply_number(spec, "textIndexVersion") == 1) {
        add_obstacle(check, part, "Ebb has no textIndexVersion 1; build the index again");
    }
    if (!value_is_missing(lifetime) && (is_special || document_count(key) > 1)) {
        add_obstacle(check, part,
                     "a TTL on such an index expires nothing, and Ebb refuses it; build the index without");
    } else if (!value_is_missing(lifetime) && (lifetime.type != BSON_TYPE_INT32 || lifetime.int32 < 0)) {
        add_obstacle(check, part, "its expireAfterSeconds is not from 0 to 2,147,483,647; set it with collMod");
    }
}

/* Rules that the source keeps though they cannot act, and that collMod would refuse at the very end. */
static void check_rules(struct check *check) {
    struct arena *arena = check->arena;
    FOR_EACH_FIELD (entry, reply_part(check->migration->report, "rules")) {
        struct slice rule = entry.value.bytes;
        if (!value_identical(document_get(rule, "ns"), value_text(check->definition->ns))) {
            continue;
        }
        const char *part = arena_format(arena, "the rule \"%s\"", reply_text(arena, rule, "name"));
        const char *ns = arena_format(arena, "%s.%s", check->definition->database, reply_text(arena, rule, "target"));
        const struct collection *target = collection_find(check->migration, ns);
        if (value_is_true(document_get(rule, "waiting"))) {
            add_obstacle(check, part, "it " RULE_LACKS_INDEX);
        } else if (target != NULL && target->exists && target->definition.kind != KIND_PLAIN) {
            add_obstacle(check, part, "it cannot write to a view, a capped collection or a time series");
        }
    }
}

static bool check_definition(struct check *check, struct error *err) {
    const struct definition *definition = check->definition;
    struct slice options = definition->options;
    bool is_for_ebb = check->migration->target.is_ebb;
    if (is_for_ebb && !text_is_valid(slice_from_text(definition->ns))) {
        add_obstacle(check, "its name", "it is not UTF-8; rename it");
        return true;
    }
    if (is_for_ebb) {
        check_names(check, "its options", options, COLLECTION_OPTIONS);
        check_rules(check);
    } else if (!value_is_missing(document_get(options, "expiryRules"))) {
        add_obstacle(check, "its options", "mongod has no expiryRules; lift them with collMod");
    }
    FOR_EACH_FIELD (index, definition->indexes) {
        const char *part =
            arena_format(check->arena, "the index \"%s\"", reply_text(check->arena, index.value.bytes, "name"));
        if (is_for_ebb) {
            check_index_for_ebb(check, part, index.value.bytes);
        }
        if (!try_filter(check, part, index.value.bytes, "partialFilterExpression", err)) {
            return false;
        }
    }
    return definition->kind == KIND_VIEW
               ? try_pipeline(check, "its pipeline", value_array(reply_part(options, "pipeline")),
                              document_get(options, "collation"), err)
               : try_filter(check, "its validator or collation", options, "validator", err);
}

/* An index's removal settings are not in its spec, and the expired documents that they keep cannot be read. So neither
 * is copied. */
static void check_steering(struct migration *migration) {
    struct arena *arena = &migration->scratch;
    FOR_EACH_FIELD (index, reply_part(migration->report, "indexes")) {
        struct slice removal = reply_part(index.value.bytes, "removal");
        if (!document_is_empty(removal)) {
            console_say(stdout,
                        "Note: %s, the index \"%s\": its removal settings %s stay behind, with what they hold back",
                        reply_text(arena, index.value.bytes, "ns"), reply_text(arena, index.value.bytes, "name"),
                        reply_json(arena, removal));
        }
    }
}

/* A user who may not read the parameter gets no note. */
static void check_brake(const struct side *side, const char *consequence, struct arena *arena) {
    struct value command = DOCUMENT(arena, {"getParameter", value_int32(1)}, {"ttlMonitorEnabled", value_int32(1)});
    struct slice reply;
    struct error ignored;
    if (side_run(side, "admin", command, arena, &reply, &ignored) &&
        !value_is_true(reply_get(reply, "ttlMonitorEnabled"))) {
        console_say(stdout, "Note: the %s has ttlMonitorEnabled false; %s", side->role, consequence);
    }
}

bool check_obstacles(struct migration *migration, size_t *count, struct error *err) {
    struct check check = {.migration = migration, .arena = &migration->scratch};
    bool ok = schema_read(migration, err);
    FOR_EACH_ENTRY (entry, &migration->collections) {
        const struct collection *collection = entry->value;
        check.definition = &collection->definition;
        ok = ok && (!collection->exists || check_definition(&check, err));
    }
    *count = check.count;
    check_steering(migration);
    check_brake(&migration->source, "what is past its deadline there will expire on the target at the end",
                check.arena);
    check_brake(&migration->target, "nothing will expire there until you set it to true", check.arena);
    return ok && (!migration->has_accounts || accounts_check(migration, err));
}

/* `spec` is an index's, or the options of a clustered collection. */
static bool list_dateless(struct migration *migration, const struct definition *definition, struct slice spec,
                          const char *field, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct value no_date = DOCUMENT(arena, {"$not", DOCUMENT(arena, {"$type", value_text("date")})});
    struct value type = DOCUMENT(arena, {"$type", value_text(arena_format(arena, "$%s", field))});
    struct value group = DOCUMENT(arena, {"_id", type}, {"count", DOCUMENT(arena, {"$sum", value_int32(1)})});
    struct value pipeline =
        ARRAY(arena, DOCUMENT(arena, {"$match", value_document(reply_part(spec, "partialFilterExpression"))}),
              DOCUMENT(arena, {"$match", DOCUMENT(arena, {field, no_date})}), DOCUMENT(arena, {"$group", group}),
              DOCUMENT(arena, {"$sort", DOCUMENT(arena, {"_id", value_int32(1)})}));
    struct value command =
        DOCUMENT(arena, {"aggregate", value_text(definition->name)}, {"pipeline", pipeline},
                 {"collation", document_get(spec, "collation")}, {"cursor", value_document(document_empty())});
    struct slice groups;
    if (!scan_all(scan_command(&migration->source, definition->database, definition->name, command), arena, &groups,
                  err)) {
        return false;
    }
    FOR_EACH_FIELD (found, groups) {
        console_say(stdout, "Will never expire: %s, the field \"%s\": %s in %s of the documents", definition->ns, field,
                    reply_text(arena, found.value.bytes, "_id"),
                    figure_count(arena, reply_number(found.value.bytes, "count")));
    }
    return true;
}

static bool check_lifetimes_of(struct migration *migration, const struct definition *definition, struct error *err) {
    FOR_EACH_FIELD (index, definition->indexes) {
        struct slice spec = index.value.bytes;
        const char *field = (const char *)value_first_field(document_get(spec, "key")).name.data;
        if (!value_is_missing(document_get(spec, "expireAfterSeconds")) &&
            !list_dateless(migration, definition, spec, field, err)) {
            return false;
        }
    }
    return value_is_missing(document_get(definition->options, "expireAfterSeconds")) ||
           list_dateless(migration, definition, definition->options, "_id", err);
}

bool check_lifetimes(struct migration *migration, struct error *err) {
    FOR_EACH_ENTRY (entry, &migration->collections) {
        const struct collection *collection = entry->value;
        if (collection->exists && collection->definition.kind != KIND_SERIES &&
            !check_lifetimes_of(migration, &collection->definition, err)) {
            return false;
        }
    }
    return true;
}
