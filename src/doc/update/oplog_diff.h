/* doc/update/oplog_diff.h: applies an update as MongoDB's oplog records it, the `diff` of {$v: 2, diff}.
 *
 *     of a document  {d: {<name>: false}, u: {<name>: value}, i: {<name>: value}, s<name>: diff}
 *     of an array    {a: true, l: length, u<position>: value, s<position>: diff}
 *
 * `d` removes, `u` sets in place, `i` sets at the end, and `s` goes inside. A dump may already hold later changes than
 * the one that is replayed, so a diff that does not fit the document is no error: later entries put that right. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

/* *out is in the arena. */
MUST_USE bool oplog_diff_apply(struct slice diff, struct slice document, struct arena *arena, struct slice *out,
                               struct error *err);
