/* expiryPurge and expiryAcceptClock: the commands by which an operator lets expiry go ahead. */
#include <inttypes.h>

#include "base/logger.h"
#include "command/core/subject.h"
#include "command/ddl/index_pattern.h"

static const struct option_spec purge_options[] = {{"index", OPTION_VALUE}, {0}};

/* *out is NULL for all of them. */
static bool choose_index(const struct schema *schema, struct value choice, const struct index **out,
                         struct error *err) {
    *out = NULL;
    if (value_is_missing(choice)) {
        return true;
    }
    if (choice.type == BSON_TYPE_UTF8) {
        *out = schema_index_named(schema, choice.bytes);
    } else if (choice.type != BSON_TYPE_DOCUMENT) {
        return options_refuse_type("expiryPurge", "index", "a name or a key pattern", choice, err);
    } else if (!index_find_by_pattern(schema, choice.bytes, out, err)) {
        return false;
    }
    if (*out == NULL) {
        return index_fail_not_found(schema, err);
    }
    return index_is_swept(*out) ||
           error_set(err, ERROR_INVALID_OPTIONS, "index \"%s\" has no expireAfterSeconds", (*out)->name);
}

static bool purge_run(struct request *request, const void *args, struct error *err) {
    struct subject subject;
    const struct index *chosen = NULL;
    if (!subject_require(request, request->ns, &subject, err) ||
        !choose_index(subject.schema, *(const struct value *)args, &chosen, err)) {
        return false;
    }
    int64_t removed = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < subject.schema->index_count; i++) {
        const struct index *index = &subject.schema->indexes[i];
        ok = !index_is_swept(index) || (chosen != NULL && index != chosen) ||
             expiry_purge(request->service->expiry, request->op, subject.collection, index->id, &removed, err);
    }
    logger_write(LOGGER_INFO, "EXPIRY", "a purge removed %" PRId64 " documents from \"%s\"", removed, request->ns);
    builder_add(&request->reply, "purged", value_integer(removed));
    return ok;
}

static bool accept_clock_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    int64_t leap_ms = expiry_accept_clock(request->service->expiry);
    logger_write(LOGGER_INFO, "EXPIRY", "an operator accepted the clock, with a leap of %" PRId64 " ms", leap_ms);
    builder_add(&request->reply, "leapMillis", value_integer(leap_ms));
    return true;
}

const struct command command_expiry_purge = {.name = "expiryPurge",
                                             .run = purge_run,
                                             .options = purge_options,
                                             .args_size = sizeof(struct value),
                                             .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES};
const struct command command_expiry_accept_clock = {
    .name = "expiryAcceptClock", .run = accept_clock_run, .flags = COMMAND_ADMIN_ONLY};
