#include "data/erasure/copies.h"

#include "data/core/commit.h"
#include "data/core/retry.h"
#include "data/erasure/marks.h"
#include "doc/key.h"

enum { READ_AT_ONCE = 256 };

static bool stays(struct recent_copies *recent, int64_t made_ms) {
    bool is_recent = made_ms >= recent->first_ms && made_ms <= recent->last_ms;
    recent->oldest_ms = is_recent ? min_int64(recent->oldest_ms, made_ms) : recent->oldest_ms;
    return is_recent;
}

/* Visits some of a table from *resume on, and moves that on. It is empty once none is left. */
static bool visit_some(struct store_view *view, struct store_table table, struct buffer *resume,
                       bool (*visit)(void *context, struct store_item item, struct error *err), void *context,
                       struct error *err) {
    struct store_iterator *iterator =
        store_iterate(view, (struct store_range){table, buffer_slice(resume)}, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    for (size_t read = 0; ok && item.key.data != NULL && read < READ_AT_ONCE; read++) {
        ok = visit(context, item, err) && store_next(iterator, &item, err);
    }
    buffer_set(resume, item.key.data != NULL ? item.key : (struct slice){0});
    store_iterator_close(iterator);
    return ok;
}

struct pass {
    struct recent_copies *recent;
    struct store_batch *batch;
    struct commit commit;
};

static bool erase_result(void *context, struct store_item line, UNUSED struct error *err) {
    struct pass *pass = context;
    int64_t written_ms = 0;
    if (retry_line_has_result(line.value, &written_ms) && !stays(pass->recent, written_ms)) {
        retry_line_stage_erased(pass->batch, line.key, line.value);
    }
    return true;
}

/* It writes straight to the store: each member erases its own retry records, so a round needs no primary. */
bool copies_erase_results(struct operation *op, struct engine *engine, struct recent_copies *recent,
                          struct error *err) {
    struct pass pass = {recent, store_batch_new(engine->store)};
    struct buffer resume = {.arena = &op->arena};
    bool ok = true;
    do {
        marks_stop_writes(engine);
        ok = visit_some(store_latest(engine->store), META_TABLE(META_RETRIES), &resume, erase_result, &pass, err) &&
             (store_batch_is_empty(pass.batch) || store_write_unguarded(engine->store, pass.batch, err));
        marks_resume_writes(engine);
        store_batch_clear(pass.batch);
        ok = ok && operation_check_now(op, err);
    } while (ok && resume.size > 0);
    store_batch_free(pass.batch);
    return ok;
}

bool copies_is_profile(const struct schema *schema) {
    return strcmp(schema->name, "system.profile") == 0;
}

static bool erase_entry(void *context, struct store_item item, struct error *err) {
    struct pass *pass = context;
    struct slice entry = record_decode(item.value).document;
    struct value made = document_get(entry, "ts");
    return (made.type == BSON_TYPE_DATE_TIME && stays(pass->recent, made.int64)) ||
           commit_stage_removal(&pass->commit, item.key, entry, false, &pass->commit.arena, err);
}

bool copies_erase_profile(struct operation *op, struct collection *profile, struct recent_copies *recent,
                          struct error *err) {
    struct pass pass = {recent};
    struct buffer resume = {.arena = &op->arena};
    bool ok = true;
    do {
        commit_init(&pass.commit, op, profile);
        pass.commit.lock.whole = true;
        ok = commit_begin(&pass.commit, err) &&
             visit_some(pass.commit.view, documents_table(profile), &resume, erase_entry, &pass, err) &&
             commit_flush(&pass.commit, err);
        commit_end(&pass.commit);
    } while (ok && resume.size > 0);
    return ok || err->code == ERROR_NAMESPACE_NOT_FOUND;
}
