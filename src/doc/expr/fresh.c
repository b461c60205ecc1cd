/* The operators that take no operands, and give a fresh value each time. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/uuid.h"
#include "doc/expr/node.h"

enum {
    ERROR_NOT_DOCUMENT = 10065,
    ERROR_RAND_OPERANDS = 3040501,
    ERROR_CURRENT_DATE_OPERANDS = 9428201,
    ERROR_UUID_OPERANDS = 10081901,
};

/* The variant is the error code for a call that has operands. */
static bool parse_nothing(struct parser *parser, struct value spec, struct expr *node) {
    bool is_strict = node->row->variant == ERROR_FAILED_TO_PARSE;
    bool has_form = is_strict ? spec.type == BSON_TYPE_DOCUMENT : value_is_container(spec);
    return (has_form && document_is_empty(spec.bytes)) ||
           error_set(parser->err, has_form || is_strict ? node->row->variant : ERROR_NOT_DOCUMENT,
                     "%s takes no operands: write {%s: {}}", expr_name(node), expr_name(node));
}

static bool apply_rand(const struct call *call) {
    static _Thread_local unsigned short state[3];
    static _Thread_local bool is_seeded;
    if (!is_seeded) {
        arc4random_buf(state, sizeof state);
        is_seeded = true;
    }
    return call_return(call, value_double(erand48(state)));
}

static bool apply_uuid(const struct call *call) {
    uint8_t uuid[UUID_SIZE];
    uuid_draw(uuid);
    return call_return(call, value_binary(call->arena, BSON_SUBTYPE_UUID, slice_of(uuid, sizeof uuid)));
}

static bool apply_object_id(const struct call *call) {
    return call_return(call, value_new_oid(call->arena));
}

static bool apply_current_date(const struct call *call) {
    return call_return(call, value_date(clock_wall_ms()));
}

// clang-format off
#define FRESH(name, apply, code) {name, apply, .flags = OPERATOR_VOLATILE, .parse = parse_nothing, .variant = (code)}
// clang-format on

const struct expr_operator expr_fresh_operators[] = {
    FRESH("$rand", apply_rand, ERROR_RAND_OPERANDS),
    FRESH("$createUUID", apply_uuid, ERROR_UUID_OPERANDS),
    FRESH("$createObjectId", apply_object_id, ERROR_FAILED_TO_PARSE),
    FRESH("$currentDate", apply_current_date, ERROR_CURRENT_DATE_OPERANDS),
    {0},
};
