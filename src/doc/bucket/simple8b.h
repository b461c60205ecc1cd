/* doc/bucket/simple8b.h: reads the words in which a BSON column packs its differences.
 *
 * A word has 64 bits, little-endian. Its lowest four are a selector, which cuts the rest into slots of equal width. A
 * slot of all ones is a gap: the row has no value. Selectors 7 and 8 have four more bits, which may choose slots that
 * end in a count of the zeros to shift in. Selector 15 repeats the last number or gap. */
#pragma once

#include "base/slice.h"

enum { SIMPLE8B_WORD_SIZE = 8 };

/* Zeroed, it is empty, and the last number was 0. */
struct simple8b {
    unsigned __int128 number; /* The one that was read last, unless that was a gap. */
    struct slice words;       /* Those not yet begun. The caller sets them whenever the reader is empty. */
    uint64_t slots;
    uint16_t slots_left;
    uint8_t slot_bits; /* 0 in a run of repeats. */
    uint8_t shift_bits;
    uint8_t shift_unit;
    bool is_gap;
};

static inline bool simple8b_is_empty(const struct simple8b *reader) {
    return reader->slots_left == 0 && reader->words.size == 0;
}

/* The reader must not be empty. False if a word has no meaning. */
MUST_USE bool simple8b_next(struct simple8b *reader);
