#include "query/stream/token.h"

#include <ctype.h>

#include "base/bytes.h"

enum { ERROR_TOKEN_WITHOUT_DATA = 40647, ERROR_TOKEN_MALFORMED = 50811 };

/* MongoDB's tokens also begin with this byte and the time, and some tools read the time there. */
enum { FIRST_BYTE = 0x82, TIME_AT = 1, RECORD_AT = 9, EVENT_AT = 13, PART_AT = 17, TOKEN_SIZE = 18 };

static const char digits[] = "0123456789ABCDEF";

struct value token_value(struct token token, struct arena *arena) {
    uint8_t bytes[TOKEN_SIZE] = {[0] = FIRST_BYTE, [PART_AT] = token.part};
    store_be64(bytes + TIME_AT, token.place.time);
    store_be32(bytes + RECORD_AT, token.place.record);
    store_be32(bytes + EVENT_AT, token.place.event);
    char text[2 * TOKEN_SIZE];
    for (size_t i = 0; i < TOKEN_SIZE; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 0xf];
    }
    struct builder document = builder_document(arena);
    builder_add(&document, "_data", value_string(slice_of(text, sizeof text)));
    return builder_finish_value(&document);
}

bool token_parse(struct slice document, struct token *out, struct error *err) {
    struct value data = document_get(document, "_data");
    if (data.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_TOKEN_WITHOUT_DATA, "a resume token needs the string _data; use an event's _id");
    }
    uint8_t bytes[TOKEN_SIZE] = {0};
    for (size_t i = 0; i < data.bytes.size; i++) {
        const char *digit = memchr(digits, toupper(data.bytes.data[i]), sizeof digits - 1);
        if (digit == NULL || data.bytes.size % 2 != 0) {
            return error_set(err, ERROR_FAILED_TO_PARSE, "the _data of a resume token must be pairs of hex digits");
        }
        if (i / 2 < TOKEN_SIZE) {
            bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (digit - digits));
        }
    }
    *out = (struct token){{load_be64(bytes + TIME_AT), load_be32(bytes + RECORD_AT), load_be32(bytes + EVENT_AT)},
                          bytes[PART_AT]};
    return (data.bytes.size / 2 == TOKEN_SIZE && bytes[0] == FIRST_BYTE && out->part <= TOKEN_BEYOND) ||
           error_set(err, ERROR_TOKEN_MALFORMED, "this resume token was not made by Ebb");
}
