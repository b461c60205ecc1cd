/* query/window/tape.h: a queue of keyed rows that several heads read, each forwards only. What no head can reach any
 * more is dropped, and what does not fit in memory goes to a temporary file.
 *
 * Ownership: a key or row that a head gives is borrowed until the next call on the tape or that head. */
#pragma once

#include "query/sorter.h"
#include "query/spill.h"

struct tape {
    struct spill spill;
    size_t memory_bytes;
    size_t dropped; /* Bytes that were before the spill's first. */
    size_t needed;  /* The offset of the first entry that may still be read. */
    int64_t count;  /* Of the entries ever added. */
    bool has_spilled;
};

/* A zeroed head stands at the first entry. */
struct tape_head {
    int64_t index;
    size_t offset;
    size_t entry_size; /* Of the entry that it stands at, or 0 until that is read. */
    size_t dropped;    /* The tape's, when the reader last read. */
    struct spill_reader reader;
};

/* It takes the memory and the directory from the options. */
struct tape tape_make(struct sorter_options options);
void tape_free(struct tape *tape);

MUST_USE bool tape_add(struct tape *tape, struct slice key, struct row row, struct error *err);
/* Moves the head on to an entry that has been added, and gives it. */
MUST_USE bool tape_read(const struct tape *tape, struct tape_head *head, int64_t index, struct slice *key,
                        struct row *out, struct error *err);
/* Nothing before this offset of a head will be read again. */
void tape_release(struct tape *tape, size_t offset);
/* Releases every entry, and moves the head past them. */
void tape_clear(struct tape *tape, struct tape_head *head);

/* Moves a head on to where another stands. */
void tape_head_follow(struct tape_head *head, const struct tape_head *leader);
void tape_head_free(struct tape_head *head);
