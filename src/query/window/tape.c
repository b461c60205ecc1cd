#include "query/window/tape.h"

/* Fewer bytes are not worth moving the rest for. */
enum { DROP_SIZE_MIN = 32 * KIB };

struct tape tape_make(struct sorter_options options) {
    return (struct tape){
        .spill = {options.spill_path, options.spill_path != NULL ? options.memory_bytes : SIZE_MAX},
        .memory_bytes = options.memory_bytes,
    };
}

void tape_free(struct tape *tape) {
    spill_free(&tape->spill);
}

static size_t end_offset(const struct tape *tape) {
    return tape->dropped + spill_size(&tape->spill);
}

bool tape_add(struct tape *tape, struct slice key, struct row row, struct error *err) {
    if (tape->spill.directory == NULL && end_offset(tape) - tape->needed > tape->memory_bytes) {
        return error_set(err, ERROR_QUERY_EXCEEDED_MEMORY_LIMIT_NO_DISK_USE_ALLOWED,
                         "a window needs more than %zu bytes of memory; pass allowDiskUse: true", tape->memory_bytes);
    }
    tape->count++;
    bool ok = spill_add(&tape->spill, key, row, err);
    tape->has_spilled |= tape->spill.has_file;
    return ok;
}

bool tape_read(const struct tape *tape, struct tape_head *head, int64_t index, struct slice *key, struct row *out,
               struct error *err) {
    ASSERT(head->index <= index && index < tape->count && head->offset >= tape->dropped);
    struct spill_reader *reader = &head->reader;
    if (head->dropped != tape->dropped) {
        head->dropped = tape->dropped;
        spill_reader_free(reader); /* What it has read ahead is of a file that has gone. */
    }
    reader->spill = &tape->spill;
    reader->end = spill_size(&tape->spill);
    do {
        if (head->index < index && head->entry_size > 0) {
            head->index++;
            head->offset += head->entry_size;
        }
        reader->offset = head->offset - tape->dropped;
        if (!spill_read(reader, key, out, err)) {
            return false;
        }
        head->entry_size = reader->offset + tape->dropped - head->offset;
    } while (head->index < index);
    return true;
}

/* It moves no more bytes than it drops, so the cost for each entry is constant. */
void tape_release(struct tape *tape, size_t offset) {
    struct spill *spill = &tape->spill;
    size_t dead = offset - tape->dropped;
    size_t live = spill_size(spill) - dead;
    tape->needed = offset;
    if (dead < spill->file_size || dead < live || dead < min_size(DROP_SIZE_MIN, tape->memory_bytes / 4 + 1)) {
        return;
    }
    struct spill rest = {spill->directory, spill->memory_bytes, spill->tail};
    if (live > 0) {
        memmove(rest.tail.data, rest.tail.data + (dead - spill->file_size), live);
    }
    rest.tail.size = live;
    spill->tail = (struct buffer){0};
    spill_free(spill);
    *spill = rest;
    tape->dropped = offset;
}

void tape_clear(struct tape *tape, struct tape_head *head) {
    tape_head_follow(head, &(struct tape_head){.index = tape->count, .offset = end_offset(tape)});
    tape_release(tape, head->offset);
}

void tape_head_follow(struct tape_head *head, const struct tape_head *leader) {
    head->index = leader->index;
    head->offset = leader->offset;
    head->entry_size = leader->entry_size;
}

void tape_head_free(struct tape_head *head) {
    spill_reader_free(&head->reader);
}
