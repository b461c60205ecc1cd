#include "command/core/summary.h"

#include "doc/builder.h"
#include "doc/readable.h"

enum {
    REPORTED_COMMAND_DEPTH_MAX = 100, /* Leaves room for the documents around it. */
    SUMMARY_SIZE_MAX = 1 * KIB,
};

static bool is_small(struct value value) {
    return !value_has_bytes(value) ||
           (value.bytes.size <= SUMMARY_SIZE_MAX &&
            !(value_is_container(value) && document_is_deeper_than(value.bytes, REPORTED_COMMAND_DEPTH_MAX)));
}

struct value command_summary(struct arena *arena, struct slice command, size_t size_max) {
    if (command.size <= size_max && !document_is_deeper_than(command, REPORTED_COMMAND_DEPTH_MAX)) {
        return value_document(command);
    }
    struct builder summary = builder_document(arena);
    FOR_EACH_FIELD (field, command) {
        if (builder_size(&summary) + field.name.size > SUMMARY_SIZE_MAX) {
            break;
        }
        builder_add_field(&summary, field.name, is_small(field.value) ? field.value : value_text("..."));
    }
    struct value comment = document_get(command, "comment");
    struct builder shown = builder_document(arena);
    builder_add(&shown, "$truncated", value_text(value_describe(arena, builder_finish_value(&summary))));
    builder_add(&shown, "comment", is_small(comment) ? comment : value_missing());
    return builder_finish_value(&shown);
}
