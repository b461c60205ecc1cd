/* query/stream/token.h: resume tokens. One says that a client has had everything up to a point of the history.
 * To clients it is {_data: "hex"}, and the strings sort as the points do. */
#pragma once

#include "data/history/history.h"

/* How much of the event at the token's place the client has had. A value below TOKEN_EVENT is a number of fragments of
 * a split event. */
enum token_part {
    TOKEN_EVENT = 0xf0,
    TOKEN_INVALIDATE, /* And the invalidate that it causes. */
    TOKEN_BEYOND,     /* There need be no event at the place. */
};

struct token {
    struct history_place place;
    uint8_t part;
};

struct value token_value(struct token token, struct arena *arena);
MUST_USE bool token_parse(struct slice document, struct token *out, struct error *err);

static inline bool token_is_at(struct token token, struct history_place place) {
    return token.place.time == place.time && token.place.record == place.record && token.place.event == place.event;
}
