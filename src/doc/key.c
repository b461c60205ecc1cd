/* A key is a tag that gives the class, then:
 *
 *     number             see doc/key_number.h
 *     string, code       the text with 0 and 1 escaped (or its collation key), then 0
 *     document           for each field the tag of its class, its name, 0 and its key; then 0
 *     array              the key of each element, then 0
 *     binary, DBPointer  the size, then the bytes as they stand in BSON
 *     date, timestamp    eight bytes, a date's sign bit flipped
 *     ObjectId, regex    the bytes as they stand in BSON
 *     boolean            nothing: true is the next tag
 *     code with scope    the code as above, then the scope as above
 *
 * Integers are big-endian. */
#include "doc/key.h"

#include "base/bytes.h"
#include "doc/key_number.h"

enum {
    TAG_MIN_KEY = 0x08,
    TAG_UNDEFINED = 0x0c,
    TAG_NULL = 0x10,
    TAG_STRING = 0x30,
    TAG_DOCUMENT = 0x38,
    TAG_ARRAY = 0x40,
    TAG_BINARY = 0x48,
    TAG_OID = 0x50,
    TAG_FALSE = 0x58,
    TAG_TRUE = 0x59,
    TAG_DATE = 0x60,
    TAG_TIMESTAMP = 0x68,
    TAG_REGEX = 0x70,
    TAG_DBPOINTER = 0x78,
    TAG_CODE = 0x80,
    TAG_CODE_WITH_SCOPE = 0x88,
    TAG_MAX_KEY = 0xf0,
};

enum { END = 0, ESCAPE = 1 };

#define SIGN_BIT (UINT64_C(1) << 63)

uint8_t key_class_first(enum value_class class) {
    static const uint8_t tags[] = {
        [CLASS_MIN_KEY] = TAG_MIN_KEY, [CLASS_UNDEFINED] = TAG_UNDEFINED,
        [CLASS_NULL] = TAG_NULL,       [CLASS_NUMBER] = KEY_NUMBER_FIRST,
        [CLASS_STRING] = TAG_STRING,   [CLASS_DOCUMENT] = TAG_DOCUMENT,
        [CLASS_ARRAY] = TAG_ARRAY,     [CLASS_BINARY] = TAG_BINARY,
        [CLASS_OID] = TAG_OID,         [CLASS_BOOL] = TAG_FALSE,
        [CLASS_DATE] = TAG_DATE,       [CLASS_TIMESTAMP] = TAG_TIMESTAMP,
        [CLASS_REGEX] = TAG_REGEX,     [CLASS_DBPOINTER] = TAG_DBPOINTER,
        [CLASS_CODE] = TAG_CODE,       [CLASS_CODE_WITH_SCOPE] = TAG_CODE_WITH_SCOPE,
        [CLASS_MAX_KEY] = TAG_MAX_KEY,
    };
    return tags[class];
}

uint8_t key_class_end(enum value_class class) {
    if (class == CLASS_NUMBER) {
        return KEY_NUMBER_END;
    }
    return class == CLASS_BOOL ? TAG_TRUE + 1 : key_class_first(class) + 1;
}

static void add_text(struct buffer *out, struct slice text, const struct collation *collation) {
    if (collation != NULL) {
        collation_add_key(collation, text, out);
    } else {
        size_t plain = 0;
        for (size_t i = 0; i < text.size; i++) {
            if (text.data[i] <= ESCAPE) {
                buffer_add(out, slice_of(text.data + plain, i - plain));
                buffer_add_byte(out, ESCAPE);
                buffer_add_byte(out, text.data[i] + 1);
                plain = i + 1;
            }
        }
        buffer_add(out, slice_after(text, plain));
    }
    buffer_add_byte(out, END);
}

static void add_fields(struct buffer *out, struct slice document, bool named, const struct collation *collation) {
    FOR_EACH_FIELD (field, document) {
        if (named) {
            buffer_add_byte(out, key_class_first(value_class_of(field.value.type)));
            buffer_add(out, slice_of(field.name.data, field.name.size + 1));
        }
        key_add(out, field.value, collation);
    }
    buffer_add_byte(out, END);
}

void key_add(struct buffer *out, struct value value, const struct collation *collation) {
    enum value_class class = value_class_of(value.type);
    if (class == CLASS_NUMBER) {
        key_number_add(out, value);
        return;
    }
    buffer_add_byte(out, class == CLASS_BOOL && value.boolean ? TAG_TRUE : key_class_first(class));
    switch (class) {
    case CLASS_STRING:
    case CLASS_CODE:
        add_text(out, value.bytes, class == CLASS_STRING ? collation : NULL);
        break;
    case CLASS_DOCUMENT:
    case CLASS_ARRAY:
        add_fields(out, value.bytes, class == CLASS_DOCUMENT, collation);
        break;
    case CLASS_BINARY:
    case CLASS_DBPOINTER:
        store_be32(buffer_extend(out, sizeof(uint32_t)), (uint32_t)value.bytes.size);
        buffer_add(out, value.bytes);
        break;
    case CLASS_OID:
    case CLASS_REGEX:
        buffer_add(out, value.bytes);
        break;
    case CLASS_DATE:
    case CLASS_TIMESTAMP:
        store_be64(buffer_extend(out, sizeof(uint64_t)), value.timestamp ^ (class == CLASS_DATE ? SIGN_BIT : 0));
        break;
    case CLASS_CODE_WITH_SCOPE:
        add_text(out, value_scoped_code(value), NULL);
        add_fields(out, value_scope(value), true, NULL);
        break;
    default:
        break;
    }
}

