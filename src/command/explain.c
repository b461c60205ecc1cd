/* The explain command. It reads the command inside it as the dispatcher would, and runs that one's `explain`. */
#include "command/crud/explain.h"

#include "command/parse.h"

struct explain_args {
    const char *verbosity;
};

static bool read_verbosity(const char *name, enum explain_verbosity *out, struct error *err) {
    static const char *const names[] = {[EXPLAIN_QUERY_PLANNER] = "queryPlanner",
                                        [EXPLAIN_EXECUTION_STATS] = "executionStats",
                                        [EXPLAIN_ALL_PLANS] = "allPlansExecution"};
    *out = EXPLAIN_ALL_PLANS;
    for (size_t i = 0; name != NULL && i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *out = (enum explain_verbosity)i;
            return true;
        }
    }
    return name == NULL ||
           error_set(err, ERROR_BAD_VALUE, "verbosity is queryPlanner, executionStats or allPlansExecution, not \"%s\"",
                     name);
}

static bool explain_command_run(struct request *request, const void *data, struct error *err) {
    const struct explain_args *args = data;
    struct value explained = request->argument;
    enum explain_verbosity verbosity = EXPLAIN_ALL_PLANS;
    const void *inner_args = NULL;
    if (explained.type != BSON_TYPE_DOCUMENT) {
        return options_refuse_type("explain", "explain", "object", explained, err);
    }
    if (!read_verbosity(args->verbosity, &verbosity, err) ||
        !request_enter(request, explained.bytes, &inner_args, err)) {
        return false;
    }
    if (request->command->explain == NULL) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "%s has no plan to explain", request->command->name);
    }
    return explain_reply(request, explained.bytes, inner_args, verbosity, err);
}

static const struct option_spec explain_options[] = {
    {"verbosity", OPTION_STRING, offsetof(struct explain_args, verbosity)},
    {0},
};

const struct command command_explain = {.name = "explain",
                                        .run = explain_command_run,
                                        .options = explain_options,
                                        .args_size = sizeof(struct explain_args),
                                        .flags = COMMAND_READS | COMMAND_STABLE_API};
