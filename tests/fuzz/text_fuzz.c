/* Text search. The input is a byte of choices, a search, a newline and a document's text. The terms that an index
 * has of the document must give the same score as the document does, and for a plain search the same answer. */
#include <math.h>

#include "doc/builder.h"
#include "doc/text/query.h"
#include "fuzz.h"

enum { HAS_CASE = 1, HAS_DIACRITICS = 2, IS_VERSION_2 = 4, LANGUAGE_SHIFT = 3 };

static struct slice index_spec(unsigned choices, struct arena *arena) {
    static const char *const languages[] = {"en", "none", "fr", "de", "tr", "ru", "es", "fi"};
    struct builder spec = builder_document(arena);
    builder_open_document(&spec, "weights");
    builder_add(&spec, "a", value_int32(3));
    builder_close(&spec);
    builder_add(&spec, "default_language", value_text(languages[(choices >> LANGUAGE_SHIFT) % COUNT_OF(languages)]));
    builder_add(&spec, "language_override", value_text("language"));
    builder_add(&spec, "textIndexVersion", value_int32((choices & IS_VERSION_2) != 0 ? 2 : 3));
    return builder_finish(&spec);
}

static struct value argument_of(struct slice search, unsigned choices, struct arena *arena) {
    struct builder argument = builder_document(arena);
    builder_add(&argument, "$search", value_string(search));
    builder_add(&argument, "$caseSensitive", value_bool((choices & HAS_CASE) != 0));
    builder_add(&argument, "$diacriticSensitive", value_bool((choices & HAS_DIACRITICS) != 0));
    return builder_finish_value(&argument);
}

static double indexed_score(const struct text_query *query, struct slice document) {
    struct key_table scores = {.arena = query->arena};
    struct error err;
    ASSERT(text_scores(query->fields, document, &scores, &err));
    double sum = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&query->terms, struct slice); i++) {
        const struct key_entry *entry = key_table_find(&scores, BUFFER_ITEMS(&query->terms, struct slice)[i]);
        sum += entry != NULL ? *(const double *)entry->value : 0;
    }
    return sum;
}

static void check(const struct text_query *query, struct slice document) {
    struct error err;
    bool matched = false;
    ASSERT(text_query_test(query, document, NULL, &matched, &err));
    double score = indexed_score(query, document);
    ASSERT(fabs(score - text_query_score(query, document)) <= score * 1e-9);
    ASSERT(!text_query_is_plain(query) || matched == (score > 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *newline = size > 0 ? memchr(data + 1, '\n', size - 1) : NULL;
    if (newline == NULL) {
        return 0;
    }
    struct slice search = slice_of(data + 1, (size_t)(newline - data - 1));
    struct slice text = slice_after(slice_of(data, size), search.size + 2);
    struct arena arena = {0};
    struct text_query *query = NULL;
    struct error err;
    if (text_query_parse(argument_of(search, data[0], &arena), &arena, &query, &err) &&
        text_query_bind(query, index_spec(data[0], &arena), &err)) {
        check(query, document_with(&arena, document_empty(), "a", value_string(text)));
    }
    arena_free(&arena);
    return 0;
}
