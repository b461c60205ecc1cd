/* query/window/window.h: the stages that look along a sorted series: $setWindowFields, $fill and $densify.
 *
 * $setWindowFields reads its input onto a tape (partition.h). Each output field is a window function (function.h) that
 * moves along that tape, and a method keeps its result up to date as rows enter and leave. */
#pragma once

#include "doc/expr/time_unit.h"
#include "query/pipeline/stage.h"

stage_parse densify_parse, fill_parse, set_window_fields_parse;

/* options.c: what the three stages share in parsing. */

/* Like stage_read_options(), and the first `required` of them must be given. */
MUST_USE bool window_read_options(const struct parser *parser, struct value spec, const struct stage_option *options,
                                  size_t required, int document_code, struct error *err);
/* *out is NULL if the name is missing. */
MUST_USE bool window_read_unit(const struct parser *parser, struct value name, const struct time_unit **out,
                               struct error *err);
