#include "bin/ebb/backup/source.h"

bool source_run(struct source *source, struct builder *command, struct slice *reply, struct error *err) {
    bool ok = remote_run(source->remote, "admin", builder_finish(command), command->bytes.arena, reply, err);
    source->is_at_fault |= !ok;
    return ok;
}

int64_t source_number(struct slice reply, const char *name) {
    struct value number = document_get(reply, name);
    return number.type == BSON_TYPE_INT64 ? number.int64 : 0;
}
