#include "command/core/listing.h"

bool listing_push_if_matching(struct request *request, const struct match *filter, struct slice document,
                              struct builder *array, bool *pushed, struct error *err) {
    struct arena scratch = {0};
    bool matched = false;
    bool ok = operation_check(request->op, err) && match_test(filter, document, &scratch, request->op, &matched, err);
    arena_free(&scratch);
    if (ok && matched) {
        builder_push(array, value_document(document));
    }
    if (pushed != NULL) {
        *pushed = matched;
    }
    return ok;
}

bool listing_read_batch_size(struct request *request, struct slice cursor, int64_t *out, struct error *err) {
    static const struct option_spec options[] = {
        {"batchSize", OPTION_INTEGER, .initial = INT64_MAX, .min = 0, .max = INT64_MAX},
        {0},
    };
    return options_parse(options, "cursor", cursor, request->arena, out, err);
}
