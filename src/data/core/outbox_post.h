/* data/core/outbox_post.h: hands expired documents to their collection's archive, rollUp and cascade rules, by staging
 * messages for the outbox (data/core/outbox.h) in the commit that removes them.
 *
 * commit_stage() and commit_note_expiry() do so by themselves. Code that removes expired documents in another way must
 * call outbox_post() once for each, if rules_include(schema, RULES_WITH_TARGETS). */
#pragma once

#include "data/core/commit.h"

/* Stages a copy of the document, as it was at its deadline, for each of rules_receiving(). It cannot fail, and
 * evaluates no expression of a user's. */
void outbox_post(struct commit *commit, struct slice document);

/* Whether the collection must keep its expired documents for now. That is so of a temporary one with such rules, which
 * $out is filling: if that fails, nothing may have reached their targets. */
bool outbox_is_closed_to(const struct schema *schema);

/* For data/core/commit.c: for a rewrite whose `before` has expired, and the other two if commit->postings is set. */
void outbox_post_rewrite(struct commit *commit, const struct rewrite *rewrite);
void outbox_seal(struct commit *commit);
void outbox_discard(struct commit *commit);
