/* data/core/outbox_post.h: hands expired documents to their collection's archive, rollUp and cascade rules, by staging
 * messages for the outbox (data/core/outbox.h) in the commit that removes them.
 *
 * commit_stage() does so by itself. Code that removes expired documents in another way, as a sweep does, must call
 * outbox_post() once for each, if rules_include(schema, RULES_WITH_TARGETS). For the budget of an evict rule, see
 * data/ttl/evict.h. */
#pragma once

#include "data/core/commit.h"

/* Stages a copy of the document, as it was at its deadline, for each of rules_receiving(). So the schema must have the
 * TTL index that the rule names. It cannot fail, and evaluates no expression of a user's. commit_discard() forgets it.
 */
void outbox_post(struct commit *commit, struct slice document);

/* For data/core/commit.c: for a rewrite whose `before` has expired, and the other two if commit->postings is set. */
void outbox_post_rewrite(struct commit *commit, const struct rewrite *rewrite);
void outbox_seal(struct commit *commit);
void outbox_discard(struct commit *commit);
