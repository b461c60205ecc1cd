#include "support/fixture.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "data/ddl/names.h"
#include "data/open.h"
#include "data/read/verify.h"
#include "doc/builder.h"
#include "doc/key.h"

static void start(struct fixture *f, struct slice collection_options) {
    assert_ok(engine_open(&(struct engine_options){.path = f->path, .cache_bytes = 1}, &f->engine, &err));
    assert_ok(expiry_start(f->engine, &f->options, &f->expiry, &err));
    operation_attach(&f->op, engine_operations(f->engine), "test", NULL);
    assert_ok(catalog_ensure(f->engine, "test.c", collection_options, &f->collection, NULL, &err));
}

void fixture_stop(struct fixture *f) {
    collection_release(f->collection);
    operation_detach(&f->op);
    expiry_stop(f->expiry);
    engine_close(f->engine);
}

struct fixture *fixture_open(enum reaper_kind reaper, const char *collection_options) {
    struct fixture *f = memory_zeroed(sizeof *f);
    *f = (struct fixture){
        .path = test_folder_new(),
        .options = {.settings = {.enabled = true}, .manual = reaper == REAPER_HELD},
    };
    clock_set_wall_ms(0);
    start(f, json("%s", collection_options));
    return f;
}

void fixture_start(struct fixture *f) {
    start(f, document_empty());
}

void fixture_restart_at(struct fixture *f, int64_t now_ms) {
    fixture_stop(f);
    clock_set_wall_ms(now_ms);
    fixture_start(f);
}

void fixture_close(struct fixture *f) {
    fixture_stored(f);
    fixture_stop(f);
    test_folder_remove(f->path);
    free(f);
}

void fixture_configure(struct fixture *f, bool enabled, int64_t sleep_s) {
    f->options.settings = (struct expiry_settings){.enabled = enabled, .sleep_s = sleep_s};
    assert_ok(expiry_configure(f->expiry, &f->op, f->options.settings, &err));
}

void fixture_reap(struct fixture *f) {
    assert_ok(expiry_run_pass(f->expiry, &err));
}

void fixture_seem_quiet(struct fixture *f) {
    f->engine->memory_bytes = 512 * (size_t)MIB;
    f->engine->client_wrote_us = clock_steady_us() - 60 * 1000 * 1000;
}

bool fixture_try_index(struct fixture *f, struct slice spec, struct error *err) {
    struct alter alter;
    if (!alter_begin(&f->op, f->collection, &alter, err)) {
        return false;
    }
    bool ok = alter_build_indexes(&alter, &spec, 1, err);
    alter_end(&alter);
    return ok;
}

void fixture_index(struct fixture *f, const char *spec) {
    assert_ok(fixture_try_index(f, json("%s", spec), &err));
}

static const struct index *begin_edit(struct fixture *f, const char *index_name, struct alter *alter) {
    assert_ok(alter_begin(&f->op, f->collection, alter, &err));
    const struct index *index = schema_index_named(alter->schema, slice_from_text(index_name));
    ASSERT(index != NULL);
    return index;
}

bool fixture_try_lifetime(struct fixture *f, const char *index_name, struct value lifetime, bool purges,
                          struct error *err) {
    struct alter alter = {0};
    const struct index *index = begin_edit(f, index_name, &alter);
    struct index_edit edit = {.id = index->id};
    if (!value_is_missing(lifetime)) {
        edit.spec = document_with(&f->op.arena, index->spec, "expireAfterSeconds", lifetime);
    }
    alter.purges = purges;
    bool ok = alter_apply(&alter, (struct slice){0}, &edit, 1, err);
    alter_end(&alter);
    return ok;
}

void fixture_set_lifetime(struct fixture *f, const char *index_name, int32_t lifetime_s) {
    assert_ok(fixture_try_lifetime(f, index_name, value_int32(lifetime_s), false, &err));
}

void fixture_drop_index(struct fixture *f, const char *index_name) {
    assert_ok(fixture_try_lifetime(f, index_name, value_missing(), false, &err));
}

