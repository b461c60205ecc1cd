/* collMod: changes a collection's options, a view's definition, or one index's settings. */
#include "command/core/subject.h"
#include "command/ddl/collection_options.h"
#include "command/ddl/index_pattern.h"
#include "command/ddl/index_spec.h"
#include "command/ddl/uniqueness.h"
#include "data/schema/kind.h"

enum { ERROR_CHANGING_CLUSTERED_INDEX = 6011800 };

struct coll_mod_args {
    struct collection_settings settings;
    struct slice index;
    bool dry_run;
    bool purges;
};

#define AT(field) offsetof(struct coll_mod_args, field)
static const struct option_spec coll_mod_options[] = {
    {"index", OPTION_DOCUMENT, AT(index)},
    {"cappedSize", OPTION_VALUE, AT(settings.size)},
    {"cappedMax", OPTION_VALUE, AT(settings.max)},
    {"timeseries", OPTION_DOCUMENT, AT(settings.series_changes)},
    COLLECTION_SETTINGS_OPTIONS(AT(settings)),
    {"dryRun", OPTION_FLAG, AT(dry_run)},
    {"purge", OPTION_BOOL, AT(purges)},
    {"timeseriesBucketsMayHaveMixedSchemaData", OPTION_BOOL, .discarded = true}, /* Ebb's blocks always allow that. */
    {0},
};
#undef AT

struct index_request {
    const char *name;
    struct slice pattern;
    struct value lifetime;
    struct value hidden;
    struct value removal;
    struct uniqueness_request uniqueness;
};

static const struct option_spec index_request_options[] = {
    {"name", OPTION_STRING, offsetof(struct index_request, name)},
    {"keyPattern", OPTION_DOCUMENT, offsetof(struct index_request, pattern)},
    {"expireAfterSeconds", OPTION_VALUE, offsetof(struct index_request, lifetime)},
    {"hidden", OPTION_VALUE, offsetof(struct index_request, hidden)},
    {"removal", OPTION_VALUE, offsetof(struct index_request, removal)},
    {"unique", OPTION_VALUE, offsetof(struct index_request, uniqueness.unique)},
    {"prepareUnique", OPTION_VALUE, offsetof(struct index_request, uniqueness.prepare)},
    {"forceNonUnique", OPTION_VALUE, offsetof(struct index_request, uniqueness.force_non_unique)},
    {0},
};

static bool find_index(const struct schema *schema, const struct index_request *wanted, const struct index **out,
                       struct error *err) {
    if (schema->view_on != NULL) {
        return error_set(err, ERROR_INVALID_OPTIONS, "\"%s\" is a view, and has no indexes", schema->ns);
    }
    if ((wanted->name != NULL) == (wanted->pattern.size > 0)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "collMod needs either the name or the keyPattern of the index");
    }
    bool edits_spec = !value_is_nullish(wanted->lifetime) || !value_is_nullish(wanted->hidden);
    if (!edits_spec && value_is_nullish(wanted->removal) && !uniqueness_is_requested(&wanted->uniqueness)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "collMod needs expireAfterSeconds, hidden, removal, prepareUnique or unique for the index");
    }
    if (wanted->name != NULL) {
        *out = schema_index_named(schema, slice_from_text(wanted->name));
    } else if (!index_find_by_pattern(schema, wanted->pattern, out, err)) {
        return false;
    }
    if (*out == NULL) {
        return index_fail_not_found(schema, err);
    }
    if ((*out)->rule != NULL && edits_spec) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "\"%s\" is the index of an expiry rule; change expiryRules instead", (*out)->name);
    }
    if (schema->series != NULL && edits_spec &&
        (*out == schema->indexes || (!value_is_nullish(wanted->lifetime) && (*out)->lifetime_s < 0))) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "give the time-series collection itself an expireAfterSeconds, or create a partial TTL index");
    }
    if (schema->series != NULL && uniqueness_is_requested(&wanted->uniqueness)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a time-series collection cannot have a unique index");
    }
    if (*out != &schema->indexes[0] || !edits_spec) {
        return true;
    }
    int code = value_is_nullish(wanted->lifetime) ? ERROR_BAD_VALUE : ERROR_INVALID_OPTIONS;
    return error_set(err, schema->clustered ? ERROR_CHANGING_CLUSTERED_INDEX : code,
                     "the index on _id cannot be hidden or given expireAfterSeconds");
}

static bool edit_lifetime(struct request *request, const struct index *index, struct value given, struct slice *spec,
                          struct error *err) {
    int64_t seconds = 0;
    if (!lifetime_read(given, &seconds, err)) {
        return false;
    }
    if (index->field_count > 1 || !index_is_ordinary(index)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "%s index \"%s\" cannot have expireAfterSeconds",
                         index_is_ordinary(index) ? "compound" : index->kind->name, index->name);
    }
    seconds = min_int64(seconds, LIFETIME_MAX_S);
    *spec = index_spec_with(request->arena, *spec, "expireAfterSeconds", value_integer(seconds));
    if (index->lifetime_s >= 0) {
        builder_add(&request->reply, "expireAfterSeconds_old", value_int64(index->lifetime_s));
    }
    builder_add(&request->reply, "expireAfterSeconds_new", value_int64(seconds));
    return true;
}

