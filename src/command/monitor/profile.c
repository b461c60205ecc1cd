/* The profile command. */
#include "command/monitor/profiler.h"
#include "doc/number.h"

struct profile_args {
    int64_t slow_ms;
    struct value sample_rate;
    struct value filter;
};

static const struct option_spec profile_options[] = {
    {"slowms", OPTION_INTEGER, offsetof(struct profile_args, slow_ms), .initial = INT64_MIN, .min = INT32_MIN,
     .max = INT32_MAX},
    {"sampleRate", OPTION_VALUE, offsetof(struct profile_args, sample_rate)},
    {"filter", OPTION_VALUE, offsetof(struct profile_args, filter)},
    {0},
};

/* Any other number leaves the level as it is. */
static bool is_level(struct value number) {
    int64_t level = number_to_saturated_int64(number);
    return level >= PROFILE_OFF && level <= PROFILE_ALL;
}

static bool edit_profile_settings(struct value level, const struct profile_args *args,
                                  struct profile_settings *settings, struct error *err) {
    if (!value_is_number(level)) {
        return options_refuse_type("profile", "profile", "a number", level, err);
    }
    if (is_level(level)) {
        settings->level = (enum profile_level)number_to_saturated_int64(level);
    }
    if (args->slow_ms != INT64_MIN) {
        settings->slow_ms = args->slow_ms;
    }
    if (!value_is_nullish(args->sample_rate)) {
        if (!value_is_number(args->sample_rate)) {
            return options_refuse_type("profile", "sampleRate", "a number", args->sample_rate, err);
        }
        settings->sample_rate = number_to_double(args->sample_rate);
    }
    if (args->filter.type == BSON_TYPE_DOCUMENT) {
        settings->filter = args->filter.bytes;
    } else if (value_identical(args->filter, value_text("unset"))) {
        settings->filter = (struct slice){0};
    } else if (!value_is_nullish(args->filter)) {
        return error_set(err, ERROR_BAD_VALUE, "the profiler's filter must be a document or \"unset\"");
    }
    return (settings->sample_rate >= 0 && settings->sample_rate <= 1) ||
           error_set(err, ERROR_BAD_VALUE, "sampleRate must be from 0 to 1");
}

/* Monitoring tools keep asking. Storing what such a request has read could undo a change that came in between. */
static bool only_asks(struct value level, const struct profile_args *args) {
    return value_is_number(level) && !is_level(level) && args->slow_ms == INT64_MIN &&
           value_is_nullish(args->sample_rate) && value_is_nullish(args->filter);
}

static bool profile_run(struct request *request, const void *args, struct error *err) {
    struct profiler *profiler = request->service->profiler;
    struct profile_settings settings = profiler_settings(profiler, request->database, request->arena);
    builder_add(&request->reply, "was", value_int32(settings.level));
    builder_add(&request->reply, "slowms", value_integer(settings.slow_ms));
    builder_add(&request->reply, "sampleRate", value_double(settings.sample_rate));
    if (settings.filter.size > 0) {
        builder_add(&request->reply, "filter", value_document(settings.filter));
    }
    return only_asks(request->argument, args) ||
           (edit_profile_settings(request->argument, args, &settings, err) &&
            profiler_configure(profiler, request->op, request->database, &settings, err));
}

const struct command command_profile = {.name = "profile",
                                        .run = profile_run,
                                        .options = profile_options,
                                        .args_size = sizeof(struct profile_args),
                                        .flags = COMMAND_UNPROFILED};
