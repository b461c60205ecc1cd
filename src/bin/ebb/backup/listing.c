#include "bin/ebb/backup/listing.h"

#include <inttypes.h>

#include "bin/ebb/backup/moments.h"
#include "bin/ebb/backup/segment.h"
#include "bin/ebb/console.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/interrupts.h"
#include "bin/ebb/reply.h"
#include "data/schema/rule_index.h"
#include "doc/validate.h"
#include "store/meta_tables.h"
#include "store/replay.h"

struct change {
    int64_t before_us; /* The last moment without it. */
    const char *what;
};

struct listing {
    const struct series *series;
    struct arena arena;
    struct buffer changes;

    /* For one record. */
    struct arena scratch;
    const struct redo_record *record;
    struct buffer replaced; /* Of struct store_change. */
};

/* A definition is read as BSON (data/schema/definition.h), since making a schema of it takes the whole engine. */
static bool has_lifetime(struct slice spec) {
    return value_is_number(document_get(spec, "expireAfterSeconds"));
}

static struct slice spec_of(struct value index) {
    return index.type == BSON_TYPE_DOCUMENT ? reply_part(index.bytes, "spec") : document_empty();
}

bool listing_definition_expires(struct slice definition) {
    FOR_EACH_FIELD (index, reply_part(definition, "indexes")) {
        if (has_lifetime(spec_of(index.value))) {
            return true;
        }
    }
    return has_lifetime(reply_part(definition, "options")) ||
           !document_is_empty(reply_part(definition, "options.expiryRules"));
}

static const char *show_lifetime(struct arena *arena, struct slice spec) {
    int64_t seconds = min_int64(reply_number(spec, "expireAfterSeconds"), INT64_MAX / 1000);
    if (!has_lifetime(spec)) {
        return "none";
    }
    return seconds < 60 ? arena_format(arena, "%" PRId64 " s", seconds)
                        : arena_format(arena, "%" PRId64 " s (%s)", seconds, figure_duration(arena, seconds * 1000));
}

PRINTF_LIKE(2, 3) static void note(struct listing *listing, const char *format, ...) {
    struct buffer text = {.arena = &listing->scratch};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    *BUFFER_PUSH(&listing->changes, struct change) = (struct change){
        listing->record->header.after.time_us - 1, arena_copy_text(&listing->arena, buffer_slice(&text))};
}

static void compare_lifetimes(struct listing *listing, const char *owner, struct slice before, struct slice after) {
    const char *was = show_lifetime(&listing->scratch, before);
    const char *is = show_lifetime(&listing->scratch, after);
    if (strcmp(was, is) != 0) {
        note(listing, "TTL of %s: %s -> %s", owner, was, is);
    }
}

/* Empty if there is none. */
static struct slice find_index(struct arena *arena, struct slice definition, const char *name) {
    FOR_EACH_FIELD (index, reply_part(definition, "indexes")) {
        if (strcmp(reply_text(arena, spec_of(index.value), "name"), name) == 0) {
            return spec_of(index.value);
        }
    }
    return document_empty();
}

/* NULL for the first index and for those of rules, which only mirror the collection's options. */
static const char *own_name(struct arena *arena, struct field_loop index) {
    const char *name = reply_text(arena, spec_of(index.value), "name");
    bool mirrors = slice_is(index.name, "0") || strncmp(name, RULE_INDEX_PREFIX, strlen(RULE_INDEX_PREFIX)) == 0;
    return mirrors ? NULL : name;
}

static void compare_definitions(struct listing *listing, const char *ns, struct slice before, struct slice after) {
    struct arena *arena = &listing->scratch;
    compare_lifetimes(listing, ns, reply_part(before, "options"), reply_part(after, "options"));
    if (!slice_equal(reply_part(before, "options.expiryRules"), reply_part(after, "options.expiryRules"))) {
        note(listing, "expiry rules of %s changed", ns);
    }
    FOR_EACH_FIELD (index, reply_part(before, "indexes")) {
        const char *name = own_name(arena, index);
        if (name != NULL && document_is_empty(find_index(arena, after, name))) {
            note(listing, "drop index %s of %s", name, ns);
        }
    }
    FOR_EACH_FIELD (index, reply_part(after, "indexes")) {
        const char *name = own_name(arena, index);
        if (name != NULL) {
            compare_lifetimes(listing, arena_format(arena, "%s, index %s", ns, name), find_index(arena, before, name),
                              spec_of(index.value));
        }
    }
}

