#include "query/plan/walk.h"

#include "data/schema/kind.h"
#include "doc/regex.h"
#include "query/plan/access.h"
#include "query/plan/cover.h"

void walk_pause(struct walk *walk) {
    scan_close(walk->scan);
    walk->scan = NULL;
    walk->is_within = false;
    if (!walk->access->lookups && walk->at_entry) {
        walk->repeat = true;
        walk->at_entry = false;
    }
    walk->ended &= !walk->tailable;
}

void walk_close(struct walk *walk) {
    walk_pause(walk);
    buffer_free(&walk->position);
    buffer_free(&walk->target);
}

void walk_split_entry(const struct walk *walk, size_t count, struct slice *keys) {
    struct slice rest = walk->entry.position;
    for (size_t i = 0; i < count; i++) {
        keys[i] = slice_of(rest.data, key_size(rest, walk->access->index->fields[i].descending));
        rest = slice_after(rest, keys[i].size);
    }
    keys[count] = rest;
}

/* A reader that a capped collection has overtaken has missed documents, and must be told. */
static bool check_not_overtaken(struct walk *walk, struct error *err) {
    struct scan_entry last;
    if (!scan_next(walk->scan, &last, err)) {
        return false;
    }
    return slice_equal(last.position, buffer_slice(&walk->position)) ||
           error_set(err, ERROR_CAPPED_POSITION_LOST,
                     "the cursor's place in the capped collection has been removed; open a new cursor");
}

/* The scan may fetch ahead only if the walk needs the document of every entry in its range. */
void walk_expect(struct walk *walk, int64_t count) {
    const struct access *access = walk->access;
    bool fetches_all = access->checked_count == 0 && access->distinct_count == 0 && access->pattern_count == 0 &&
                       access->sieve == NULL && access->search == NULL && !access->covered;
    walk->expected = fetches_all ? count : 0;
    if (walk->scan != NULL) {
        scan_expect(walk->scan, walk->expected);
    }
}

static bool open_scan(struct walk *walk, struct read *read, struct error *err) {
    const struct index *index = walk->access->index;
    if (index != NULL && (index = schema_index_with_id(read->schema, index->id)) == NULL) {
        return error_set(err, ERROR_QUERY_PLAN_KILLED, "index \"%s\" was dropped while the query was using it",
                         walk->access->index->name);
    }
    struct scan_range range = walk->access->range;
    bool resumes = walk->position.size > 0;
    bool checks = resumes && index == NULL && read->schema->capped && !range.backward;
    if (resumes) {
        /* A zero byte makes the least position after this one. */
        buffer_set(&walk->target, buffer_slice(&walk->position));
        if ((walk->repeat || checks) == range.backward) {
            buffer_add_byte(&walk->target, 0);
        }
        *(range.backward ? &range.upper : &range.lower) = buffer_slice(&walk->target);
    }
    walk->scan = scan_open(read, index, range);
    scan_expect(walk->scan, walk->expected);
    if (walk->forgoes_deadlines) {
        scan_forgo_deadlines(walk->scan);
    }
    bool is_ordinary = index != NULL && index_is_ordinary(index);
    walk->may_skip = index != NULL && index->multikey == (is_ordinary ? walk->access->index->multikey : 0);
    walk->meets_each_once = walk->is_alone && is_ordinary && access_fixes_fields(walk->access, index->multikey);
    walk->repeat = false;
    walk->seeks++;
    return !checks || check_not_overtaken(walk, err);
}

static void seek_target(struct walk *walk) {
    walk->is_within = false;
    walk->ended = walk->target.size == 0;
    if (!walk->ended) {
        scan_seek(walk->scan, buffer_slice(&walk->target));
        walk->seeks++;
    }
}

