#include "query/plan/ranking.h"

#include "base/bytes.h"
#include "base/sort.h"
#include "data/schema/kinds.h"
#include "query/key_set.h"

/* A key is the score's bits, inverted so that the highest sorts first, and then the record key. */
enum { SCORE_SIZE = sizeof(uint64_t) };

struct candidate {
    struct slice key; /* First, for base/sort.h. */
    double score;
};

struct ranking {
    const struct query *query;
    struct walk *walk;
    size_t term_field;
    struct arena keys;
    struct buffer candidates; /* One for each entry, and once `is_ranked` for each document. */
    bool is_ranked;
    size_t next;
    bool is_stale; /* Since some entries were read, their documents may have changed. */
};

bool ranking_gives_sort(const struct query *query) {
    return query->sort_count == 1 && query->sort->metadata == METADATA_TEXT_SCORE && query->sort->descending;
}

static void *start(const struct query *query, struct walk *walk) {
    struct ranking *ranking = ARENA_NEW(query->arena, struct ranking);
    *ranking = (struct ranking){query, walk, index_first_derived(walk->access->index)};
    return ranking;
}

static double score_of_entry(const struct ranking *ranking, struct arena *arena) {
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(ranking->walk, ranking->term_field + 2, keys);
    return text_entry_score(key_decode(keys[ranking->term_field + 1], true, arena));
}

static void give_score(struct row *row, double score, struct arena *arena) {
    if (!row_is_end(*row)) {
        row->metadata = metadata_with(arena, row->metadata, METADATA_TEXT_SCORE, value_double(score));
    }
}

static bool collect(struct ranking *ranking, double score, struct error *err) {
    struct slice record = ranking->walk->entry.record;
    uint8_t *key = arena_alloc(&ranking->keys, SCORE_SIZE + record.size);
    memcpy(key + SCORE_SIZE, record.data, record.size);
    *BUFFER_PUSH(&ranking->candidates, struct candidate) =
        (struct candidate){slice_of(key + SCORE_SIZE, record.size), score};
    ranking->walk->at_entry = false;
    return ranking->keys.size + ranking->candidates.size <= KEY_SET_BYTES_MAX ||
           error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT,
                     "adding up the scores of this $text takes over %d MiB; search for rarer words",
                     KEY_SET_BYTES_MAX / MIB);
}

/* The sort is stable, so each sum is made in the order of the terms, and rounds as mongod's does. */
static void rank(struct ranking *ranking) {
    struct candidate *items = BUFFER_ITEMS(&ranking->candidates, struct candidate);
    size_t entry_count = BUFFER_COUNT(&ranking->candidates, struct candidate);
    size_t count = 0;
    sort_by_key(items, entry_count, sizeof *items);
    for (size_t i = 0; i < entry_count; i++) {
        if (count > 0 && slice_equal(items[count - 1].key, items[i].key)) {
            items[count - 1].score += items[i].score;
        } else {
            items[count++] = items[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &items[i].score, sizeof bits);
        items[i].key = slice_of(items[i].key.data - SCORE_SIZE, items[i].key.size + SCORE_SIZE);
        store_be64((uint8_t *)items[i].key.data, ~bits);
    }
    if (ranking_gives_sort(ranking->query)) {
        sort_by_key(items, count, sizeof *items);
    }
    ranking->candidates.size = count * sizeof *items;
    ranking->is_ranked = true;
}

static bool fetch_next(struct ranking *ranking, struct read *read, struct arena *arena, struct row *out,
                       struct error *err) {
    const struct access *access = ranking->walk->access;
    const struct candidate *candidate = &BUFFER_ITEMS(&ranking->candidates, struct candidate)[ranking->next++];
    struct slice record = slice_after(candidate->key, SCORE_SIZE);
    struct record stored;
    if (!operation_check(read->op, err) || !read_stored(read, record, arena, &stored, err)) {
        return false;
    }
    bool matches = stored.document.size > 0;
    if (matches && (ranking->is_stale || !access->exact) &&
        !match_test(ranking->is_stale ? ranking->query->filter : access->filter, stored.document, arena, read->op,
                    &matches, err)) {
        return false;
    }
    if (matches) {
        *out = (struct row){stored.document, read_deadline(read, stored.document), record, stored.serial};
        give_score(out, candidate->score, arena);
    }
    return true;
}

static bool step(void *search, struct read *read, struct arena *arena, struct row *out, bool *ended,
                 struct error *err) {
    struct ranking *ranking = search;
    struct walk *walk = ranking->walk;
    if (ranking->is_ranked) {
        *ended = ranking->next == BUFFER_COUNT(&ranking->candidates, struct candidate);
        return *ended || fetch_next(ranking, read, arena, out, err);
    }
    if (!walk->ended && !walk_step(walk, read, err)) {
        return false;
    }
    if (walk->ended) {
        walk_pause(walk);
        rank(ranking);
    }
    if (!walk->at_entry) {
        return true;
    }
    double score = score_of_entry(ranking, arena);
    if (walk->access->fields[ranking->term_field].keys.count > 1) {
        return collect(ranking, score, err);
    }
    bool ok = walk_take(walk, read, false, arena, out, err);
    give_score(out, score, arena);
    return ok;
}

static void pause_ranking(void *search) {
    ((struct ranking *)search)->is_stale = true;
}

static void close_ranking(void *search) {
    struct ranking *ranking = search;
    arena_free(&ranking->keys);
    buffer_free(&ranking->candidates);
}

const struct search_type ranking_search = {start, step, pause_ranking, close_ranking};