static bool is_definition(const struct store_change *change) {
    struct error err;
    return change->table.space == STORE_META && change->table.id == META_CATALOG &&
           (change->kind == STORE_DELETE || document_validate(change->value, &err));
}

static void note_replaced(void *context, const struct store_change *change) {
    struct listing *listing = context;
    if (is_definition(change)) {
        *BUFFER_PUSH(&listing->replaced, struct store_change) = *change;
    }
}

static void note_write(void *context, const struct store_change *change) {
    struct listing *listing = context;
    for (size_t i = 0; is_definition(change) && i < BUFFER_COUNT(&listing->replaced, struct store_change); i++) {
        const struct store_change *before = &BUFFER_ITEMS(&listing->replaced, struct store_change)[i];
        if (!slice_equal(before->key, change->key) || value_is_true(reply_get(before->value, "options.temp"))) {
            continue;
        }
        const char *ns = reply_text(&listing->scratch, before->value, "ns");
        if (change->kind == STORE_DELETE) {
            note(listing, "drop %s", ns);
        } else {
            compare_definitions(listing, ns, before->value, change->value);
        }
        return;
    }
}

static bool can_restore(const struct series *series, int64_t time_us) {
    for (const struct reach *base = series->bases; base < series->bases + series->count; base++) {
        if (base->info.time_us <= time_us && time_us <= base->end_us) {
            return true;
        }
    }
    return false;
}

static bool look_at(void *context, const struct redo_record *record, UNUSED bool *is_done, struct error *err) {
    struct listing *listing = context;
    if (record->replaced.size > 0 && can_restore(listing->series, record->header.after.time_us - 1)) {
        struct store_batch *replaced = store_batch_unpack(NULL, record->replaced);
        struct store_batch *writes = store_batch_unpack(NULL, record->writes);
        listing->record = record;
        listing->replaced = (struct buffer){.arena = &listing->scratch};
        store_batch_visit(replaced, note_replaced, listing);
        store_batch_visit(writes, note_write, listing);
        store_batch_free(writes);
        store_batch_free(replaced);
        arena_reset(&listing->scratch);
    }
    return interrupts_check("listing", err);
}

static void print_spans(const struct series *series, struct arena *arena) {
    console_say(stdout, "%s can restore:", series->path);
    for (size_t i = 0; i < series->count;) {
        int64_t first_us = series->bases[i].info.time_us;
        int64_t last_us = series->bases[i].end_us;
        while (++i < series->count && series->bases[i].info.time_us <= last_us &&
               series->bases[i].info.time_us >= first_us) {
            last_us = max_int64(last_us, series->bases[i].end_us);
        }
        if (first_us == last_us && first_us != 0) {
            console_say(stdout, "  %s", moment_show(arena, first_us));
        } else if (first_us != 0) {
            console_say(stdout, "  %s to %s", moment_show(arena, first_us), moment_show(arena, last_us));
        }
    }
}

static void print_changes(struct listing *listing, int64_t near_us, size_t count_max) {
    const struct change *changes = BUFFER_ITEMS(&listing->changes, struct change);
    size_t total = BUFFER_COUNT(&listing->changes, struct change);
    size_t count = min_size(total, count_max);
    size_t first = 0;
    while (first + count < total && changes[first + count / 2].before_us < near_us) {
        first++;
    }
    console_say(stdout, total == 0 ? "It holds no drops or TTL changes."
                                   : "Drops and TTL changes, each with the --until that stops just before it:");
    for (size_t i = first; i < first + count; i++) {
        console_say(stdout, "  %s  %s", moment_show(&listing->arena, changes[i].before_us), changes[i].what);
    }
    if (count < total) {
        console_say(stdout, "  and %zu more, which --list shows", total - count);
    }
}

bool listing_print(const struct series *series, int64_t near_us, size_t count_max, struct error *err) {
    struct listing listing = {.series = series};
    listing.changes.arena = &listing.arena;
    print_spans(series, &listing.arena);
    bool ok = true;
    for (int64_t number = series->first_segment; number != 0 && number <= series->last_segment; number++) {
        const char *path = series_segment_path(&listing.arena, series->path, number);
        /* A missing segment is reported below, as the fault of any base that needs it. */
        ok &= !files_exist(path) || segment_visit(path, look_at, &listing, &(bool){false}, err);
    }
    if (series->last_segment != 0) {
        print_changes(&listing, near_us, count_max);
    }
    for (size_t i = 0; ok && i < series->count; i++) {
        ok = series->bases[i].fault == NULL ||
             error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "%s", series->bases[i].fault);
    }
    arena_free(&listing.scratch);
    arena_free(&listing.arena);
    return ok;
}
