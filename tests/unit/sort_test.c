#include "base/sort.h"
#include "support/test.h"

struct item {
    struct slice key;
    size_t position;
};

static int compare_items(const void *left, const void *right) {
    const struct item *a = left;
    const struct item *b = right;
    int order = slice_compare(a->key, b->key);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

/* Few different bytes, zero among them, after a shared start: so keys repeat, tie and are prefixes of each other. */
static struct item *random_items(uint64_t *seed, size_t count, size_t shared) {
    static const uint8_t bytes[] = {0, 0, 1, 0x7f, 0xff};
    struct item *items = ARENA_ARRAY(test_arena(), struct item, count);
    for (size_t i = 0; i < count; i++) {
        size_t size = shared + random_below(seed, 12);
        uint8_t *key = arena_zeroed(test_arena(), size);
        for (size_t at = shared; at < size; at++) {
            key[at] = bytes[random_below(seed, COUNT_OF(bytes))];
        }
        items[i] = (struct item){slice_of(key, size), i};
    }
    return items;
}

static struct item *copy_items(const struct item *items, size_t count) {
    return memcpy(ARENA_ARRAY(test_arena(), struct item, count), items, count * sizeof *items);
}

static void check_sorts(uint64_t *seed, size_t count, size_t shared) {
    struct item *expected = random_items(seed, count, shared);
    struct item *all = copy_items(expected, count);
    struct item *distinct = copy_items(expected, count);
    qsort(expected, count, sizeof *expected, compare_items);
    sort_by_key(all, count, sizeof *all);
    size_t distinct_count = sort_distinct_by_key(distinct, count, sizeof *distinct);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(all[i].position, expected[i].position);
        if (i == 0 || !slice_equal(expected[i].key, expected[i - 1].key)) {
            assert_int_equal(distinct[kept++].position, expected[i].position);
        }
    }
    assert_int_equal(distinct_count, kept);
}

TEST(it_agrees_with_a_stable_comparison_sort) {
    static const size_t counts[] = {0, 1, 2, 7, 16, 17, 63, 64, 65, 5000};
    static const size_t shared[] = {0, 5, 8, 60, 200};
    uint64_t seed = 1;
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        for (size_t s = 0; s < COUNT_OF(shared); s++) {
            check_sorts(&seed, counts[c], shared[s]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_agrees_with_a_stable_comparison_sort)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
