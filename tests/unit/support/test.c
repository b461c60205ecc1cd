#include "support/test.h"

#include <ftw.h>
#include <stdlib.h>

#include "doc/builder.h"

struct arena *test_arena(void) {
    static struct arena arena;
    return &arena;
}

/* Overwrites each `word` with `other`, which is as long. */
static void replace_all(char *bytes, size_t size, const char *word, const char *other) {
    size_t length = strlen(word);
    for (size_t at = 0; at + length <= size; at++) {
        if (memcmp(bytes + at, word, length) == 0) {
            memmove(bytes + at, other, length);
        }
    }
}

const char *test_folder_new(void) {
    char *path = arena_format(test_arena(), "/tmp/ebb-test-XXXXXX");
    assert_non_null(mkdtemp(path));
    return path;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type, UNUSED struct FTW *walk) {
    return remove(path);
}

void test_folder_remove(const char *path) {
    assert_int_equal(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

static struct value parse(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
static struct value parse(const char *format, va_list arguments) {
    char *body = bson_strdupv_printf(format, arguments);
    char *text = arena_format(test_arena(), "{'v': %s}", body);
    bson_free(body);
    replace_all(text, strlen(text), "'", "\"");
    /* libbson would read the operator $type as half of a binary value. */
    replace_all(text, strlen(text), "$type", "~type");
    bson_error_t failure;
    bson_t *parsed = bson_new_from_json((const uint8_t *)text, -1, &failure);
    if (parsed == NULL) {
        fail_msg("bad JSON %s: %s", text, failure.message);
        return value_missing();
    }
    char *bytes = arena_copy_text(test_arena(), slice_of(bson_get_data(parsed), parsed->len));
    struct slice document = slice_of(bytes, parsed->len);
    replace_all(bytes, document.size, "~type", "$type");
    bson_destroy(parsed);
    return document_get(document, "v");
}

struct slice json(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    struct value value = parse(format, arguments);
    va_end(arguments);
    assert_true(value_is_container(value));
    return value.bytes;
}

struct value json_value(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    struct value value = parse(format, arguments);
    va_end(arguments);
    return value;
}

static void print_canonical(const char *label, struct value value) {
    struct slice document = document_with(test_arena(), document_empty(), label, value);
    bson_t view;
    assert_true(bson_init_static(&view, document.data, document.size));
    char *text = bson_as_canonical_extended_json(&view, NULL);
    print_error("%s\n", text);
    bson_free(text);
}

void assert_value_at(struct value actual, const char *expected, const char *file, int line) {
    struct value wanted = json_value("%s", expected);
    if (!value_identical(actual, wanted)) {
        print_canonical("wanted", wanted);
        print_canonical("actual", actual);
        _fail(file, line);
    }
}

void assert_outcome_at(bool succeeded, const struct error *err, int expected, const char *file, int line) {
    if (succeeded ? expected != 0 : expected == 0 || err->code != expected) {
        print_error("wanted code %d, got %d: %s\n", expected, err->code, succeeded ? "success" : err->message);
        _fail(file, line);
    }
}

uint64_t random_below(uint64_t *seed, uint64_t bound) {
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return (mixed ^ (mixed >> 31)) % bound;
}

void run_seeds(void (*run)(uint64_t seed), uint64_t usual_count) {
    const char *first = getenv("EBB_SEED");
    const char *count = getenv("EBB_SEEDS");
    uint64_t seed = first != NULL ? strtoull(first, NULL, 10) : 1;
    for (uint64_t left = count != NULL   ? strtoull(count, NULL, 10)
                         : first != NULL ? 1
                                         : usual_count;
         left > 0; left--) {
        run(seed++);
    }
}
