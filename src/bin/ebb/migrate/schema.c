/* Gives the target the source's collections, options, indexes and views. It goes by what each side lists and not by
 * events, which older servers do not give for these. */
#include "bin/ebb/console.h"
#include "bin/ebb/migrate/migration.h"
#include "doc/compare.h"

#define LIFETIME "expireAfterSeconds"
#define RULES "expiryRules"
/* The options that collMod sets here. Any other change makes the collection anew. */
#define ALTERABLE " validator validationLevel validationAction changeStreamPreAndPostImages " LIFETIME " " RULES " "

/* One collection, as the target should have it and has it. */
struct alignment {
    struct migration *migration;
    struct arena *arena;
    enum schema_stage stage;
    struct definition wanted;
    const struct definition *found; /* NULL if it is absent. */
};

bool schema_read_report(struct migration *migration, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct value command = DOCUMENT(arena, {"expiryReport", value_int32(1)}, {"maxEntries", value_int32(1)});
    migration->report = document_empty();
    return !migration->source.is_ebb || side_run(&migration->source, "admin", command, arena, &migration->report, err);
}

/* On an Ebb source, expired documents that are still stored become readable when the brake is pulled, and stay so if a
 * TTL is raised meanwhile. That gives no event, so the collection must be compared again. */
static bool may_have_revived(const struct migration *migration, const struct definition *before,
                             const struct definition *now, bool was_hiding) {
    bool could_hide = definition_expires(before) || !value_is_missing(document_get(before->options, RULES));
    bool is_altered = !slice_equal(before->options, now->options) || !slice_equal(before->indexes, now->indexes);
    return migration->source.is_ebb && could_hide && (is_altered || (was_hiding && !migration->is_hiding));
}

bool schema_read(struct migration *migration, struct error *err) {
    struct key_table listed;
    bool was_hiding = migration->is_hiding;
    if (!schema_read_report(migration, err) || !catalog_list(&migration->source, &migration->scratch, &listed, err)) {
        return false;
    }
    migration->is_hiding = value_identical(reply_get(migration->report, "mode"), value_text("exact"));
    FOR_EACH_ENTRY (entry, &migration->collections) {
        struct collection *collection = entry->value;
        if (collection->exists && key_table_find(&listed, key_of(entry)) == NULL) {
            collection->exists = false;
            collection_start_over(collection);
        }
    }
    FOR_EACH_ENTRY (entry, &listed) {
        const struct definition *definition = entry->value;
        struct collection *collection = collection_get(migration, definition->ns);
        if (!slice_equal(collection->definition.uuid, definition->uuid) ||
            may_have_revived(migration, &collection->definition, definition, was_hiding)) {
            collection_start_over(collection);
        }
        arena_reset(&collection->arena);
        collection->definition = definition_copy(&collection->arena, definition);
        collection->exists = true;
    }
    return true;
}

/* MIGRATE-2 */
static struct definition at_stage(struct arena *arena, struct definition definition, enum schema_stage stage) {
    if (stage == SCHEMA_EXPIRING) {
        return definition;
    }
    bool has_rules = stage == SCHEMA_RULES && !value_is_missing(document_get(definition.options, RULES));
    struct value lifetime = has_rules ? value_int32(INT32_MAX) : value_missing();
    struct builder indexes = builder_array(arena);
    FOR_EACH_FIELD (index, definition.indexes) {
        struct slice spec = index.value.bytes;
        bool expires = !value_is_missing(document_get(spec, LIFETIME));
        /* An index of a time series cannot be given a lifetime later, so it is built when that is due. */
        if (!expires || has_rules || definition.kind != KIND_SERIES) {
            builder_push(&indexes, value_document(expires ? document_with(arena, spec, LIFETIME, lifetime) : spec));
        }
    }
    definition.indexes = builder_finish(&indexes);
    if (!value_is_missing(document_get(definition.options, LIFETIME))) {
        definition.options = document_with(arena, definition.options, LIFETIME, lifetime);
    }
    definition.options = has_rules ? definition.options : document_without(arena, definition.options, " " RULES " ");
    return definition;
}

static bool is_same(struct value a, struct value b) {
    return value_is_missing(a) == value_is_missing(b) && value_equal(a, b, NULL);
}

