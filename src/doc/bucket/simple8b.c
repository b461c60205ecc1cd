#include "doc/bucket/simple8b.h"

#include "base/bytes.h"

enum { NIBBLE_BITS = 4, NIBBLE_MASK = 0xf, WORD_BITS = 64 };
enum { SELECTOR_BIT_SHIFTS = 7, SELECTOR_NIBBLE_SHIFTS = 8, SELECTOR_REPEATS = 15 };
enum { REPEATS_UNIT = 120 };
/* Under SELECTOR_NIBBLE_SHIFTS, the extensions from this one have a wider count of zeros. */
enum { EXTENSION_FAR_SHIFTS = 8 };

/* How many slots a word has: by its selector, and by the extensions of the two that have them. */
static const uint8_t plain_counts[16] = {0, 60, 30, 20, 15, 12, 10, 8, 7, 6, 5, 4, 3, 2, 1};
static const uint8_t bit_shift_counts[16] = {8, 9, 8, 7, 6, 5, 4, 3, 2, 1};
static const uint8_t nibble_shift_counts[16] = {7, 7, 6, 5, 4, 3, 2, 1, 6, 5, 4, 3, 2, 1};

static bool begin_word(struct simple8b *reader) {
    uint64_t word = load_le64(reader->words.data);
    unsigned selector = word & NIBBLE_MASK;
    unsigned extension = (word >> NIBBLE_BITS) & NIBBLE_MASK;
    reader->words = slice_after(reader->words, SIMPLE8B_WORD_SIZE);
    reader->slot_bits = reader->shift_bits = 0;
    if (selector == SELECTOR_REPEATS) {
        reader->slots_left = (uint16_t)((extension + 1) * REPEATS_UNIT);
        return true;
    }
    unsigned header_bits = NIBBLE_BITS;
    reader->slots_left = plain_counts[selector];
    if (selector == SELECTOR_BIT_SHIFTS || selector == SELECTOR_NIBBLE_SHIFTS) {
        bool by_nibbles = selector == SELECTOR_NIBBLE_SHIFTS;
        header_bits += NIBBLE_BITS;
        reader->slots_left = (by_nibbles ? nibble_shift_counts : bit_shift_counts)[extension];
        reader->shift_unit = by_nibbles ? NIBBLE_BITS : 1;
        reader->shift_bits = extension == 0 ? 0 : NIBBLE_BITS + (by_nibbles && extension >= EXTENSION_FAR_SHIFTS);
    }
    if (reader->slots_left == 0) {
        return false;
    }
    reader->slot_bits = (uint8_t)((WORD_BITS - header_bits) / reader->slots_left);
    reader->slots = word >> header_bits;
    return true;
}

bool simple8b_next(struct simple8b *reader) {
    if (reader->slots_left == 0 && !begin_word(reader)) {
        return false;
    }
    reader->slots_left--;
    if (reader->slot_bits > 0) {
        uint64_t all_ones = (UINT64_C(1) << reader->slot_bits) - 1;
        uint64_t slot = reader->slots & all_ones;
        uint64_t shift = (slot & ((1U << reader->shift_bits) - 1)) * reader->shift_unit;
        reader->slots >>= reader->slot_bits;
        reader->is_gap = slot == all_ones;
        reader->number = (unsigned __int128)(slot >> reader->shift_bits) << shift;
    }
    return true;
}
