#include "command/access/guards.h"

#include "command/core/namespace.h"
#include "data/schema/rules.h"
#include "doc/compare.h"

static const void *argument(const struct request *request, const void *args, const char *name, enum option_type type) {
    const struct option_spec *spec = options_find(request->command->options, slice_from_text(name));
    ASSERT(spec != NULL && spec->type == type);
    return (const char *)args + spec->offset;
}

static bool flag(const struct request *request, const void *args, const char *name) {
    return *(const bool *)argument(request, args, name, OPTION_FLAG);
}

static struct resource own_collection(const struct request *request) {
    return (struct resource){request->database, request->collection};
}

static bool may(const struct request *request, enum action needs, struct resource resource) {
    return (access_actions(request, resource) & needs) == needs;
}

static bool read_namespace(struct request *request, struct value ns, struct resource *out, struct error *err) {
    if (ns.type != BSON_TYPE_UTF8) {
        return options_refuse_type(request->command->name, request->command->name, "a string", ns, err);
    }
    if (!namespace_check(request->arena, ns.bytes, err)) {
        return false;
    }
    *out = resource_of(request->arena, arena_copy_text(request->arena, ns.bytes));
    return true;
}

bool guard_validation(struct request *request, const void *args, struct error *err) {
    return !flag(request, args, "bypassDocumentValidation") ||
           access_require(request, ACTION_BYPASS_VALIDATION, own_collection(request), err);
}

bool guard_update(struct request *request, const void *args, struct error *err) {
    const struct documents *statements = argument(request, args, "updates", OPTION_DOCUMENTS);
    bool upserts = false;
    for (size_t i = 0; i < statements->count; i++) {
        upserts = upserts || value_is_true(document_get(statements->items[i], "upsert"));
    }
    return (!upserts || access_require(request, ACTION_INSERT, own_collection(request), err)) &&
           guard_validation(request, args, err);
}

bool guard_find_and_modify(struct request *request, const void *args, struct error *err) {
    enum action needs = (flag(request, args, "remove") ? ACTION_REMOVE : ACTION_UPDATE) |
                        (flag(request, args, "upsert") ? ACTION_INSERT : 0);
    return access_require(request, needs, own_collection(request), err) && guard_validation(request, args, err);
}

bool guard_aggregate(struct request *request, const void *args, struct error *err) {
    const struct slice *stages = argument(request, args, "pipeline", OPTION_ARRAY);
    return guard_pipeline(request, request->collection != NULL ? request->collection : "", *stages,
                          flag(request, args, "bypassDocumentValidation") ? PIPELINE_RUN_UNVALIDATED : PIPELINE_RUN,
                          err);
}

/* Reading a view needs no privilege on what lies beneath it, so defining one does. */
static bool check_view(struct request *request, const void *args, struct error *err) {
    const char *source = *(const char *const *)argument(request, args, "viewOn", OPTION_STRING);
    const struct slice *stages = argument(request, args, "pipeline", OPTION_ARRAY);
    if (source == NULL && stages->size == 0) {
        return true;
    }
    /* A collMod that gave only viewOn or only pipeline would keep the view's other half, which nothing here has
     * checked. */
    if (source == NULL || (stages->size == 0 && strcmp(request->command->name, "collMod") == 0)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "under access control, a view needs both viewOn and pipeline");
    }
    return guard_pipeline(request, source, *stages,
                          may(request, ACTION_FIND, own_collection(request)) ? PIPELINE_RUN : PIPELINE_DEFINE_UNSEEN,
                          err);
}

/* No privileges are checked when a rule acts, so the user who defines it needs those to do the same by hand. The role
 * `restore` lacks them and is let through, since a user who may grant roles could grant them to itself. */
