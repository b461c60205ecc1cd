#include "bin/ebb/backup/session.h"

#include <signal.h>

#include "bin/ebb/glyphs.h"

static volatile sig_atomic_t is_interrupted;

bool source_run(struct source *source, struct builder *command, struct slice *reply, struct error *err) {
    bool ok = remote_run(source->remote, "admin", builder_finish(command), command->bytes.arena, reply, err);
    source->is_at_fault |= !ok;
    return ok;
}

int64_t source_number(struct slice reply, const char *name) {
    struct value number = document_get(reply, name);
    return number.type == BSON_TYPE_INT64 ? number.int64 : 0;
}

static void interrupt(UNUSED int number) {
    is_interrupted = true;
}

void interrupts_catch(void) {
    const struct sigaction once = {.sa_handler = interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

bool interrupts_seen(void) {
    return is_interrupted;
}

bool interrupts_check(const char *work, struct error *err) {
    return !is_interrupted || error_set(err, ERROR_INTERRUPTED, "the %s was interrupted", work);
}

void say(FILE *to, const char *format, ...) {
    struct arena arena = {0};
    struct buffer line = {.arena = &arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&line, format, arguments);
    va_end(arguments);
    fprintf(to, "%s\n", glyphs_escape(&arena, buffer_slice(&line)));
    fflush(to);
    arena_free(&arena);
}
