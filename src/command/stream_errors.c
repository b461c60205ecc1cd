#include "command/stream_errors.h"

#include "command/commands.h"
#include "command/core/membership.h"
#include "command/core/request.h"

/* Every getMore counts, since one may fail before its cursor is known to be a stream. That is harmless: drivers read
 * the label only on streams. */
static bool may_read_stream(const struct request *request) {
    if (request->command != &command_aggregate) {
        return request->command == &command_get_more;
    }
    struct value stages = document_get(request->body, "pipeline");
    return stages.type == BSON_TYPE_ARRAY &&
           !value_is_missing(value_get(document_at(stages.bytes, 0), "$changeStream"));
}

void stream_errors_label(const struct request *request, const struct error *failure, struct builder *reply) {
    int code = failure->code;
    bool is_final = code == ERROR_CHANGE_STREAM_FATAL || code == ERROR_CHANGE_STREAM_HISTORY_LOST;
    bool is_transient = membership_error_is_retryable(code) || code == ERROR_NOT_PRIMARY_NO_SECONDARY_OK ||
                        code == ERROR_NOT_PRIMARY_OR_SECONDARY || code == ERROR_EXCEEDED_TIME_LIMIT;
    if ((is_final || is_transient) && !request->demands.is_retryable && !request->demands.in_transaction &&
        may_read_stream(request)) {
        reply_add_label(reply, is_final ? "NonResumableChangeStreamError" : "ResumableChangeStreamError");
    }
}