static bool is_put_off(const struct alignment *alignment, struct slice spec) {
    return alignment->stage == SCHEMA_COPYING && !value_is_true(document_get(spec, "unique"));
}

/* What differs, or NULL. */
static const char *describe_difference(const struct alignment *alignment) {
    struct arena *arena = alignment->arena;
    const struct definition *found = alignment->found;
    if (found == NULL) {
        return "the target lacks it";
    }
    if (!document_equal(alignment->wanted.options, found->options)) {
        return arena_format(arena, "the target has the options %s, and not %s", reply_json(arena, found->options),
                            reply_json(arena, alignment->wanted.options));
    }
    FOR_EACH_FIELD (index, found->indexes) {
        if (!document_equal(index.value.bytes,
                            definition_index(&alignment->wanted, reply_get(index.value.bytes, "name")))) {
            return arena_format(arena, "only the target has the index %s", reply_json(arena, index.value.bytes));
        }
    }
    FOR_EACH_FIELD (index, alignment->wanted.indexes) {
        if (!is_put_off(alignment, index.value.bytes) &&
            definition_index(found, reply_get(index.value.bytes, "name")).size == 0) {
            return arena_format(arena, "the target lacks the index %s", reply_json(arena, index.value.bytes));
        }
    }
    return NULL;
}

static bool alter(const struct alignment *alignment, const char *verb, struct value fields, struct error *err) {
    struct builder command = builder_document(alignment->arena);
    builder_add(&command, verb, value_text(alignment->wanted.name));
    builder_add_all(&command, fields.bytes);
    return side_write(&alignment->migration->target, alignment->wanted.database, builder_finish_value(&command),
                      alignment->arena, NULL, err);
}

static bool look_again(struct alignment *alignment, struct error *err) {
    return catalog_find(&alignment->migration->target, alignment->wanted.database, alignment->wanted.name,
                        alignment->arena, &alignment->found, err);
}

static bool make_anew(struct alignment *alignment, struct collection *collection, struct error *err) {
    const struct definition *wanted = &alignment->wanted;
    collection_start_over(collection);
    return (alignment->found == NULL ||
            side_drop(&alignment->migration->target, wanted->database, wanted->name, alignment->arena, err)) &&
           alter(alignment, "create", value_document(wanted->options), err) && look_again(alignment, err) &&
           (alignment->found != NULL || error_set(err, ERROR_NAMESPACE_NOT_FOUND, "the target does not list it"));
}

/* `lifted` is what collMod takes for having no such option. */
static bool align_option(const struct alignment *alignment, const char *name, struct value lifted, struct error *err) {
    struct value wanted = document_get(alignment->wanted.options, name);
    return is_same(wanted, document_get(alignment->found->options, name)) ||
           alter(alignment, "collMod", DOCUMENT(alignment->arena, {name, value_is_missing(wanted) ? lifted : wanted}),
                 err);
}

static bool align_options(const struct alignment *alignment, struct error *err) {
    struct value images_off = DOCUMENT(alignment->arena, {"enabled", value_bool(false)});
    return align_option(alignment, "validator", value_document(document_empty()), err) &&
           align_option(alignment, "validationLevel", value_text("strict"), err) &&
           align_option(alignment, "validationAction", value_text("error"), err) &&
           align_option(alignment, "changeStreamPreAndPostImages", images_off, err) &&
           align_option(alignment, LIFETIME, value_text("off"), err);
}

/* Gives it its lifetime, or drops it if more than that differs. */
static bool align_found_index(const struct alignment *alignment, struct slice found, bool *is_dropped,
                              struct error *err) {
    struct arena *arena = alignment->arena;
    struct value name = document_get(found, "name");
    struct slice wanted = definition_index(&alignment->wanted, name);
    struct value lifetime = document_get(wanted, LIFETIME);
    if (document_equal(wanted, found)) {
        return true;
    }
    if (!value_is_missing(lifetime) && document_equal(document_without(arena, wanted, " " LIFETIME " "),
                                                      document_without(arena, found, " " LIFETIME " "))) {
        return alter(alignment, "collMod",
                     DOCUMENT(arena, {"index", DOCUMENT(arena, {"name", name}, {LIFETIME, lifetime})}), err);
    }
    *is_dropped = true;
    return alter(alignment, "dropIndexes", DOCUMENT(arena, {"index", name}), err);
}

