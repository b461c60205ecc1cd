#include "store/erase.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/files.h"
#include "store/cache.h"
#include "store/internal.h"
#include "store/meta_tables.h"

enum {
    TURN_US = 500,
    REST = 6, /* Under traffic, each turn is followed by a rest this many times as long. */
    REST_SLICE_US = 10000,
    QUIET_US = 50000, /* Traffic has stopped once there has been none for this long. */
};

struct round {
    struct store *store;
    struct operation *op;
    const struct store_erasure *erasure;
    uint64_t sequence; /* What was removed by this write or an earlier one must go. */
    enum store_space space;
    int last_level;
    int64_t turn_began_us; /* In the thread's processor time. */
    uint64_t activity;
    int64_t traffic_us;
};

#define ANY_SEQUENCE (UINT64_MAX - 1)

/* Rewrites the files of some levels that hold a removal up to `sequence`. With ANY_SEQUENCE new ones would keep coming,
 * so it goes through one level once, in the order of the keys. */
struct pass {
    int first_level, last_level;
    uint64_t sequence;
    struct buffer reached, end; /* Only with ANY_SEQUENCE. */
};

/* Rests between turns while clients are active. But a rewrite holds its files, so it does not rest while writers may be
 * waiting for them, or for their space. */
static void give_way(void *context) {
    struct round *round = context;
    struct store *store = round->store;
    int64_t worked_us = clock_thread_us() - round->turn_began_us;
    if (worked_us < TURN_US) {
        return;
    }
    round->turn_began_us += worked_us;
    uint64_t activity = operations_begun(round->op->registry) + rocks_last_sequence(store->rocks);
    if (activity - round->activity > 1) { /* A single operation may be just a monitor's poll. */
        round->traffic_us = clock_steady_us();
    }
    round->activity = activity;
    if (clock_steady_us() - round->traffic_us > QUIET_US || store_flush_would_stall(store, round->space) ||
        disk_report(store_disk(store)).is_full) {
        return;
    }
    struct error err; /* The next step meets it again. */
    for (int64_t left_us = worked_us * REST; left_us > 0 && operation_check_now(round->op, &err);
         left_us -= REST_SLICE_US) {
        usleep((useconds_t)min_int64(left_us, REST_SLICE_US));
    }
}

static bool is_chosen(const struct round *round, uint32_t table) {
    return round->erasure->chooses(round->erasure->context, (struct store_table){round->space, table});
}

static bool may_hold(const struct rocks_file *file, uint32_t table) {
    for (size_t i = 0; i < file->table_count; i++) {
        if (file->tables[i].id == table) {
            return true;
        }
    }
    return !file->lists_tables;
}

/* Whether a value of that table in this file may have replaced one in an older file. */
static bool lies_over_older(struct rocks_files files, const struct rocks_file *file, uint32_t table) {
    const struct rocks_file *end = files.items + files.count;
    for (const struct rocks_file *older = file + 1; older < end && end[-1].level >= file->level + (file->level > 0);
         older++) {
        if ((older->level > file->level || file->level == 0) && slice_compare(older->smallest, file->largest) <= 0 &&
            slice_compare(file->smallest, older->largest) <= 0 && may_hold(older, table)) {
            return true;
        }
    }
    return false;
}

static bool needs_rewrite(const struct round *round, uint64_t sequence, struct rocks_files files,
                          const struct rocks_file *file) {
    if (!file->lists_tables) {
        uint32_t first = load_be32(file->smallest.data);
        return first != load_be32(file->largest.data) || is_chosen(round, first);
    }
    for (const struct rocks_table *table = file->tables; table < file->tables + file->table_count; table++) {
        if (is_chosen(round, table->id) &&
            (table->first_removal <= sequence ||
             (table->first_put <= sequence && lies_over_older(files, file, table->id)))) {
            return true;
        }
    }
    return false;
}

/* Moves a file one level down, or rewrites it in the last. The output is cut where the files beneath it begin, so the
 * next step takes in only one of those, and needs little space however large the store is. */
static bool rewrite(struct round *round, struct pass *pass, struct rocks_files files, const struct rocks_file *file,
                    struct arena *arena, struct error *err) {
    struct rocks *rocks = round->store->rocks;
    int level = file->level == 0 ? (int)rocks_property(rocks, round->space, "rocksdb.base-level")
                                 : file->level + (file->level < files.last_level);
    const struct rocks_file *end = files.items + files.count;
    const struct rocks_file *beneath = file;
    while (beneath < end && beneath->level <= level) {
        beneath++;
    }
    struct slice *cuts = ARENA_ARRAY(arena, struct slice, files.count);
    struct rocks_rewriting job = {file->name, level, cuts, .on_progress = give_way, .context = round};
    for (const struct rocks_file *next = beneath; next < end && next->level == beneath->level; next++) {
        cuts[job.cut_count++] = next->smallest;
    }
    gate_enter(&round->store->changes);
    bool is_rewritten = rocks_rewrite(rocks, round->space, &job, err);
    gate_leave(&round->store->changes);
    if (!is_rewritten) {
        return false;
    }
    *round->erasure->rewritten_bytes += job.written_bytes;
    if (job.was_busy) {
        usleep(STORE_POLL_US);
    } else if (pass->sequence == ANY_SEQUENCE) {
        buffer_set(&pass->reached, file->largest);
    }
    return true;
}

