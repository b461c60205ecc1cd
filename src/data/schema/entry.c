#include "data/schema/entry.h"

#include "base/bytes.h"
#include "base/sort.h"
#include "data/schema/index_walk.h"
#include "data/schema/trim.h"
#include "doc/builder.h"
#include "doc/key.h"

enum { FLAG_MULTIKEY = 1, FLAG_SIZE = 2, FLAG_VALUES = 4 };

static const struct collation *collation_of(const struct index *index, size_t field) {
    return index->fields[field].derived ? NULL : index->collation;
}

static void add_field_keys(struct buffer *out, const struct index *index, const struct value *values) {
    for (size_t i = 0; i < index->field_count; i++) {
        key_add_directed(out, values[i], collation_of(index, i), index->fields[i].descending);
    }
}

struct collector {
    struct index_walk walk;
    struct slice record;
    size_t size; /* For FLAG_SIZE. */
    struct buffer entries;
    struct buffer bytes; /* In an arena, so growing leaves the entries that point into it intact. */
};

static uint8_t flags_for(const struct index_walk *walk, const struct value *values) {
    const struct index *index = walk->index;
    uint8_t flags = index->field_count == 1 && values[0].type == BSON_TYPE_DATE_TIME ? FLAG_SIZE : 0;
    if (walk->multikey != 0) {
        return flags | FLAG_MULTIKEY;
    }
    for (size_t i = 0; i < index->field_count; i++) {
        if (!key_is_reversible(values[i], collation_of(index, i))) {
            return flags | FLAG_VALUES;
        }
    }
    return flags;
}

static void add_value(struct collector *collector, const struct value *values) {
    struct buffer *out = &collector->bytes;
    uint8_t flags = flags_for(&collector->walk, values);
    if (flags != 0) {
        buffer_add_byte(out, flags);
    }
    if ((flags & FLAG_SIZE) != 0) {
        store_le32(buffer_extend(out, sizeof(uint32_t)), (uint32_t)collector->size);
    }
    if ((flags & FLAG_VALUES) != 0) {
        struct builder array = builder_array(out->arena);
        for (size_t i = 0; i < collector->walk.index->field_count; i++) {
            builder_push(&array, values[i]);
        }
        buffer_add(out, builder_finish(&array));
    }
}

static bool check_size(const struct collector *collector, struct error *err) {
    return collector->bytes.size <= ENTRIES_SIZE_MAX ||
           error_set(err, ERROR_CANNOT_BUILD_INDEX_KEYS,
                     "the document's keys in index \"%s\" would take more than %d MB", collector->walk.index->name,
                     ENTRIES_SIZE_MAX / MIB);
}

static bool collect(struct index_walk *walk, const struct value *values, struct error *err) {
    struct collector *collector = (struct collector *)walk;
    struct buffer *bytes = &collector->bytes;
    size_t start = bytes->size;
    add_field_keys(bytes, walk->index, values);
    size_t fields_size = bytes->size - start;
    buffer_add(bytes, collector->record);
    size_t value_start = bytes->size;
    add_value(collector, values);
    *BUFFER_PUSH(&collector->entries, struct entry) = (struct entry){
        .key = slice_of(bytes->data + start, value_start - start),
        .fields_size = fields_size,
        .value = slice_of(bytes->data + value_start, bytes->size - value_start),
    };
    return check_size(collector, err);
}

static void collect_trim_date(void *context, int64_t date_ms, size_t size) {
    struct collector *collector = context;
    struct value date = value_date(date_ms);
    struct error err;
    collector->size = size;
    if (collector->bytes.size <= ENTRIES_SIZE_MAX) {
        collect(&collector->walk, &date, &err);
    }
}

static bool collect_all(struct collector *collector, struct slice document, struct error *err) {
    if (!collector->walk.index->trims) {
        return index_walk(&collector->walk, document, err);
    }
    trim_visit(collector->walk.index->rule, document, collect_trim_date, collector);
    return check_size(collector, err);
}

