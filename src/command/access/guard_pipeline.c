/* What the stages of a pipeline need. It reads them before they are parsed, so it takes nothing on trust: it checks
 * that a field which names a collection comes once, and refuses a stage that Ebb has but that is not listed here. */
#include "command/access/guards.h"
#include "command/core/namespace.h"
#include "query/pipeline/pipeline.h"

struct walk {
    struct request *request;
    enum pipeline_use use;
};

struct stage_rule {
    const char *name;
    /* NULL for a stage that sees only its input. */
    bool (*check)(const struct walk *walk, const struct stage_rule *rule, struct value spec, struct error *err);
    const char *field;  /* Of its spec: the one that names a collection. */
    enum action needs;  /* On that collection, or on the server with allUsers. */
    enum action source; /* At the start of a pipeline: what it needs on the collection, in place of find. */
};

static const struct stage_rule *find_rule(struct slice name);
static bool check_stages(const struct walk *walk, struct slice stages, struct error *err);

static bool require(const struct walk *walk, enum action needs, struct resource resource, struct error *err) {
    return (walk->use == PIPELINE_DEFINE_UNSEEN && !namespace_is_reserved(resource.collection)) ||
           access_require(walk->request, needs, resource, err);
}

static bool read_name(const struct walk *walk, struct value name, const char **out, struct error *err) {
    if (name.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "a stage must name a collection or database by a string");
    }
    *out = arena_copy_text(walk->request->arena, name.bytes);
    return true;
}

/* The one field of that name, or a missing value. */
static bool read_field(struct value spec, const char *name, struct value *out, struct error *err) {
    *out = value_missing();
    FOR_EACH_FIELD (field, spec.type == BSON_TYPE_DOCUMENT ? spec.bytes : document_empty()) {
        if (!slice_is(field.name, name)) {
            continue;
        }
        if (!value_is_missing(*out)) {
            return error_set(err, ERROR_IDL_DUPLICATE_FIELD, "a stage has the field \"%s\" twice", name);
        }
        *out = field.value;
    }
    return true;
}

static bool check_pipeline(const struct walk *walk, const char *collection, struct slice stages, struct error *err) {
    const struct stage_rule *rule = find_rule(value_first_field(document_at(stages, 0)).name);
    enum action needs = rule != NULL && rule->source != 0 ? rule->source : ACTION_FIND;
    return (collection[0] == '\0' ||
            require(walk, needs, (struct resource){walk->request->database, collection}, err)) &&
           check_stages(walk, stages, err);
}

static bool check_join(const struct walk *walk, const struct stage_rule *rule, struct value spec, struct error *err) {
    struct value name = spec;
    struct value stages;
    const char *collection = "";
    return (spec.type == BSON_TYPE_UTF8 || read_field(spec, rule->field, &name, err)) &&
           read_field(spec, "pipeline", &stages, err) &&
           (value_is_missing(name) || read_name(walk, name, &collection, err)) &&
           check_pipeline(walk, collection, stages.type == BSON_TYPE_ARRAY ? stages.bytes : document_empty(), err);
}

static bool check_facet(const struct walk *walk, UNUSED const struct stage_rule *rule, struct value spec,
                        struct error *err) {
    FOR_EACH_FIELD (facet, spec.type == BSON_TYPE_DOCUMENT ? spec.bytes : document_empty()) {
        if (facet.value.type == BSON_TYPE_ARRAY && !check_stages(walk, facet.value.bytes, err)) {
            return false;
        }
    }
    return true;
}

/* The target is a name or {db, coll}, and is the whole spec or a field of it. */
static bool check_write(const struct walk *walk, const struct stage_rule *rule, struct value spec, struct error *err) {
    struct value target = spec;
    if (rule->field != NULL && spec.type == BSON_TYPE_DOCUMENT && !read_field(spec, rule->field, &target, err)) {
        return false;
    }
    struct value database;
    struct value name = target;
    struct resource resource = {walk->request->database};
    return read_field(target, "db", &database, err) &&
           (target.type != BSON_TYPE_DOCUMENT || read_field(target, "coll", &name, err)) &&
           (value_is_missing(database) || read_name(walk, database, &resource.database, err)) &&
           read_name(walk, name, &resource.collection, err) &&
           require(walk, rule->needs | (walk->use == PIPELINE_RUN_UNVALIDATED ? ACTION_BYPASS_VALIDATION : 0), resource,
                   err);
}