/* NULL if there is none. Levels are taken from the top down, so that each is rewritten about once. */
static const struct rocks_file *next_file(const struct round *round, struct pass *pass, struct rocks_files files) {
    const struct rocks_file *end = files.items + files.count;
    bool lacks_end = pass->sequence == ANY_SEQUENCE && pass->end.size == 0;
    for (const struct rocks_file *file = files.items; lacks_end && file < end; file++) {
        if (file->level == pass->last_level) {
            buffer_set(&pass->end, file->largest);
        }
    }
    for (const struct rocks_file *file = files.items; file < end; file++) {
        if (file->level >= pass->first_level && file->level <= pass->last_level &&
            slice_compare(file->largest, buffer_slice(&pass->reached)) >= 0 &&
            (pass->end.size == 0 || slice_compare(file->smallest, buffer_slice(&pass->end)) <= 0) &&
            needs_rewrite(round, pass->sequence, files, file)) {
            return file;
        }
    }
    return NULL;
}

/* It ends when a list of the files shows no need. */
static bool run_pass(struct round *round, struct pass pass, struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    for (bool is_done = false; ok && !is_done; arena_reset(&arena)) {
        struct rocks_files files = {0};
        ok = store_check_not_stopped(round->store, round->op, err) &&
             rocks_list_files(round->store->rocks, round->space, &arena, &files, err);
        round->last_level = files.last_level;
        const struct rocks_file *file = next_file(round, &pass, files);
        is_done = file == NULL;
        ok = ok && (is_done || rewrite(round, &pass, files, file, &arena, err));
        give_way(round);
    }
    buffer_free(&pass.reached);
    buffer_free(&pass.end);
    arena_free(&arena);
    return ok;
}

/* Makes RocksDB begin a new write-ahead log and a new MANIFEST, which it does only if it has something to flush. */
static bool start_new_logs(struct store *store, struct error *err) {
    struct store_batch *batch = store_batch_new(store);
    store_batch_put(batch, META_TABLE(META_STATE), slice_from_text("flushed"), (struct slice){0});
    bool ok = store_write(store, batch, err) && store_flush_space(store, STORE_META, err);
    store_batch_free(batch);
    return ok;
}

/* In a compaction, a later write can take the place of the one that replaced a value, which then looks as if it had
 * been removed only after the round began. The snapshot prevents that while level 0 is pushed down. But it also keeps
 * the disk space of all that is removed meanwhile, so the long passes do without it, and take writes of any age. */
static bool rewrite_files(struct round *round, struct error *err) {
    struct store *store = round->store;
    const struct rocks_snapshot *snapshot = rocks_snapshot_new(store->rocks);
    round->sequence = rocks_snapshot_sequence(snapshot);
    operation_set_progress(round->op, "Erasing: waiting for readers", 0, 1);
    bool ok = store_await_snapshots(store, round->op, round->sequence, err) && start_new_logs(store, err) &&
              store_flush(store, err);
    operation_set_progress(round->op, "Erasing: rewriting files", 0, STORE_SPACE_COUNT);
    for (round->space = 0; ok && round->space < STORE_SPACE_COUNT; round->space++) {
        ok = run_pass(round, (struct pass){0, 0, round->sequence}, err);
    }
    rocks_snapshot_free(store->rocks, snapshot);
    for (round->space = 0; ok && round->space < STORE_SPACE_COUNT; round->space++) {
        operation_set_progress(round->op, "Erasing: rewriting files", round->space, STORE_SPACE_COUNT);
        for (int level = 1; ok && level < round->last_level; level++) {
            ok = run_pass(round, (struct pass){level, level, ANY_SEQUENCE}, err);
        }
        ok = ok && run_pass(round, (struct pass){0, round->last_level, round->sequence}, err);
    }
    return ok;
}

/* Adds the names in the store's folder that contain `part`. */
static bool note_files(struct store *store, const char *part, struct buffer *names, struct error *err) {
    struct file_list files = {0};
    bool ok = files_list(store->directory->store_path, names->arena, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        if (strstr(files.items[i].name, part) != NULL) {
            *BUFFER_PUSH(names, const char *) = files.items[i].name;
        }
    }
    return ok;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Takes out the names of the files that are gone, and of the table files that are part of the store. */
static void keep_obsolete(struct store *store, struct buffer *names) {
    struct arena arena = {0};
    size_t live_count = 0;
    const char **live = rocks_live_names(store->rocks, &arena, &live_count);
    qsort((void *)live, live_count, sizeof *live, compare_names);
    const char **items = BUFFER_ITEMS(names, const char *);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(names, const char *); i++) {
        if (bsearch((const void *)&items[i], (const void *)live, live_count, sizeof *live, compare_names) == NULL &&
            files_exist(arena_format(&arena, "%s/%s", store->directory->store_path, items[i]))) {
            items[kept++] = items[i];
        }
    }
    names->size = kept * sizeof *items;
    arena_free(&arena);
}

/* An iterator keeps the files that it began with. */
static bool await_removal(struct store *store, struct operation *op, struct buffer *names, struct error *err) {
    operation_set_progress(op, "Erasing: waiting for readers", 0, 1);
    int64_t began_us = clock_steady_us();
    for (keep_obsolete(store, names); names->size > 0; keep_obsolete(store, names)) {
        if (!store_wait_for_readers(store, op, began_us, err)) {
            return false;
        }
    }
    return files_sync(store->directory->store_path, err);
}

bool store_erase(struct store *store, struct operation *op, const struct store_erasure *erasure, struct error *err) {
    struct round round = {store, op, erasure, .turn_began_us = clock_thread_us()};
    struct arena arena = {0};
    struct buffer old = {.arena = &arena};
    cache_wipe(store->cache);
    bool ok = note_files(store, ".log", &old, err) && rewrite_files(&round, err) &&
              note_files(store, ".sst", &old, err) && note_files(store, "MANIFEST", &old, err) &&
              start_new_logs(store, err) && await_removal(store, op, &old, err);
    arena_free(&arena);
    return ok;
}
