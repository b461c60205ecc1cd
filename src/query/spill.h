/* query/spill.h: a sequence of keyed rows that starts in memory and goes on in a temporary file.
 *
 * The file has no name, so it vanishes when it is closed or the process ends. A cursor may keep it for longer than
 * erasure allows, so it is encrypted, with a key that is only in memory. */
#pragma once

#include "query/source.h"

/* Spilling stops while the disk has less than this free, so that a query cannot take the room that writes need. */
enum { SPILL_DISK_FREE_MIN = 512 * MIB };

/* An *entry* is a key and a row as bytes. */
void spill_entry_add(struct buffer *out, struct slice key, struct row row);
/* Returns the entry's size. */
size_t spill_entry_read(const uint8_t *entry, struct slice *key, struct row *row);
/* Its key, without touching the entry's memory. */
struct slice spill_entry_key(const uint8_t *entry, size_t key_size);

/* Set the first two fields and zero the rest. */
struct spill {
    const char *directory;
    size_t memory_bytes; /* It writes to the file whenever it holds more than this. */

    struct buffer tail; /* The entries after those in the file. */
    size_t file_size;
    bool has_file;
    int file;
    uint8_t key[16];
};

MUST_USE bool spill_add(struct spill *spill, struct slice key, struct row row, struct error *err);
/* Moves what is in memory to the file. After a failure it can only be freed. */
MUST_USE bool spill_flush(struct spill *spill, struct error *err);
void spill_free(struct spill *spill);

/* The offset of the next entry. */
static inline size_t spill_size(const struct spill *spill) {
    return spill->file_size + spill->tail.size;
}

/* Reads the entries between two offsets. Set the first three fields and zero the rest. Entries may be added meanwhile
 * only if those to be read have been flushed. */
struct spill_reader {
    const struct spill *spill;
    size_t offset;
    size_t end;

    struct buffer window; /* Bytes of the file from window_offset on. */
    size_t window_offset;
};

/* The key and the row are borrowed until the next call. */
MUST_USE bool spill_read(struct spill_reader *reader, struct slice *key, struct row *out, struct error *err);
void spill_reader_free(struct spill_reader *reader);
