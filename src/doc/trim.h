/* doc/trim.h: taking a document apart by the bytes of its fields, without decoding their values. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

/* Each field is compared with every name, so with more of them trimming does not pay. */
enum { KEPT_FIELDS_MAX = 32 };

/* The document with only these fields, an array of struct slice. The result replaces the contents of `out`. */
struct slice document_trim(struct slice document, const struct buffer *names, struct buffer *out);

/* The bytes of the first field of that name, and its value. If there is none, *value is left as it is, and the bytes
 * are empty and lie where a new field would go. */
struct slice document_locate(struct slice document, struct slice name, struct value *value);
