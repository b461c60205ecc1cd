/* Finding the columns of a path, and their values. */
#include "data/series/column.h"

static bool is_plain(const struct column *column) {
    size_t size = fixed_size(column->type);
    return size <= sizeof(uint64_t) || column->type == BSON_TYPE_UTF8;
}

struct value column_value_of_cell(const struct column *column, uint64_t cell) {
    struct value value = {.type = column->type};
    if (column->type == BSON_TYPE_UTF8) {
        struct slice word = column->words[cell]; /* With its length in front, and a NUL behind. */
        value.bytes = word.size > sizeof(uint32_t)
                          ? slice_of(word.data + sizeof(uint32_t), word.size - sizeof(uint32_t) - 1)
                          : slice_from_text("");
    } else if (column->type == BSON_TYPE_BOOL) {
        value.boolean = cell != 0;
    } else if (column->type == BSON_TYPE_INT32) {
        value.int32 = (int32_t)cell;
    } else {
        value.timestamp = cell; /* The bits of any other type. */
    }
    return value;
}

static bool is_child(const struct layout *layout, const struct column *column, const struct column_set *parents) {
    for (size_t i = 0; parents != NULL && i < parents->count; i++) {
        if (column->parent == (size_t)(parents->items[i] - layout->columns) + 1) {
            return true;
        }
    }
    return parents == NULL && column->parent == 0;
}

/* They overlap only if a document has two fields of one name. */
static bool are_apart(struct block *block, const struct column_set *set) {
    for (size_t c = 0; c < set->count; c++) {
        column_find_holders(block, set->items[c]);
    }
    for (size_t row = 0; set->count > 1 && row < block->header.count; row++) {
        size_t holders = 0;
        for (size_t c = 0; c < set->count; c++) {
            holders += set->items[c]->has == NULL || set->items[c]->has[row];
        }
        if (holders > 1) {
            return false;
        }
    }
    return true;
}

static bool find_children(struct block *block, const struct column_set *parents, struct slice name, bool is_last,
                          struct column_set *out) {
    struct layout *layout = block_layout(block);
    out->count = 0;
    for (struct column *column = layout->columns; column < layout->columns + layout->column_count; column++) {
        if (column->type == COLUMN_WHOLE) {
            return false;
        }
        if (slice_equal(column->name, name) && is_child(layout, column, parents)) {
            bool leads_on = column->type == BSON_TYPE_DOCUMENT && (column->flags & COLUMN_IS_NESTED) != 0;
            if (out->count == COLUMN_SET_MAX || !(is_plain(column) || (leads_on && !is_last))) {
                return false;
            }
            out->items[out->count++] = column;
        }
    }
    return are_apart(block, out);
}

bool columns_at(struct block *block, const struct path *path, struct column_set *out) {
    struct column_set parents;
    for (size_t i = 0; i < path->count; i++) {
        if (!find_children(block, i > 0 ? &parents : NULL, path->parts[i].name, i + 1 == path->count, out)) {
            return false;
        }
        parents = *out;
    }
    return true;
}
