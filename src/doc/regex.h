/* doc/regex.h: regular expressions, by PCRE2 in UTF-8 mode.
 *
 * A regex lives in its arena and is immutable: threads may share it. A search that backtracks too much or needs too
 * much memory fails with an error; it is never reported as "no match". */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { REGEX_PATTERN_SIZE_MAX = 32 * KIB };
enum { ERROR_REGEX_BAD_PATTERN = 51091 };

struct regex;

/* `options` holds any of the letters i, m, s, u and x. A bad letter fails with code 51108, a pattern that does not
 * compile with ERROR_REGEX_BAD_PATTERN, and a NUL in it with BadValue. */
MUST_USE bool regex_compile(struct slice pattern, struct slice options, struct arena *arena, const struct regex **out,
                            struct error *err);

/* As in a query, text that is not UTF-8 matches nothing. regex_find() fails on it. */
MUST_USE bool regex_test(const struct regex *regex, struct slice text, bool *matched, struct error *err);

/* The number of capturing groups. */
size_t regex_group_count(const struct regex *regex);

/* Searches from byte `start`, which begins a character or is text.size. Only a search from 0 checks that the text
 * is UTF-8, so that one must come first. `groups` is NULL or has room for
 * regex_group_count() + 1 slices. On a match the first is the whole match and all point into `text`; a group that took
 * no part has NULL data.
 */
MUST_USE bool regex_find(const struct regex *regex, struct slice text, size_t start, struct slice *groups,
                         bool *matched, struct error *err);
