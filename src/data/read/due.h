/* data/read/due.h: the documents that are *due* for a read: those with a field or an element that has expired, and is
 * still stored (data/schema/trim.h). */
#pragma once

#include "data/read/read.h"
#include "store/view.h"

/* A walk over their record keys, which may repeat. */
struct due_walk {
    struct read *read;
    uint64_t indexes_left; /* Of the rules, by position in the schema. */
    struct store_iterator *iterator;
};

/* It follows only the rules that can change this index's entries. The caller ends it with due_walk_end(). */
static inline struct due_walk due_walk_start(struct read *read, const struct index *index) {
    return (struct due_walk){read, index->trimmed.through};
}

/* *record is borrowed until the next call, and empty at the end. */
MUST_USE bool due_walk_next(struct due_walk *walk, struct slice *record, struct error *err);
void due_walk_end(struct due_walk *walk);

struct due_document {
    struct slice stored;
    struct slice trimmed; /* Empty if the document is not due. */
};

/* Both are in the arena. */
MUST_USE bool due_fetch(struct read *read, struct slice record, struct arena *arena, struct due_document *out,
                        struct error *err);