static bool check_all_users(const struct walk *walk, const struct stage_rule *rule, struct value spec,
                            struct error *err) {
    struct value all_users;
    return read_field(spec, "allUsers", &all_users, err) &&
           (!value_is_true(all_users) || access_require(walk->request, rule->needs, (struct resource){"", ""}, err));
}

/* Only a command's own pipeline may be a stream, so it watches what the request names. */
static bool check_stream(const struct walk *walk, const struct stage_rule *rule, struct value spec, struct error *err) {
    const struct request *request = walk->request;
    struct resource named = {request->database, request->collection != NULL ? request->collection : ""};
    struct value whole_server;
    return read_field(spec, "allChangesForCluster", &whole_server, err) &&
           require(walk, rule->needs, value_is_true(whole_server) ? (struct resource){"", ""} : named, err);
}

static const struct stage_rule stage_rules[] = {
    {"$changeStream", check_stream, NULL, ACTION_FIND | ACTION_CHANGE_STREAM},
    {"$lookup", check_join, "from"},
    {"$graphLookup", check_join, "from"},
    {"$unionWith", check_join, "coll"},
    {"$facet", check_facet},
    {"$out", check_write, NULL, ACTION_INSERT | ACTION_REMOVE},
    {"$merge", check_write, "into", ACTION_INSERT | ACTION_UPDATE},
    {"$currentOp", check_all_users, NULL, ACTION_IN_PROGRESS},
    {"$listLocalSessions", check_all_users, NULL, ACTION_LIST_SESSIONS},
    {"$listSessions", check_all_users, NULL, ACTION_LIST_SESSIONS, ACTION_LOGIN},
    {"$listClusterCatalog"}, /* It leaves out what the client may not list. */
    {"$collStats", .source = ACTION_COLL_STATS},
    {"$indexStats", .source = ACTION_INDEX_STATS},
    {"$addFields"},
    {"$bucket"},
    {"$bucketAuto"},
    {"$changeStreamSplitLargeEvent"},
    {"$count"},
    {"$densify"},
    {"$documents"},
    {"$fill"},
    {"$geoNear"},
    {"$group"},
    {"$limit"},
    {"$match"},
    {"$project"},
    {"$rankFusion"}, /* The inputs of a fusion can read only its own collection. */
    {"$redact"},
    {"$replaceRoot"},
    {"$replaceWith"},
    {"$sample"},
    {"$score"},
    {"$scoreFusion"},
    {"$set"},
    {"$setWindowFields"},
    {"$skip"},
    {"$sort"},
    {"$sortByCount"},
    {"$unset"},
    {"$unwind"},
};

static const struct stage_rule *find_rule(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(stage_rules); i++) {
        if (slice_is(name, stage_rules[i].name)) {
            return &stage_rules[i];
        }
    }
    return NULL;
}

static bool check_stage(const struct walk *walk, struct slice name, struct value spec, struct error *err) {
    const struct stage_rule *rule = find_rule(name);
    if (rule != NULL) {
        return rule->check == NULL || rule->check(walk, rule, spec, err);
    }
    for (size_t i = 0; pipeline_stage_name(i) != NULL; i++) {
        if (slice_is(name, pipeline_stage_name(i))) {
            return error_set(err, ERROR_UNAUTHORIZED, "no role allows the stage %s", pipeline_stage_name(i));
        }
    }
    return true; /* The parser refuses it. */
}

static bool check_stages(const struct walk *walk, struct slice stages, struct error *err) {
    FOR_EACH_FIELD (stage, stages) {
        FOR_EACH_FIELD (field, stage.value.type == BSON_TYPE_DOCUMENT ? stage.value.bytes : document_empty()) {
            if (!operation_check(walk->request->op, err) || !check_stage(walk, field.name, field.value, err)) {
                return false;
            }
        }
    }
    return true;
}

bool guard_pipeline(struct request *request, const char *collection, struct slice stages, enum pipeline_use use,
                    struct error *err) {
    return check_pipeline(&(struct walk){request, use}, collection, stages, err);
}