static bool build_indexes(const struct alignment *alignment, struct error *err) {
    struct arena *arena = alignment->arena;
    struct builder specs = builder_array(arena);
    bool has_collation = !value_is_missing(document_get(alignment->wanted.options, "collation"));
    FOR_EACH_FIELD (index, alignment->wanted.indexes) {
        struct slice spec = index.value.bytes;
        if (has_collation && value_is_missing(document_get(spec, "collation"))) {
            spec = document_with(arena, spec, "collation", DOCUMENT(arena, {"locale", value_text("simple")}));
        }
        if (!is_put_off(alignment, spec) && definition_index(alignment->found, document_get(spec, "name")).size == 0) {
            builder_push(&specs, value_document(spec));
        }
    }
    struct value list = builder_finish_value(&specs);
    if (document_is_empty(list.bytes)) {
        return true;
    }
    if (alignment->stage != SCHEMA_COPYING) {
        console_say(stdout, "Building indexes of %s", alignment->wanted.ns);
    }
    /* Stale documents may hold the same key. The index is then a difference, until a later survey builds it. */
    return alter(alignment, "createIndexes", DOCUMENT(arena, {"indexes", list}), err) ||
           err->code == ERROR_DUPLICATE_KEY;
}

static bool align_indexes(struct alignment *alignment, struct error *err) {
    bool is_any_dropped = false;
    FOR_EACH_FIELD (index, alignment->found->indexes) {
        if (!align_found_index(alignment, index.value.bytes, &is_any_dropped, err)) {
            return false;
        }
    }
    return (!is_any_dropped || look_again(alignment, err)) &&
           (alignment->found == NULL || build_indexes(alignment, err));
}

static bool align_collection(struct alignment *alignment, struct collection *collection, struct error *err) {
    struct arena *arena = alignment->arena;
    struct value no_rules = value_array(document_empty());
    bool fits =
        alignment->found != NULL && document_equal(document_without(arena, alignment->wanted.options, ALTERABLE),
                                                   document_without(arena, alignment->found->options, ALTERABLE));
    if (!fits && !make_anew(alignment, collection, err)) {
        return false;
    }
    /* Rules name TTL indexes, so they go before those and come after them. */
    bool wants_rules = !value_is_missing(document_get(alignment->wanted.options, RULES));
    return (wants_rules || align_option(alignment, RULES, no_rules, err)) && align_options(alignment, err) &&
           align_indexes(alignment, err) &&
           (!wants_rules || alignment->found == NULL || align_option(alignment, RULES, no_rules, err)) &&
           look_again(alignment, err);
}

static bool drop_leftovers(struct migration *migration, const struct key_table *listed, struct error *err) {
    FOR_EACH_ENTRY (entry, listed) {
        const struct definition *found = entry->value;
        const struct collection *collection = collection_find(migration, found->ns);
        if (collection != NULL && collection->exists) {
            continue;
        }
        if (collection == NULL || !collection->is_marked) { /* MIGRATE-4 */
            progress_add_difference(migration, "%s: only the target has it", found->ns);
        } else if (!side_drop(&migration->target, found->database, found->name, &migration->scratch, err)) {
            return false;
        }
    }
    return true;
}

bool schema_align(struct migration *migration, enum schema_stage stage, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct key_table listed;
    if (!catalog_list(&migration->target, arena, &listed, err) || !drop_leftovers(migration, &listed, err)) {
        return false;
    }
    FOR_EACH_ENTRY (entry, &migration->collections) {
        struct collection *collection = entry->value;
        if (!collection->exists) {
            continue;
        }
        const struct key_entry *found = key_table_find(&listed, key_of(entry));
        struct alignment alignment = {migration, arena, stage, at_stage(arena, collection->definition, stage),
                                      found != NULL ? found->value : NULL};
        if (!marker_add(migration, collection, err) ||
            (describe_difference(&alignment) != NULL && !align_collection(&alignment, collection, err))) {
            return error_set(err, err->code, "%s: %s", alignment.wanted.ns, err->message);
        }
        const char *difference = describe_difference(&alignment);
        if (difference != NULL) {
            progress_add_difference(migration, "%s: %s", alignment.wanted.ns, difference);
        }
    }
    return true;
}
