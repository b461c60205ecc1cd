#include "data/core/outbox_message.h"

#include "doc/builder.h"

struct slice outbox_route_encode(uint32_t source, const struct schema *schema, const struct expiry_rule *rule,
                                 struct arena *arena) {
    struct builder route = builder_document(arena);
    builder_add(&route, "source", value_int64(source));
    builder_add(&route, "ns", value_text(schema->ns));
    builder_add(&route, "name", value_text(rule->name));
    builder_add(&route, "kind", value_int32((int32_t)rule->kind));
    builder_add(&route, "target", value_text(arena_format(arena, "%s.%s", schema->database, rule->target)));
    builder_open_array(&route, "rules");
    builder_push(&route, value_document(rule->spec));
    builder_close(&route);
    builder_add(&route, "collation", document_get(schema->options, "collation"));
    return builder_finish(&route);
}

struct outbox_route outbox_route_decode(struct slice route) {
    struct value collation = document_get(route, "collation");
    return (struct outbox_route){
        .source = (uint32_t)document_get(route, "source").int64,
        .ns = (const char *)document_get(route, "ns").bytes.data,
        .rule_name = (const char *)document_get(route, "name").bytes.data,
        .kind = (enum expiry_rule_kind)document_get(route, "kind").int32,
        .target_ns = (const char *)document_get(route, "target").bytes.data,
        .rules = document_get(route, "rules").bytes,
        .collation = value_is_missing(collation) ? (struct slice){0} : collation.bytes,
        .is_set_aside = value_is_true(document_get(route, "setAside")),
    };
}

/* Takes a BSON document off the front. */
static struct slice take_document(struct slice *bytes) {
    struct slice document = slice_of(bytes->data, load_le32(bytes->data));
    *bytes = slice_after(*bytes, document.size);
    return document;
}

void outbox_message_set_head(uint8_t *value, int64_t since_ms, uint32_t count) {
    store_le64(value, (uint64_t)since_ms);
    store_le32(value + sizeof since_ms, count);
}

struct outbox_message outbox_message_decode(struct slice value) {
    struct outbox_message message = {.since_ms = (int64_t)load_le64(value.data),
                                     .count = load_le32(value.data + sizeof(int64_t)),
                                     .items = slice_after(value, OUTBOX_HEAD_SIZE)};
    message.route = take_document(&message.items);
    return message;
}

void outbox_item_add(struct buffer *value, struct outbox_item item) {
    store_le64(buffer_extend(value, sizeof item.date_ms), (uint64_t)item.date_ms);
    buffer_add(value, item.document);
}

struct outbox_item outbox_item_take(struct slice *items) {
    int64_t date_ms = (int64_t)load_le64(items->data);
    *items = slice_after(*items, sizeof date_ms);
    return (struct outbox_item){date_ms, take_document(items)};
}

struct slice outbox_message_set_aside(struct outbox_message message, struct arena *arena) {
    while (message.count-- > 1) {
        outbox_item_take(&message.items);
    }
    struct buffer value = {.arena = arena};
    outbox_message_set_head(buffer_extend(&value, OUTBOX_HEAD_SIZE), message.since_ms, 1);
    buffer_add(&value, document_with(arena, message.route, "setAside", value_bool(true)));
    buffer_add(&value, message.items);
    return buffer_slice(&value);
}

struct slice outbox_key_set(struct outbox_key *key, enum outbox_tag tag, uint64_t number) {
    key->bytes[0] = (uint8_t)tag;
    store_be64(key->bytes + 1, number);
    return slice_of(key->bytes, sizeof key->bytes);
}

bool outbox_key_read(struct slice key, enum outbox_tag tag, uint64_t *number) {
    if (key.size != sizeof(struct outbox_key) || key.data[0] != tag) {
        return false;
    }
    *number = load_be64(key.data + 1);
    return true;
}

void outbox_marker_add_prefix(struct buffer *key, uint32_t source, struct slice id_key) {
    buffer_add_byte(key, OUTBOX_MARKER);
    store_be32(buffer_extend(key, sizeof source), source);
    buffer_add(key, id_key);
}