static bool check_rules(struct request *request, const void *args, struct error *err) {
    static const struct {
        enum action own, target;
    } needs[] = {
        [RULE_UNSET] = {ACTION_UPDATE},
        [RULE_PULL] = {ACTION_UPDATE},
        [RULE_SLIDE] = {ACTION_UPDATE},
        [RULE_ARCHIVE] = {0, ACTION_INSERT},
        [RULE_ROLL_UP] = {0, ACTION_FIND | ACTION_INSERT | ACTION_UPDATE},
        [RULE_CASCADE] = {0, ACTION_FIND | ACTION_REMOVE},
        [RULE_EVICT] = {ACTION_REMOVE},
    };
    const struct slice *list = argument(request, args, RULES_OPTION, OPTION_ARRAY);
    struct expiry_rules *rules = NULL;
    if (list->size == 0 || may(request, ACTION_INSERT | ACTION_GRANT_ROLE, (struct resource){request->database, ""})) {
        return true;
    }
    bool ok = rules_parse(*list, NULL, request->arena, &rules, err);
    FOR_EACH_RULE (rule, rules) {
        ok = ok && access_require(request, ACTION_FIND | needs[rule->kind].own, own_collection(request), err) &&
             (rule->target == NULL || access_require(request, needs[rule->kind].target,
                                                     (struct resource){request->database, rule->target}, err));
    }
    return ok;
}

bool guard_definition(struct request *request, const void *args, struct error *err) {
    return check_view(request, args, err) && check_rules(request, args, err);
}

bool guard_rename(struct request *request, const void *args, struct error *err) {
    const char *target = *(const char *const *)argument(request, args, "to", OPTION_STRING);
    const struct value *drops_target = argument(request, args, "dropTarget", OPTION_VALUE);
    enum action dropping = value_is_true(*drops_target) ? ACTION_DROP_COLLECTION : 0;
    struct resource from = {"", ""};
    struct resource to = {"", ""};
    if (!read_namespace(request, request->argument, &from, err) ||
        !read_namespace(request, value_text(target), &to, err)) {
        return false;
    }
    bool reveals = may(request, ACTION_FIND, to) && !may(request, ACTION_FIND, from);
    if (strcmp(from.database, to.database) == 0 && !reveals && may(request, ACTION_RENAME_IN_DATABASE, from) &&
        may(request, ACTION_RENAME_IN_DATABASE | dropping, to)) {
        return true;
    }
    return access_require(request, ACTION_FIND | ACTION_DROP_COLLECTION, from, err) &&
           access_require(request, ACTION_INSERT | ACTION_CREATE_INDEX | dropping, to, err);
}

bool guard_data_size(struct request *request, UNUSED const void *args, struct error *err) {
    struct resource resource = {"", ""};
    return read_namespace(request, request->argument, &resource, err) &&
           access_require(request, ACTION_FIND, resource, err);
}

/* With nameOnly and authorizedCollections, any privilege on the database's data will do in place of listCollections. */
bool guard_list_collections(struct request *request, const void *args, struct error *err) {
    return (flag(request, args, "nameOnly") && flag(request, args, "authorizedCollections") &&
            access_reaches(request, request->database)) ||
           access_require(request, ACTION_LIST_COLLECTIONS, (struct resource){request->database, ""}, err);
}

/* A user who may not see all databases gets a list of its own, unless it passes authorizedDatabases: false. */
bool guard_list_databases(struct request *request, const void *args, struct error *err) {
    const struct value *only_own = argument(request, args, "authorizedDatabases", OPTION_VALUE);
    return value_is_nullish(*only_own) || value_is_true(*only_own) ||
           access_require(request, ACTION_LIST_DATABASES, (struct resource){"", ""}, err);
}

bool guard_current_op(struct request *request, UNUSED const void *args, struct error *err) {
    return value_is_true(document_get(request->body, "$ownOps")) ||
           access_require(request, ACTION_IN_PROGRESS, (struct resource){"", ""}, err);
}

/* Whoever may read the profile may ask for the settings. */
bool guard_profile(struct request *request, UNUSED const void *args, struct error *err) {
    bool only_asks = value_equal(request->argument, value_int32(-1), NULL);
    FOR_EACH_FIELD (field, request->body) {
        only_asks = only_asks && options_find(request->command->options, field.name) == NULL;
    }
    return (only_asks && may(request, ACTION_FIND, (struct resource){request->database, PROFILE_COLLECTION})) ||
           access_require(request, ACTION_ENABLE_PROFILER, (struct resource){request->database, ""}, err);
}
