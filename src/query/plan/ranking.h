/* query/plan/ranking.h: a scan of a text index that gives each document its score, from the entries alone.
 *
 * The entries of one term lie in the order of their scores, so they are given as they come. Those of several are added
 * up first. Either way a sort by score with a limit fetches only the documents that it returns. */
#pragma once

#include "query/plan/kinds.h"

extern const struct search_type ranking_search;

bool ranking_gives_sort(const struct query *query);
