#include "command/core/verbosity.h"

#include "doc/number.h"

enum { ROOT = -1, COMMAND, WRITE, INHERITED = -1, LEVEL_MAX = 5 };

static const struct {
    const char *name;
    const char *parent; /* NULL at the top. */
} components[] = {
    [COMMAND] = {"command"},
    [WRITE] = {"write"},
    {"accessControl"},
    {"assert"},
    {"control"},
    {"executor"},
    {"ftdc"},
    {"geo"},
    {"index"},
    {"network"},
    {"asio", "network"},
    {"bridge", "network"},
    {"connectionPool", "network"},
    {"query"},
    {"optimizer", "query"},
    {"rejected", "query"},
    {"queryStats"},
    {"replication"},
    {"election", "replication"},
    {"heartbeats", "replication"},
    {"initialSync", "replication"},
    {"rollback", "replication"},
    {"sharding"},
    {"storage"},
    {"journal", "storage"},
    {"recovery", "storage"},
    {"wt", "storage"},
    {"transaction"},
};
_Static_assert(COUNT_OF(components) <= VERBOSITY_COMPONENTS, "each component needs a level");

static bool is_child(size_t component, int parent) {
    const char *name = components[component].parent;
    return parent == ROOT ? name == NULL : name != NULL && strcmp(name, components[parent].name) == 0;
}

static bool set_level(struct verbosity *verbosity, int component, struct value given, struct error *err) {
    int64_t level = value_is_number(given) ? min_int64(number_to_option(given), LEVEL_MAX) : INT64_MIN;
    if (level < INHERITED) {
        return error_set(err, ERROR_BAD_VALUE, "a log level is a number from 0 to %d, or -1 to inherit one", LEVEL_MAX);
    }
    if (verbosity != NULL && component == ROOT) {
        verbosity->level = max_int64(level, 0);
    } else if (verbosity != NULL) {
        verbosity->components[component] = (int8_t)(level - INHERITED);
    }
    return true;
}

/* With a NULL `verbosity` it only checks. */
static bool set_levels(struct verbosity *verbosity, int component, struct value given, struct error *err) {
    if (given.type != BSON_TYPE_DOCUMENT) {
        return set_level(verbosity, component, given, err);
    }
    FOR_EACH_FIELD (field, given.bytes) {
        size_t child = 0;
        while (child < COUNT_OF(components) &&
               !(is_child(child, component) && slice_is(field.name, components[child].name))) {
            child++;
        }
        if (child == COUNT_OF(components) && !slice_is(field.name, "verbosity")) {
            return error_set(err, ERROR_BAD_VALUE, "the log has no component \"%.*s\"", SLICE_ARGS(field.name));
        }
        if (!(child < COUNT_OF(components) ? set_levels(verbosity, (int)child, field.value, err)
                                           : set_level(verbosity, component, field.value, err))) {
            return false;
        }
    }
    return true;
}

bool verbosity_set(struct verbosity *verbosity, struct value levels, struct error *err) {
    if (levels.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_TYPE_MISMATCH, "logComponentVerbosity must be a document");
    }
    return set_levels(NULL, ROOT, levels, err) && set_levels(verbosity, ROOT, levels, err);
}

static void add_levels(const struct verbosity *verbosity, int component, struct builder *out) {
    builder_add(out, "verbosity",
                value_integer(component == ROOT ? verbosity->level : verbosity->components[component] + INHERITED));
    for (size_t child = 0; child < COUNT_OF(components); child++) {
        if (is_child(child, component)) {
            builder_open_document(out, components[child].name);
            add_levels(verbosity, (int)child, out);
            builder_close(out);
        }
    }
}

struct value verbosity_show(const struct verbosity *verbosity, struct arena *arena) {
    struct builder levels = builder_document(arena);
    add_levels(verbosity, ROOT, &levels);
    return builder_finish_value(&levels);
}

static bool is_verbose(const struct verbosity *verbosity, int component) {
    int level = verbosity->components[component] + INHERITED;
    return (level == INHERITED ? verbosity->level : level) > 0;
}

bool verbosity_logs_all(const struct verbosity *verbosity, bool is_write) {
    return is_verbose(verbosity, COMMAND) || (is_write && is_verbose(verbosity, WRITE));
}
