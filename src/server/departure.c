#include "server/departure.h"

#include <poll.h>

#include "query/pipeline/pipeline.h"

static bool only_reads(struct slice command) {
    static const char *const reads[] = {"find",    "getMore", "aggregate", "count",       "distinct",
                                        "explain", "dbHash",  "validate",  "expiryReport"};
    FOR_EACH_FIELD (first, command) {
        for (size_t i = 0; i < COUNT_OF(reads); i++) {
            if (slice_is(first.name, reads[i])) {
                return !pipeline_has_output(document_get(command, "pipeline"));
            }
        }
        break;
    }
    return false;
}

static bool is_abandoned(const void *context) {
    const struct departure *departure = context;
    struct pollfd watched = {.fd = departure->socket, .events = POLLRDHUP};
    return poll(&watched, 1, 0) > 0 && only_reads(departure->command);
}

void departure_watch(struct departure *departure, struct operation *op) {
    op->is_abandoned = is_abandoned;
    op->abandon_context = departure;
}