bool walk_jump(struct walk *walk, struct read *read, struct slice position, struct error *err) {
    walk->position.size = 0;
    if (walk->scan == NULL && !open_scan(walk, read, err)) {
        return false;
    }
    /* An empty target would end the walk, and a zero byte is below every key (KEY-3). */
    buffer_set(&walk->target, position.size > 0 ? position : slice_of("", 1));
    seek_target(walk);
    return true;
}

/* Moves on from every entry that begins with the target. */
static void seek_past_target(struct walk *walk) {
    if (!walk->access->range.backward) {
        position_advance(&walk->target);
    }
    seek_target(walk);
}

/* Whether the entry is within the bounds. If not, may seek to the first place where another may be. */
static bool check_bounds(struct walk *walk) {
    const struct access *access = walk->access;
    struct slice position = walk->entry.position;
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(walk, access->checked_count, keys);
    for (size_t field = 0; field < access->checked_count; field++) {
        struct intervals stored = access->fields[field].stored;
        size_t before = intervals_before(stored, keys[field]);
        if (before < stored.count && cut_precedes(stored.items[before].lower, keys[field])) {
            continue;
        }
        bool backward = access->range.backward;
        struct slice earlier = slice_of(position.data, (size_t)(keys[field].data - position.data));
        bool steps = access->steps_first && !slice_starts_with(buffer_slice(&walk->target), earlier);
        buffer_set(&walk->target, earlier);
        if (steps) {
            return false;
        }
        if (before == (backward ? 0 : stored.count)) {
            seek_past_target(walk);
        } else {
            access_add_edge(access, field, backward ? before - 1 : before, backward, &walk->target);
            seek_target(walk);
        }
        return false;
    }
    return true;
}

bool walk_is_at_nullish(const struct walk *walk) {
    size_t field = walk->access->distinct_count - 1;
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(walk, field, keys);
    uint8_t flip = walk->access->index->fields[field].descending ? UINT8_MAX : 0;
    return (keys[field].data[0] ^ flip) < key_class_end(CLASS_NULL);
}

void walk_skip_alike(struct walk *walk) {
    size_t count = walk->access->distinct_count;
    struct slice keys[INDEX_FIELDS_MAX + 1];
    if (walk->scan != NULL) {
        walk_split_entry(walk, count, keys);
        buffer_set(&walk->target, slice_of(walk->entry.position.data, walk->entry.position.size - keys[count].size));
        seek_past_target(walk);
    }
}

/* Point reads use the store's filters, which a scan cannot. */
static void step_lookups(struct walk *walk) {
    struct intervals records = walk->access->fields[0].stored;
    walk->ended = walk->lookups_done == records.count;
    if (!walk->ended) {
        size_t done = walk->lookups_done++;
        struct slice record =
            records.items[walk->access->range.backward ? records.count - 1 - done : done].lower.prefix;
        walk->entry = (struct scan_entry){.position = record, .record = record};
        walk->at_entry = true;
        walk->keys_examined++;
    }
}

static void arrive(struct walk *walk) {
    walk->ended = walk->entry.position.size == 0;
    if (!walk->ended) {
        walk->keys_examined++;
        buffer_set(&walk->position, walk->entry.position);
        walk->is_within = walk->at_entry = walk->access->checked_count == 0 || check_bounds(walk);
    }
}

bool walk_step(struct walk *walk, struct read *read, struct error *err) {
    if (walk->access->empty) {
        walk->ended = true;
        return true;
    }
    if (walk->access->lookups) {
        step_lookups(walk);
        return operation_check(read->op, err);
    }
    if ((walk->scan == NULL && !open_scan(walk, read, err)) || !scan_next(walk->scan, &walk->entry, err)) {
        return false;
    }
    arrive(walk);
    return true;
}

