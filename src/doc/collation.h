/* doc/collation.h: language-aware comparison of strings, by ICU.
 *
 * A NULL collation is the simple one, which compares bytes. A collation is immutable: threads may share it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct collation;

/* *out lives in the arena. It is NULL for {locale: "simple"} and for an empty spec. An option that is left out is as
 * the locale has it: Danish puts capitals first, and Thai ignores punctuation. */
MUST_USE bool collation_parse(struct slice spec, struct arena *arena, const struct collation **out, struct error *err);
/* The same for the default of a new collection or view, where MongoDB takes only "backwards" from the locale. */
MUST_USE bool collation_parse_default(struct slice spec, struct arena *arena, const struct collation **out,
                                      struct error *err);

/* The spec with every option filled in, as listIndexes shows it. Parsing it gives an equal collation. */
struct slice collation_spec(const struct collation *collation);
bool collation_equal(const struct collation *a, const struct collation *b); /* Accepts NULLs. */

/* The rest need a collation that is not NULL. */

/* Such as "ICU 72.1, collator 153.120". Keys that were made under another version may not fit this one's. */
const char *collation_version(const struct collation *collation);
int collation_compare(const struct collation *collation, struct slice a, struct slice b);
/* Appends bytes, none of them NUL, that sort as collation_compare() does. */
void collation_add_key(const struct collation *collation, struct slice text, struct buffer *out);
