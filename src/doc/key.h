/* doc/key.h: values as bytes that sort like value_compare(). Keys are stored, so this is part of the data format.
 *
 * Invariants:
 *   KEY-1  Two keys are equal exactly when their values compare equal, so a key also serves to hash and to group.
 *   KEY-2  No key is a prefix of another, so the keys of several fields can be joined and still sort field by field.
 *   KEY-3  No key, inverted or not, starts with 0x00 or 0xff. So a key followed by KEY_AFTER sorts after everything
 *          that begins with that key. */
#pragma once

#include "base/buffer.h"
#include "doc/compare.h"

enum { KEY_AFTER = 0xff, KEY_DATE_SIZE = 9 };

/* Appends the value's key. A missing value is encoded as undefined. The collation may be NULL. */
void key_add(struct buffer *out, struct value value, const struct collation *collation);
/* The same, inverted if `descending`, which reverses the order. */
void key_add_directed(struct buffer *out, struct value value, const struct collation *collation, bool descending);

/* Every key of the class, not inverted, starts with a byte in [key_class_first, key_class_end). */
uint8_t key_class_first(enum value_class class);
uint8_t key_class_end(enum value_class class);

/* The size of the first key in `keys`. */
size_t key_size(struct slice keys, bool descending);

/* Whether key_decode() gives this value back with its type. If not, whoever needs the value stores it as well. */
bool key_is_reversible(struct value value, const struct collation *collation);
/* Whether it is the key of a string or a symbol. */
bool key_is_string(struct slice key, bool descending);
/* `key` is that of a reversible value, or of a symbol, which comes back as a string. */
struct value key_decode(struct slice key, bool descending, struct arena *arena);

/* If `keys` starts with the ascending key of a date, gives its milliseconds. */
bool key_read_date(struct slice keys, int64_t *ms);
