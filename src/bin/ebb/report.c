/* ebb report */
#include "expiry/report.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/glyphs.h"
#include "bin/ebb/reply.h"
#include "bin/ebb/report_view.h"
#include "bin/ebb/subcommand.h"
#include "bin/ebb/ttl.h"

enum { STEPS_DEFAULT = 12, STEP_DEFAULT_S = 3600, NO_LIFETIME = -1 };

struct report_settings {
    struct scope scope;
    bool json;
    int64_t step_s, steps;
    int64_t entries_max;
    const char *key;
    const char *index;
    int64_t lifetime_s;
    const char *filter;
};

static bool read_json(const char *flag, const char *text, struct arena *arena, struct slice *out, struct error *err) {
    bson_t parsed;
    bson_error_t failure = {.message = "it must begin with {"};
    if (text[strspn(text, " \t\r\n")] != '{' || !bson_init_from_json(&parsed, text, -1, &failure)) {
        return error_set(err, ERROR_USAGE, "%s is not a JSON document: %s", flag, failure.message);
    }
    *out = arena_copy(arena, slice_of(bson_get_data(&parsed), parsed.len));
    bson_destroy(&parsed);
    return true;
}

static bool trial_options(const struct report_settings *settings, struct arena *arena, struct slice *out,
                          struct error *err) {
    bool is_new = settings->key != NULL && settings->lifetime_s != NO_LIFETIME && settings->index == NULL;
    bool exists = settings->index != NULL && settings->key == NULL && settings->filter == NULL;
    if (!(is_new || exists) || settings->scope.collection == NULL) {
        return error_set(err, ERROR_USAGE,
                         "a dry run needs --collection, and either --index or else --key and --expireAfterSeconds");
    }
    if (settings->step_s > 0 || settings->entries_max > 0) {
        return error_set(err, ERROR_USAGE, "a dry run takes no --stepSeconds, --steps or --maxEntries");
    }
    struct value lifetime = settings->lifetime_s != NO_LIFETIME ? value_integer(settings->lifetime_s) : value_missing();
    struct builder options = builder_document(arena);
    builder_add(&options, "expireAfterSeconds", lifetime);
    if (exists) {
        builder_add(&options, "name", value_text(settings->index));
        *out = builder_finish(&options);
        return true;
    }
    struct slice pattern = document_with(arena, document_empty(), settings->key, value_int32(1));
    struct slice filter = {0};
    if ((settings->key[0] == '{' && !read_json("--key", settings->key, arena, &pattern, err)) ||
        (settings->filter != NULL && !read_json("--filter", settings->filter, arena, &filter, err))) {
        return false;
    }
    builder_add(&options, "keyPattern", value_document(pattern));
    builder_add(&options, "partialFilterExpression", filter.size > 0 ? value_document(filter) : value_missing());
    *out = builder_finish(&options);
    return true;
}

static const char *describe_trial(const struct report_settings *settings, struct arena *arena) {
    if (settings->lifetime_s == NO_LIFETIME) {
        return arena_format(arena, "index %s as it is", settings->index);
    }
    const char *date =
        settings->key != NULL ? settings->key : arena_format(arena, "the date in index %s", settings->index);
    return arena_format(arena, "expiring %s after %s", figure_duration(arena, settings->lifetime_s * 1000), date);
}

static void print_json(struct slice reply, struct arena *arena) {
    static const char *const of_the_protocol[] = {"ok", "$clusterTime", "operationTime"};
    for (size_t i = 0; i < COUNT_OF(of_the_protocol); i++) {
        reply = document_with(arena, reply, of_the_protocol[i], value_missing());
    }
    /* What this escapes can stand only within a string, where JSON reads it back as it was. */
    puts(glyphs_escape(arena, slice_from_text(reply_json(arena, reply))));
}

static bool report(struct remote *remote, const struct report_settings *settings, struct arena *arena,
                   struct error *err) {
    bool is_trial = settings->key != NULL || settings->index != NULL || settings->lifetime_s != NO_LIFETIME ||
                    settings->filter != NULL;
    struct slice options = ttl_options(arena, settings->step_s, settings->steps, settings->entries_max);
    struct slice reply;
    if ((is_trial && !trial_options(settings, arena, &options, err)) ||
        !ttl_ask(remote, settings->scope, options, arena, &reply, err)) {
        return false;
    }
    struct sheet sheet = sheet_for_output(arena);
    if (settings->json) {
        print_json(reply, arena);
    } else if (is_trial) {
        report_draw_trial(reply, describe_trial(settings, arena), &sheet);
    } else {
        report_draw(reply, remote_name(remote), settings->step_s, &sheet);
    }
    sheet_print(&sheet);
    return true;
}

static bool report_run(struct remote *remote, const void *given, struct error *err) {
    struct report_settings settings = *(const struct report_settings *)given;
    if (settings.step_s > 0 || settings.steps > 0) {
        settings.step_s = settings.step_s > 0 ? settings.step_s : STEP_DEFAULT_S;
        settings.steps = settings.steps > 0 ? settings.steps : STEPS_DEFAULT;
    }
    struct arena arena = {0};
    bool ok = report(remote, &settings, &arena, err);
    arena_free(&arena);
    return ok;
}

#define AT(field) offsetof(struct report_settings, field)
static const struct setting report_settings[] = {
    {"db", SETTING_TEXT, AT(scope.database), "NAME", "only this database (default: the connection string's, or all)"},
    {"collection", SETTING_TEXT, AT(scope.collection), "NAME", "only this collection"},
    {"json", SETTING_SWITCH, AT(json), NULL, "print the server's answer as JSON"},
    {"stepSeconds", SETTING_INTEGER, AT(step_s), "N", "draw the histogram in even steps this long", 1, INT32_MAX},
    {"steps", SETTING_INTEGER, AT(steps), "N", "how many of them (default 12, of an hour)", 1, REPORT_STEPS_MAX},
    {"maxEntries", SETTING_INTEGER, AT(entries_max), "N", "read about N index entries, and estimate the rest", 1,
     INT64_MAX},
    {"index", SETTING_TEXT, AT(index), "NAME", "dry run: an index that exists, to mend what never expires"},
    {"key", SETTING_TEXT, AT(key), "FIELD", "dry run: the field with the date, or a key pattern as JSON"},
    {"expireAfterSeconds", SETTING_INTEGER, AT(lifetime_s), "N", "dry run: the lifetime to try", 0, INT32_MAX},
    {"filter", SETTING_TEXT, AT(filter), "JSON", "dry run: the filter of a partial index"},
    {0},
};
#undef AT

const struct subcommand subcommand_report = {
    .name = "report",
    .summary = "Show each TTL index and what falls due, or try a TTL without changing anything.",
    .settings = report_settings,
    .defaults = &(const struct report_settings){.lifetime_s = NO_LIFETIME},
    .size = sizeof(struct report_settings),
    .run = report_run,
};