bool entries_of(const struct index *index, struct slice record, struct slice document, struct arena *arena,
                struct entries *out, struct error *err) {
    *out = (struct entries){0};
    if (index->primary || document.size == 0) {
        return true;
    }
    struct collector collector = {
        .walk = {.index = index, .visit = collect, .arena = arena},
        .record = record,
        .size = document.size,
        .entries = {.arena = arena},
        .bytes = {.arena = arena},
    };
    if (!collect_all(&collector, document, err)) {
        return false;
    }
    struct entry *items = BUFFER_ITEMS(&collector.entries, struct entry);
    size_t count = BUFFER_COUNT(&collector.entries, struct entry);
    *out = (struct entries){
        .items = items,
        .count = sort_distinct_by_key(items, count, sizeof *items),
        .multikey = collector.walk.multikey,
    };
    return true;
}

size_t entries_count_below(struct entries entries, struct slice key) {
    size_t low = 0;
    for (size_t high = entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(entries.items[middle].key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct entry *entries_find(struct entries entries, struct slice key) {
    size_t at = entries_count_below(entries, key);
    return at < entries.count && slice_equal(entries.items[at].key, key) ? &entries.items[at] : NULL;
}

struct date_finder {
    struct index_walk walk;
    int64_t earliest_ms;
};

static bool note_date(struct index_walk *walk, const struct value *values, UNUSED struct error *err) {
    struct date_finder *finder = (struct date_finder *)walk;
    if (values[0].type == BSON_TYPE_DATE_TIME) {
        finder->earliest_ms = min_int64(finder->earliest_ms, values[0].int64);
    }
    return true;
}

int64_t entries_earliest_date(const struct index *index, struct slice document) {
    /* Every document that is read or written comes here, and nearly all hold one plain date. */
    if (index->filter == NULL && index->fields[0].path.count == 1) {
        struct value value = document_find(document, index->fields[0].path.text);
        if (value.type != BSON_TYPE_ARRAY) {
            return value.type == BSON_TYPE_DATE_TIME ? value.int64 : INT64_MAX;
        }
    }
    struct date_finder finder = {.walk = {.index = index, .visit = note_date}, .earliest_ms = INT64_MAX};
    struct error err;
    /* A document that the index cannot hold is refused when it is written. */
    return index_walk(&finder.walk, document, &err) ? finder.earliest_ms : INT64_MAX;
}

struct value_finder {
    struct index_walk walk;
    struct slice wanted;
    struct buffer keys;
    struct builder found;
};

static bool note_values(struct index_walk *walk, const struct value *values, UNUSED struct error *err) {
    struct value_finder *finder = (struct value_finder *)walk;
    finder->keys.size = 0;
    add_field_keys(&finder->keys, walk->index, values);
    if (slice_equal(buffer_slice(&finder->keys), finder->wanted)) {
        for (size_t i = 0; i < walk->index->field_count; i++) {
            builder_add_field(&finder->found, walk->index->fields[i].path.text, values[i]);
        }
        finder->wanted.size = 0;
    }
    return true;
}

struct slice entries_key_value(const struct index *index, struct slice document, struct slice fields,
                               struct arena *arena) {
    struct value_finder finder = {
        .walk = {.index = index, .visit = note_values, .arena = arena},
        .wanted = fields,
        .keys = {.arena = arena},
        .found = builder_document(arena),
    };
    struct error err;
    return index_walk(&finder.walk, document, &err) ? builder_finish(&finder.found) : document_empty();
}

size_t entry_fields_size(const struct index *index, struct slice key) {
    size_t size = 0;
    for (size_t i = 0; i < index->field_count; i++) {
        size += key_size(slice_after(key, size), index->fields[i].descending);
    }
    return size;
}

static bool has_flag(struct slice value, uint8_t flag) {
    return value.size > 0 && (value.data[0] & flag) != 0;
}

bool entry_is_multikey(struct slice value) {
    return has_flag(value, FLAG_MULTIKEY);
}

int64_t entry_document_size(struct slice value) {
    ASSERT(has_flag(value, FLAG_SIZE));
    return load_le32(value.data + 1);
}

void entry_values(const struct index *index, struct slice key, struct slice value, struct arena *arena,
                  struct value *out) {
    ASSERT(!entry_is_multikey(value));
    if (has_flag(value, FLAG_VALUES)) {
        FOR_EACH_FIELD (element, slice_after(value, 1)) {
            *out++ = element.value;
        }
        return;
    }
    for (size_t i = 0; i < index->field_count; i++) {
        out[i] = key_decode(key, index->fields[i].descending, arena);
        key = slice_after(key, key_size(key, index->fields[i].descending));
    }
}
