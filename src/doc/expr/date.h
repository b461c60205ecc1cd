/* doc/expr/date.h: what the date operators share. Private to this folder. */
#pragma once

#include "doc/expr/calendar.h"
#include "doc/expr/node.h"

/* The time in a date, a timestamp or an ObjectId. False for other types. */
bool date_of_value(struct value value, int64_t *ms);
enum { ERROR_NOT_A_DATE = 16006 };
MUST_USE bool call_read_date(const struct call *call, struct value value, int type_code, int64_t *ms);

/* `name` is the value of the node's time zone operand. One that is null or missing reads as UTC. */
MUST_USE bool call_read_zone(const struct call *call, struct value name, struct time_zone *out);
/* Evaluates that operand, as call_require() does, and reads it. */
MUST_USE bool call_require_zone(const struct call *call, size_t position, struct time_zone *out);
/* Looks the zone up once, if that operand is a constant. */
MUST_USE bool parser_prepare_zone(struct parser *parser, struct expr *node, size_t position);

struct parsed_date {
    int64_t local_ms;
    int32_t offset_ms;
    bool has_offset;
};

/* Reads ISO 8601, RFC 2822 and the usual English and numeric ways to write a date. */
bool date_parse(struct slice text, struct parsed_date *out);
/* `format` holds no directives but those of DATE_PARSE_DIRECTIVES. */
bool date_parse_format(struct slice text, struct slice format, struct parsed_date *out);
#define DATE_PARSE_DIRECTIVES "%YmdHMSLGVujbBzZ"
