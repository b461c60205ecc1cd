/* data/core/outbox_message.h: what the outbox (data/core/outbox.h) stores. The layout is part of the data format.
 *
 *     message  key    'm', its number (8 bytes)
 *              value  the earliest deadline (8), the count of items (4), the route (BSON), the items
 *     item            the document's date in the rule's index (8), and as much of the document as the rule needs (BSON)
 *     progress key    'p', the number of a message that is partly delivered
 *              value  how many of its items are (4)
 *     marker   key    'c', the source's id (4), the key of an _id whose cascade is pending, the message's number (8)
 *
 * A *route* is {source, ns, name, kind, target, rules, collation, setAside}, where the last two may be absent. It holds
 * the whole rule, so a message can be delivered whatever has become of its rule or its collection since. All that is
 * decoded borrows the bytes. */
#pragma once

#include "base/bytes.h"
#include "data/schema/rules.h"

enum { OUTBOX_HEAD_SIZE = sizeof(int64_t) + sizeof(uint32_t) };

/* In an item of a cascade, beside _id: the key of its marker. */
#define OUTBOX_MARKER_FIELD "marker"

struct outbox_route {
    uint32_t source; /* The id of the collection that the documents have left, */
    const char *ns;  /* and its name then. */
    const char *rule_name;
    enum expiry_rule_kind kind;
    const char *target_ns;
    struct slice rules;     /* The one rule, as rules_parse() takes it. */
    struct slice collation; /* The source's, or empty. */
    bool is_set_aside;      /* Its documents wait in a queue of their own, so as not to hold up the rule's others. */
};

struct slice outbox_route_encode(uint32_t source, const struct schema *schema, const struct expiry_rule *rule,
                                 struct arena *arena);
struct outbox_route outbox_route_decode(struct slice route);

struct outbox_message {
    int64_t since_ms;
    uint32_t count;
    struct slice route;
    struct slice items;
};

/* Fills in the first OUTBOX_HEAD_SIZE bytes of a value. */
void outbox_message_set_head(uint8_t *value, int64_t since_ms, uint32_t count);
struct outbox_message outbox_message_decode(struct slice value);
/* The value of a message that has only the last item of this one, and whose route is set aside. */
struct slice outbox_message_set_aside(struct outbox_message message, struct arena *arena);

struct outbox_item {
    int64_t date_ms;
    struct slice document;
};

void outbox_item_add(struct buffer *value, struct outbox_item item);
/* Takes the first one off. */
struct outbox_item outbox_item_take(struct slice *items);

struct outbox_key {
    uint8_t bytes[1 + sizeof(uint64_t)];
};
enum outbox_tag { OUTBOX_MARKER = 'c', OUTBOX_MESSAGE = 'm', OUTBOX_PROGRESS = 'p' };

/* The key of a message, or of its progress. */
struct slice outbox_key_set(struct outbox_key *key, enum outbox_tag tag, uint64_t number);
#define OUTBOX_KEY(tag, number) outbox_key_set(&(struct outbox_key){{0}}, tag, number)
/* False for a key with another tag. */
bool outbox_key_read(struct slice key, enum outbox_tag tag, uint64_t *number);

/* Appends what the keys of all markers for one _id begin with. `id_key` is its key (doc/key.h). */
void outbox_marker_add_prefix(struct buffer *key, uint32_t source, struct slice id_key);
