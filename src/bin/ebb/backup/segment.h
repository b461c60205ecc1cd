/* bin/ebb/backup/segment.h: a file of commits. After its header (formats.h) come records (log/redo/record.h), each of
 * which follows the one before.
 *
 * Invariant:
 *   SEGMENT-1  Records are synced before the header counts them. So what a crash leaves unfinished lies beyond the
 *              header's size, and any fault within that is damage. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "bin/ebb/backup/formats.h"

MUST_USE bool segment_read_header(const char *path, struct segment_header *out, struct error *err);

struct segment_writer {
    char *path; /* NULL while it is closed. */
    int file;
    struct segment_header header;
};

/* Each closes the writer first. The first makes a segment that starts at `from`'s end, and the second opens one to add
 * to it. */
MUST_USE bool segment_create(struct segment_writer *writer, const char *path, struct segment_header from,
                             struct error *err);
MUST_USE bool segment_reopen(struct segment_writer *writer, const char *path, struct error *err);
void segment_close(struct segment_writer *writer); /* Accepts a zeroed one. */
/* Returns once the records are on the disk. `end` is the place after the last. */
MUST_USE bool segment_append(struct segment_writer *writer, struct slice records, struct redo_place end,
                             struct error *err);
MUST_USE bool segment_note_next(struct segment_writer *writer, struct error *err);

/* Sets *is_done if it wants no more. The record is borrowed for the call. */
typedef bool (*segment_visitor)(void *context, const struct redo_record *record, bool *is_done, struct error *err);
/* Checks and visits the records in order. It may run while another process adds to the segment. */
MUST_USE bool segment_visit(const char *path, segment_visitor visit, void *context, bool *is_done, struct error *err);
MUST_USE bool segment_visit_stream(FILE *stream, const char *path, segment_visitor visit, void *context, bool *is_done,
                                   struct error *err);