/* An entry that shares its checked fields with one within the bounds is within them too. */
bool walk_pass(struct walk *walk, struct read *read, int64_t count, int64_t *passed, struct error *err) {
    const struct access *access = walk->access;
    *passed = 0;
    if (!walk->is_within || !access->exact || access->sieve != NULL || access->distinct_count > 0 || walk->tailable) {
        return walk_step(walk, read, err);
    }
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(walk, access->checked_count, keys);
    struct scan_pass pass = {slice_of(walk->position.data, walk->position.size - keys[access->checked_count].size),
                             count, .takes_multikey = access->exact_for_arrays && walk->meets_each_once};
    if (!scan_pass(walk->scan, &pass, &walk->entry, err)) {
        return false;
    }
    *passed = pass.live;
    walk->keys_examined += pass.live + pass.expired;
    arrive(walk);
    return true;
}

bool walk_draw(struct walk *walk, struct read *read, const struct store_draws *draws, uint64_t random,
               struct error *err) {
    if (walk->scan == NULL) {
        walk->scan = scan_open(read, walk->access->index, (struct scan_range){0});
    }
    bool ok = scan_draw(walk->scan, draws, random, &walk->entry, err);
    walk->at_entry = ok && walk->entry.position.size > 0;
    walk->keys_examined += walk->at_entry;
    walk->seeks++;
    return ok;
}

/* Whether the entry holds a string that fails one of the access's regexes. */
static bool is_ruled_out(const struct walk *walk, struct arena *arena, bool *out, struct error *err) {
    const struct access *access = walk->access;
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(walk, access->index->field_count, keys);
    bool matched = true;
    for (size_t i = 0; matched && i < access->pattern_count; i++) {
        struct key_pattern pattern = access->patterns[i];
        bool descending = access->index->fields[pattern.field].descending;
        if (key_is_string(keys[pattern.field], descending) &&
            !regex_test(pattern.regex, key_decode(keys[pattern.field], descending, arena).bytes, &matched, err)) {
            return false;
        }
    }
    *out = !matched;
    return true;
}

/* Whether the bounds prove that the entry's document matches. */
static bool is_proven(const struct walk *walk) {
    return walk->entry.multikey ? walk->access->exact_for_arrays : walk->access->exact;
}

/* Gives the document, or as much of it as is needed. It is empty if it has expired, or its entry rules it out. */
static bool read_entry(struct walk *walk, bool blank, struct arena *arena, struct slice *document, struct error *err) {
    const struct access *access = walk->access;
    bool ruled_out = false;
    if (access->pattern_count > 0 && !walk->entry.multikey && !is_ruled_out(walk, arena, &ruled_out, err)) {
        return false;
    }
    if (ruled_out || (access->sieve != NULL && !walk->entry.multikey && !access->sieve(walk))) {
        return true;
    }
    bool covered = access->covered && !walk->entry.multikey;
    blank = (blank && is_proven(walk)) || (covered && access->covering_mask == 0);
    if (blank || covered) {
        struct value values[INDEX_FIELDS_MAX];
        bool live = false;
        if (!scan_values(walk->scan, &live, blank ? NULL : values, err)) {
            return false;
        }
        if (!live) {
            return true;
        }
        *document = blank ? document_empty() : cover_document(access, values, arena);
    }
    return document->size > 0 || scan_document(walk->scan, document, err);
}

bool walk_take(struct walk *walk, struct read *read, bool blank, struct arena *arena, struct row *out,
               struct error *err) {
    const struct access *access = walk->access;
    struct record stored = {0};
    walk->at_entry = false;
    if (access->lookups ? !read_stored(read, walk->entry.record, arena, &stored, err)
                        : !read_entry(walk, blank, arena, &stored.document, err)) {
        return false;
    }
    struct slice document = stored.document;
    bool matches = document.size > 0;
    if (matches && !is_proven(walk) && !match_test(access->filter, document, arena, read->op, &matches, err)) {
        return false;
    }
    if (matches) {
        int64_t deadline_ms = access->lookups ? read_deadline(read, document) : scan_deadline(walk->scan);
        *out = (struct row){.document = document, .deadline_ms = deadline_ms, .record = walk->entry.record};
        out->serial = access->lookups ? stored.serial : scan_serial(walk->scan);
    }
    return true;
}
