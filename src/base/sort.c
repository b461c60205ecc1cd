/* A radix sort on eight bytes of the keys at a time, copied beside the pointers. Ties go on to the next eight. */
#include "base/sort.h"

#include "base/bytes.h"
#include "base/memory.h"

enum {
    WORD_SIZE = sizeof(uint64_t),
    IN_PLACE_COUNT_MAX = 16,
    IN_PLACE_ITEM_SIZE_MAX = 256,
    RADIX_COUNT_MIN = 64,
    RADIX_DEPTH_MAX = 64, /* Keys that are alike for longer go to qsort(), which bounds the recursion. */
};

struct rank {
    uint64_t word;
    const struct slice *key;
};

static int compare_ranks(const void *left, const void *right) {
    const struct slice *a = ((const struct rank *)left)->key;
    const struct slice *b = ((const struct rank *)right)->key;
    int order = slice_compare(*a, *b);
    return order != 0 ? order : (a > b) - (a < b);
}

/* Past its end a key reads as zeros, so it may tie with a longer one but never passes it. */
static uint64_t word_at(struct slice key, size_t depth) {
    if (key.size >= depth + WORD_SIZE) {
        return load_be64(key.data + depth);
    }
    uint64_t word = 0;
    for (size_t i = depth; i < key.size; i++) {
        word |= (uint64_t)key.data[i] << 8 * (WORD_SIZE - 1 - (i - depth));
    }
    return word;
}

static void distribute(const struct rank *from, struct rank *to, size_t count, int shift) {
    size_t places[256] = {0};
    for (size_t i = 0; i < count; i++) {
        places[from[i].word >> shift & 0xff]++;
    }
    for (size_t byte = 0, next = 0; byte < COUNT_OF(places); byte++) {
        size_t size = places[byte];
        places[byte] = next;
        next += size;
    }
    for (size_t i = 0; i < count; i++) {
        to[places[from[i].word >> shift & 0xff]++] = from[i];
    }
}

static void sort_by_word(struct rank *ranks, struct rank *spare, size_t count, size_t depth) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        ranks[i].word = word_at(*ranks[i].key, depth);
        differing |= ranks[i].word ^ ranks[0].word;
    }
    bool in_spare = false;
    for (int shift = 0; shift < 8 * WORD_SIZE; shift += 8) {
        if ((differing >> shift & 0xff) != 0) {
            distribute(in_spare ? spare : ranks, in_spare ? ranks : spare, count, shift);
            in_spare = !in_spare;
        }
    }
    if (in_spare) {
        memcpy(ranks, spare, count * sizeof *ranks);
    }
}

static void insert_by_word(struct rank *ranks, size_t count, size_t depth) {
    for (size_t i = 0; i < count; i++) {
        struct rank moved = {word_at(*ranks[i].key, depth), ranks[i].key};
        size_t place = i;
        for (; place > 0 && ranks[place - 1].word > moved.word; place--) {
            ranks[place] = ranks[place - 1];
        }
        ranks[place] = moved;
    }
}

/* Whether keys that are alike up to this depth all end at one place before it, and so are equal. */
static bool end_together(const struct rank *ranks, size_t count, size_t depth) {
    size_t size = ranks[0].key->size;
    for (size_t i = 1; i < count && size <= depth; i++) {
        if (ranks[i].key->size != size) {
            return false;
        }
    }
    return size <= depth;
}

static void sort_ranks(struct rank *ranks, struct rank *spare, size_t count, size_t depth) {
    if (depth >= RADIX_DEPTH_MAX) {
        qsort(ranks, count, sizeof *ranks, compare_ranks);
        return;
    }
    if (count < RADIX_COUNT_MIN) {
        insert_by_word(ranks, count, depth);
    } else {
        sort_by_word(ranks, spare, count, depth);
    }
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && ranks[end].word == ranks[first].word) {
            end++;
        }
        if (end - first > 1 && !end_together(ranks + first, end - first, depth + WORD_SIZE)) {
            sort_ranks(ranks + first, spare, end - first, depth + WORD_SIZE);
        }
    }
}

static struct slice *item_at(void *items, size_t position, size_t item_size) {
    return (struct slice *)((uint8_t *)items + position * item_size);
}

static bool is_sorted(void *items, size_t count, size_t item_size) {
    for (size_t i = 1; i < count; i++) {
        if (slice_compare(*item_at(items, i - 1, item_size), *item_at(items, i, item_size)) > 0) {
            return false;
        }
    }
    return true;
}

static void sort_in_place(void *items, size_t count, size_t item_size) {
    for (size_t i = 1; i < count; i++) {
        struct slice key = *item_at(items, i, item_size);
        size_t place = i;
        while (place > 0 && slice_compare(*item_at(items, place - 1, item_size), key) > 0) {
            place--;
        }
        if (place < i) {
            uint8_t moved[IN_PLACE_ITEM_SIZE_MAX];
            memcpy(moved, item_at(items, i, item_size), item_size);
            memmove(item_at(items, place + 1, item_size), item_at(items, place, item_size), (i - place) * item_size);
            memcpy(item_at(items, place, item_size), moved, item_size);
        }
    }
}

void sort_by_key(void *items, size_t count, size_t item_size) {
    if (count <= IN_PLACE_COUNT_MAX && item_size <= IN_PLACE_ITEM_SIZE_MAX) {
        sort_in_place(items, count, item_size);
        return;
    }
    if (is_sorted(items, count, item_size)) {
        return;
    }
    void *unsorted = memcpy(memory_resize(NULL, count * item_size), items, count * item_size);
    struct rank *ranks = memory_resize(NULL, 2 * count * sizeof *ranks);
    for (size_t i = 0; i < count; i++) {
        ranks[i].key = item_at(unsorted, i, item_size);
    }
    sort_ranks(ranks, ranks + count, count, 0);
    for (size_t i = 0; i < count; i++) {
        memcpy(item_at(items, i, item_size), ranks[i].key, item_size);
    }
    free(ranks);
    free(unsorted);
}

size_t sort_distinct_by_key(void *items, size_t count, size_t item_size) {
    sort_by_key(items, count, item_size);
    size_t kept = min_size(count, 1);
    for (size_t i = 1; i < count; i++) {
        sort_prefetch(items, i, count, item_size);
        if (!slice_equal(*item_at(items, i, item_size), *item_at(items, kept - 1, item_size))) {
            memmove(item_at(items, kept++, item_size), item_at(items, i, item_size), item_size);
        }
    }
    return kept;
}
