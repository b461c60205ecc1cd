/* doc/match/geo.h: the geo operators in a filter.
 *
 * Invariant:
 *   MATCH-4  A filter has at most one MATCH_NEAR, and it is among its match_conditions(). A test of that node says only
 *            whether some location is in range; the order is the planner's job. */
#pragma once

#include "doc/match/parser.h"
#include "doc/match/run.h"

/* The filter's MATCH_NEAR, or NULL. */
const struct match *match_near(const struct match *filter);
/* Fails if there is one, for a filter that no index will serve. */
MUST_USE bool match_refuse_near(const struct match *filter, struct error *err);

/* The rest are private to doc/match. */
bool match_parse_region(struct match_parser *parser, const struct match_clause *clause, struct match *out);
bool match_parse_near(struct match_parser *parser, const struct match_clause *clause, struct match *out);
bool match_parse_near_option(struct match_parser *parser, const struct match_clause *clause, struct match *out);
/* MATCH-4. */
MUST_USE bool match_check_near(const struct match_parser *parser, const struct match *root);
bool match_geo_passes(struct match_run *run, const struct match *node, struct value value);