void fixture_steer(struct fixture *f, const char *index_name, struct slice settings) {
    struct alter alter = {0};
    const struct index *index = begin_edit(f, index_name, &alter);
    struct index_edit edit = {.id = index->id, .spec = index->spec};
    assert_ok(steering_edit(document_empty(), settings, &f->op.arena, &edit.removal, &err));
    assert_ok(alter_apply(&alter, (struct slice){0}, &edit, 1, &err));
    alter_end(&alter);
}

int64_t fixture_purge(struct fixture *f, const char *index_name) {
    struct alter alter = {0};
    uint32_t id = begin_edit(f, index_name, &alter)->id;
    alter_end(&alter);
    int64_t removed = 0;
    assert_ok(expiry_purge(f->expiry, &f->op, f->collection, id, &removed, &err));
    return removed;
}

void fixture_fill(struct fixture *f, int32_t from, int32_t to, int64_t ms) {
    struct arena arena = {0};
    size_t count = (size_t)(to - from);
    struct slice *documents = ARENA_ARRAY(&arena, struct slice, count);
    for (int32_t id = from; id < to; id++) {
        struct builder document = builder_document(&arena);
        builder_add(&document, "_id", value_int32(id));
        builder_add(&document, "at", value_date(ms));
        builder_add(&document, "user", value_int32(id % 7));
        documents[id - from] = builder_finish(&document);
    }
    size_t inserted = 0;
    assert_ok(write_insert(&f->op, f->collection, (struct write_options){0}, documents, count, &inserted, &err));
    assert_int_equal(inserted, count);
    arena_free(&arena);
}

int64_t fixture_count(struct fixture *f, const char *index_name) {
    struct read read = {0};
    assert_ok(read_open(&f->op, f->collection, READ_SNAPSHOT, &read, &err));
    const struct index *index =
        index_name != NULL ? schema_index_named(read.schema, slice_from_text(index_name)) : NULL;
    assert_true(index_name == NULL || index != NULL);
    struct scan *scan = scan_open(&read, index, (struct scan_range){0});
    int64_t count = 0;
    for (;;) {
        struct scan_entry entry = {0};
        assert_ok(scan_next(scan, &entry, &err));
        if (entry.position.size == 0) {
            break;
        }
        bool live = false;
        assert_ok(scan_values(scan, &live, NULL, &err));
        count += live;
    }
    scan_close(scan);
    if (index == NULL) {
        int64_t quick_count = 0;
        assert_ok(read_count(&read, &quick_count, &err));
        assert_int_equal(quick_count, count);
    }
    read_close(&read);
    return count;
}

int64_t fixture_stored(struct fixture *f) {
    struct verify_report report = {0};
    assert_ok(verify_collection(&f->op, f->collection, &report, &err));
    assert_true(report.counters_match);
    assert_true(report.valid);
    return report.documents;
}

bool put_new(struct operation *op, struct collection *collection, struct slice document, struct error *err) {
    size_t inserted = 0;
    return write_insert(op, collection, (struct write_options){0}, &document, 1, &inserted, err);
}

static struct slice record_of(struct operation *op, struct value id) {
    struct buffer record = {.arena = &op->arena};
    key_add(&record, id, NULL);
    return buffer_slice(&record);
}

static bool decide_as_given(void *context, UNUSED struct slice current, UNUSED struct arena *arena,
                            struct write_decision *out, UNUSED struct error *err) {
    const struct slice *document = context;
    *out = (struct write_decision){.action = document->size > 0 ? WRITE_REPLACE : WRITE_DELETE, .document = *document};
    return true;
}

bool put_over(struct operation *op, struct collection *collection, struct value id, struct slice document,
              bool *matched, struct error *err) {
    struct slice record = record_of(op, id);
    struct write_result result = {0};
    bool ok =
        write_modify(op, collection, (struct write_options){0}, &record, 1, decide_as_given, &document, &result, err);
    *matched = result.matched == 1;
    return ok;
}

bool get_by_id(struct operation *op, struct collection *collection, struct value id, struct slice *document,
               struct error *err) {
    struct read read;
    bool ok = read_open(op, collection, READ_POINT, &read, err) &&
              read_record(&read, record_of(op, id), &op->arena, document, err);
    read_close(&read);
    return ok;
}