static void invert_bytes(uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        bytes[i] = ~bytes[i];
    }
}

void key_add_directed(struct buffer *out, struct value value, const struct collation *collation, bool descending) {
    size_t start = out->size;
    key_add(out, value, collation);
    if (descending) {
        invert_bytes(out->data + start, out->size - start);
    }
}

/* The skip_ functions return the first byte after what they skip. `invert` is 0xff in an inverted key, else 0. */
static const uint8_t *skip_key(const uint8_t *at, uint8_t invert);

static const uint8_t *skip_text(const uint8_t *at, uint8_t invert) {
    while (*at != (END ^ invert)) {
        at++;
    }
    return at + 1;
}

static const uint8_t *skip_fields(const uint8_t *at, bool named, uint8_t invert) {
    while (*at != (END ^ invert)) {
        at = skip_key(named ? skip_text(at, invert) : at, invert);
    }
    return at + 1;
}

static const uint8_t *skip_key(const uint8_t *at, uint8_t invert) {
    uint8_t tag = *at ^ invert;
    if (tag >= KEY_NUMBER_FIRST && tag < KEY_NUMBER_END) {
        return at + key_number_size(at, invert);
    }
    at++;
    switch (tag) {
    case TAG_STRING:
    case TAG_CODE:
        return skip_text(at, invert);
    case TAG_DOCUMENT:
    case TAG_ARRAY:
        return skip_fields(at, tag == TAG_DOCUMENT, invert);
    case TAG_BINARY:
    case TAG_DBPOINTER:
        return at + sizeof(uint32_t) + (invert != 0 ? ~load_be32(at) : load_be32(at));
    case TAG_OID:
        return at + sizeof(bson_oid_t);
    case TAG_DATE:
    case TAG_TIMESTAMP:
        return at + sizeof(uint64_t);
    case TAG_REGEX:
        return skip_text(skip_text(at, invert), invert);
    case TAG_CODE_WITH_SCOPE:
        return skip_fields(skip_text(at, invert), true, invert);
    default:
        return at;
    }
}

size_t key_size(struct slice keys, bool descending) {
    size_t size = (size_t)(skip_key(keys.data, descending ? UINT8_MAX : 0) - keys.data);
    ASSERT(size <= keys.size);
    return size;
}

bool key_is_reversible(struct value value, const struct collation *collation) {
    switch (value.type) {
    case BSON_TYPE_UTF8:
        return collation == NULL;
    case BSON_TYPE_INT32:
    case BSON_TYPE_NULL:
    case BSON_TYPE_BOOL:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_OID:
        return true;
    default:
        return false;
    }
}

bool key_is_string(struct slice key, bool descending) {
    return (key.data[0] ^ (descending ? UINT8_MAX : 0)) == TAG_STRING;
}

static struct slice unescape(struct slice text, struct arena *arena) {
    uint8_t *plain = arena_alloc(arena, text.size);
    size_t size = 0;
    for (size_t i = 0; text.data[i] != END; i++) {
        plain[size++] = text.data[i] == ESCAPE ? text.data[++i] - 1 : text.data[i];
    }
    return slice_of(plain, size);
}

struct value key_decode(struct slice key, bool descending, struct arena *arena) {
    key.size = key_size(key, descending);
    if (descending) {
        key = arena_copy(arena, key);
        invert_bytes((uint8_t *)key.data, key.size);
    }
    int64_t ms = 0;
    if (key_read_date(key, &ms)) {
        return value_date(ms);
    }
    switch (key.data[0]) {
    case TAG_NULL:
        return value_null();
    case TAG_FALSE:
    case TAG_TRUE:
        return value_bool(key.data[0] == TAG_TRUE);
    case TAG_STRING:
        return value_string(unescape(slice_after(key, 1), arena));
    case TAG_OID:
        return (struct value){.type = BSON_TYPE_OID, .bytes = arena_copy(arena, slice_after(key, 1))};
    default:
        return value_integer(key_number_floor(key.data));
    }
}

bool key_read_date(struct slice keys, int64_t *ms) {
    if (keys.size < KEY_DATE_SIZE || keys.data[0] != TAG_DATE) {
        return false;
    }
    *ms = (int64_t)(load_be64(keys.data + 1) ^ SIGN_BIT);
    return true;
}