static bool edit_hidden(struct request *request, const struct index *index, struct value given, struct slice *spec,
                        struct error *err) {
    if (!options_is_flag(given)) {
        return options_refuse_type("collMod.index", "hidden", "a boolean", given, err);
    }
    bool hidden = value_is_true(given);
    if (hidden != index->hidden) {
        index->activity->uses = 0;
        *spec = index_spec_with(request->arena, *spec, "hidden", hidden ? value_bool(true) : value_missing());
        builder_add(&request->reply, "hidden_old", value_bool(index->hidden));
        builder_add(&request->reply, "hidden_new", value_bool(hidden));
    }
    return true;
}

static bool edit_removal(struct request *request, const struct index *index, struct value given, bool gains_lifetime,
                         struct slice *settings, struct error *err) {
    bool lifts_all = value_identical(given, value_text("off"));
    if (!lifts_all && given.type != BSON_TYPE_DOCUMENT) {
        return options_refuse_type("collMod.index", "removal", "a document or \"off\"", given, err);
    }
    if (index->lifetime_s < 0 && !gains_lifetime) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "index \"%s\" has no expireAfterSeconds, so it removes nothing; give it both in one collMod",
                         index->name);
    }
    *settings = document_empty();
    if (!lifts_all && !steering_edit(index->steering.settings, given.bytes, request->arena, settings, err)) {
        return false;
    }
    builder_add(&request->reply, "removal_old", value_document(index->steering.settings));
    builder_add(&request->reply, "removal_new", value_document(*settings));
    return true;
}

static bool fail_dry_run(struct error *err) {
    return error_set(
        err, ERROR_INVALID_OPTIONS,
        "collMod's dryRun is for an index's unique: true, and nothing else; expiryReport has one for lifetimes");
}

static bool edit_index(struct request *request, struct alter *alter, const struct coll_mod_args *args,
                       struct index_edit *out, struct error *err) {
    struct index_request wanted;
    const struct index *index = NULL;
    if (!options_parse(index_request_options, "collMod.index", args->index, request->arena, &wanted, err) ||
        !find_index(alter->schema, &wanted, &index, err)) {
        return false;
    }
    if (args->dry_run && (value_is_nullish(wanted.uniqueness.unique) || document_count(args->index) > 2)) {
        return fail_dry_run(err);
    }
    bool is_implied = index == alter->schema->indexes && schema_first_counted_index(alter->schema) > 0;
    bool gains_lifetime = value_is_number(is_implied ? args->settings.lifetime : wanted.lifetime);
    *out = (struct index_edit){.id = index->id, .spec = index->spec};
    return (value_is_nullish(wanted.lifetime) || edit_lifetime(request, index, wanted.lifetime, &out->spec, err)) &&
           (value_is_nullish(wanted.hidden) || edit_hidden(request, index, wanted.hidden, &out->spec, err)) &&
           (value_is_nullish(wanted.removal) ||
            edit_removal(request, index, wanted.removal, gains_lifetime, &out->removal, err)) &&
           uniqueness_edit(request, alter, index, &wanted.uniqueness, args->dry_run, &out->spec, err);
}

/* *out is an empty slice if the options stay as they are. */
static bool edit_options(struct request *request, const struct schema *schema,
                         const struct collection_settings *settings, struct slice *out, struct error *err) {
    struct collection_options options = collection_options_read(schema->options);
    struct slice before = collection_options_write(request->arena, &options);
    if (settings->validator.size > 0 || settings->validation_level != NULL || settings->validation_action != NULL) {
        /* Once collMod has touched validation, mongod lists the default level and action too. */
        if (value_is_missing(options.validation_level)) {
            options.validation_level = value_text("strict");
        }
        if (value_is_missing(options.validation_action)) {
            options.validation_action = value_text("error");
        }
    }
    if (!collection_options_apply(request, settings, &options, err)) {
        return false;
    }
    struct slice after = collection_options_write(request->arena, &options);
    *out = slice_equal(before, after) ? (struct slice){0} : after;
    return true;
}

static bool modify(struct request *request, const struct coll_mod_args *args, struct alter *alter, struct error *err) {
    struct index_edit edit = {0};
    struct slice options = {0};
    size_t edit_count = args->index.size > 0 ? 1 : 0;
    if ((edit_count > 0 && !edit_index(request, alter, args, &edit, err)) ||
        !edit_options(request, alter->schema, &args->settings, &options, err)) {
        return false;
    }
    if (args->dry_run) {
        return (edit_count > 0 && options.size == 0) || fail_dry_run(err);
    }
    return alter_apply(alter, options, &edit, edit_count, err);
}

static bool coll_mod_run(struct request *request, const void *arguments, struct error *err) {
    const struct coll_mod_args *args = arguments;
    struct subject subject = subject_find(request, request->ns);
    struct alter alter;
    if (args->settings.lifetime.type == BSON_TYPE_NULL) { /* Whoever sends it may think that it ends expiry. */
        return options_refuse_type("collMod", "expireAfterSeconds", "a number or \"off\"", args->settings.lifetime,
                                   err);
    }
    if (subject.collection == NULL) {
        return error_set(err, ERROR_NAMESPACE_NOT_FOUND, "ns does not exist: %s", request->ns);
    }
    if (!alter_begin(request->op, subject.collection, &alter, err)) {
        return false;
    }
    alter.purges = args->purges;
    bool ok = modify(request, args, &alter, err);
    alter_end(&alter);
    return ok;
}

const struct command command_coll_mod = {.name = "collMod",
                                         .run = coll_mod_run,
                                         .options = coll_mod_options,
                                         .args_size = sizeof(struct coll_mod_args),
                                         .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                                  COMMAND_TAKES_UUID};
