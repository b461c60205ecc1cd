/* ebb report */
#include "bin/ebb/glyphs.h"
#include "bin/ebb/subcommand.h"

struct report_settings {
    const char *database;
};

static bool report_run(struct remote *remote, const void *settings, struct error *err) {
    const struct report_settings *wanted = settings;
    struct arena arena = {0};
    struct slice command = document_with(&arena, document_empty(), "expiryReport", value_int32(1));
    struct slice reply;
    bson_t bson;
    bool ok = remote_run(remote, wanted->database, command, &arena, &reply, err);
    if (ok && bson_init_static(&bson, reply.data, reply.size)) {
        char *json = bson_as_relaxed_extended_json(&bson, NULL);
        puts(glyphs_escape(&arena, slice_from_text(json)));
        bson_free(json);
    }
    arena_free(&arena);
    return ok;
}

const struct subcommand subcommand_report = {
    .name = "report",
    .summary = "Show each TTL index and what falls due, or try a TTL without changing anything.",
    .settings =
        (const struct setting[]){
            {"db", SETTING_TEXT, offsetof(struct report_settings, database), "NAME", "only this database"}, {0}},
    .defaults = &(const struct report_settings){.database = "admin"},
    .size = sizeof(struct report_settings),
    .run = report_run,
};
