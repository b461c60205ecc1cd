#include "command/ddl/uniqueness.h"

#include "command/core/options.h"
#include "command/ddl/index_spec.h"
#include "data/ddl/duplicate_search.h"
#include "data/schema/kind.h"

bool uniqueness_is_requested(const struct uniqueness_request *wanted) {
    return !value_is_nullish(wanted->unique) || !value_is_nullish(wanted->prepare) ||
           !value_is_nullish(wanted->force_non_unique);
}

static bool check_flag(const char *name, struct value given, bool may_be_false, struct error *err) {
    if (value_is_nullish(given)) {
        return true;
    }
    if (!options_is_flag(given)) {
        return options_refuse_type("collMod.index", name, "a boolean", given, err);
    }
    return may_be_false || value_is_true(given) ||
           error_set(err, ERROR_BAD_VALUE, "collMod takes unique: true or forceNonUnique: true, not %s: false", name);
}

static bool check_request(const struct alter *alter, const struct index *index, const struct uniqueness_request *wanted,
                          struct error *err) {
    if (!check_flag("unique", wanted->unique, false, err) || !check_flag("prepareUnique", wanted->prepare, true, err) ||
        !check_flag("forceNonUnique", wanted->force_non_unique, false, err)) {
        return false;
    }
    if (value_is_true(wanted->force_non_unique)) {
        if (value_is_true(wanted->unique)) {
            return error_set(err, ERROR_INVALID_OPTIONS, "collMod cannot take both unique and forceNonUnique");
        }
        return index != &alter->schema->indexes[0] ||
               error_set(err, ERROR_BAD_VALUE, "the index on _id is always unique");
    }
    return index_is_ordinary(index) || !value_is_true(wanted->unique) ||
           error_unsupported(err, ERROR_INVALID_OPTIONS, "Ebb does not make a %s index unique", index->kind->name);
}

static bool make_unique(struct request *request, struct alter *alter, const struct index *index, bool dry_run,
                        struct slice *spec, struct error *err) {
    if (!index->prepares_unique && !dry_run) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "index \"%s\" needs a collMod with prepareUnique: true before one with unique: true",
                         index->name);
    }
    if (!duplicate_search_all(request->op, alter->collection, alter->schema, index, err)) {
        return false;
    }
    if (!dry_run) {
        *spec = index_spec_with(request->arena, *spec, "prepareUnique", value_missing());
        *spec = index_spec_with(request->arena, *spec, "unique", value_bool(true));
        builder_add(&request->reply, "unique_new", value_bool(true));
    }
    return true;
}

bool uniqueness_edit(struct request *request, struct alter *alter, const struct index *index,
                     const struct uniqueness_request *wanted, bool dry_run, struct slice *spec, struct error *err) {
    if (!check_request(alter, index, wanted, err)) {
        return false;
    }
    if (index->unique) {
        if (value_is_true(wanted->force_non_unique)) {
            *spec = index_spec_with(request->arena, *spec, "unique", value_missing());
            builder_add(&request->reply, "forceNonUnique_new", value_bool(true));
        }
        return true;
    }
    if (value_is_true(wanted->unique)) {
        return make_unique(request, alter, index, dry_run, spec, err);
    }
    bool prepares = value_is_true(wanted->prepare);
    if (!value_is_nullish(wanted->prepare) && prepares != index->prepares_unique) {
        *spec = index_spec_with(request->arena, *spec, "prepareUnique", prepares ? value_bool(true) : value_missing());
        builder_add(&request->reply, "prepareUnique_old", value_bool(index->prepares_unique));
        builder_add(&request->reply, "prepareUnique_new", value_bool(prepares));
    }
    return true;
}
