#include "data/core/outbox_post.h"

#include "data/core/outbox.h"
#include "data/schema/trim.h"
#include "doc/builder.h"
#include "doc/key.h"
#include "store/events.h"

/* A message ends with the item that reaches either of these (OUTBOX-4). */
enum { MESSAGE_ITEMS_MAX = 1024, MESSAGE_BYTES_MAX = 512 * KIB };

/* The message that is being filled for one rule. */
struct posting {
    struct buffer value;
    size_t items_at; /* The head and the route stay from one message to the next. */
    uint32_t count;
    int64_t since_ms;
    uint64_t number;
};

struct postings {
    struct posting by_rule[RULES_MAX];
    struct arena scratch;
};

static void free_postings(void *resource) {
    struct postings *postings = resource;
    for (size_t i = 0; i < RULES_MAX; i++) {
        buffer_free(&postings->by_rule[i].value);
    }
    arena_free(&postings->scratch);
}

static struct posting *open_posting(struct commit *commit, const struct expiry_rule *rule) {
    struct engine *engine = commit->collection->engine;
    struct arena *scratch = &commit->postings->scratch;
    struct posting *posting = &commit->postings->by_rule[rule - commit->schema->rules->items];
    if (posting->items_at == 0) {
        buffer_extend(&posting->value, OUTBOX_HEAD_SIZE);
        buffer_add(&posting->value, outbox_route_encode(commit->collection->id, commit->schema, rule, scratch));
        posting->items_at = posting->value.size;
    }
    if (posting->count == 0) {
        posting->value.size = posting->items_at;
        posting->since_ms = horizon_clock_ms(engine->horizon);
        posting->number = outbox_take_number(engine);
    }
    return posting;
}

static void stage_message(struct commit *commit, struct posting *posting) {
    outbox_message_set_head(posting->value.data, posting->since_ms, posting->count);
    store_batch_put(commit->batch, STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_MESSAGE, posting->number),
                    buffer_slice(&posting->value));
    posting->count = 0;
}

/* Gives the item that names the marker. */
static struct slice stage_marker(struct commit *commit, struct value id, uint64_t number) {
    struct arena *scratch = &commit->postings->scratch;
    struct buffer key = {.arena = scratch};
    outbox_marker_add_prefix(&key, commit->collection->id, (struct slice){0});
    key_add(&key, id, commit->schema->collation);
    store_be64(buffer_extend(&key, sizeof number), number);
    store_batch_put(commit->batch, STORE_OUTBOX_TABLE, buffer_slice(&key), (struct slice){0});
    struct value marker = value_binary(scratch, BSON_SUBTYPE_BINARY, buffer_slice(&key));
    struct builder item = builder_document(scratch);
    builder_add(&item, "_id", id);
    builder_add(&item, OUTBOX_MARKER_FIELD, marker);
    return builder_finish(&item);
}

static struct slice fields_read_by(const struct expiry_rule *rule, struct slice document, struct arena *arena) {
    struct builder item = builder_document(arena);
    for (size_t i = 0; i < rule->group_read_count; i++) {
        builder_add_field(&item, rule->group_reads[i], document_find(document, rule->group_reads[i]));
    }
    return builder_finish(&item);
}

static void post_for(struct commit *commit, const struct expiry_rule *rule, struct slice document) {
    struct posting *posting = open_posting(commit, rule);
    struct outbox_item item = {entries_earliest_date(rule->index, document), document};
    if (rule->kind == RULE_CASCADE) {
        item.document = stage_marker(commit, document_get(document, "_id"), posting->number);
    } else if (rule->kind == RULE_ROLL_UP && !rule->group_reads_all) {
        item.document = fields_read_by(rule, document, &commit->postings->scratch);
    }
    outbox_item_add(&posting->value, item);
    posting->since_ms = min_int64(posting->since_ms, index_deadline_of_date(rule->index, item.date_ms));
    if (++posting->count == MESSAGE_ITEMS_MAX || posting->value.size >= MESSAGE_BYTES_MAX) {
        stage_message(commit, posting);
    }
}

static void post(struct commit *commit, struct slice document, uint32_t kinds) {
    const struct schema *schema = commit->schema;
    if (commit->collection->part != NULL) {
        return; /* A transaction stages its writes again when it commits. */
    }
    if (commit->postings == NULL) {
        commit->postings = ARENA_NEW(&commit->arena, struct postings);
        arena_defer(&commit->arena, free_postings, commit->postings);
    }
    arena_reset(&commit->postings->scratch);
    int64_t now_ms = horizon_clock_ms(commit->collection->engine->horizon);
    /* An eviction sweeps ahead of the clock. */
    uint32_t receiving = rules_receiving(schema, document, max_int64(now_ms, commit->lock.sweeps_ms));
    if (schema_trims(schema)) {
        int64_t end_ms = min_int64(schema_deadline(schema, document), now_ms);
        document = trim_document(schema, document, end_ms, &commit->postings->scratch);
    }
    for (size_t i = 0; receiving >> i != 0; i++) {
        if ((receiving >> i & 1U) != 0 && rule_is(&schema->rules->items[i], kinds)) {
            post_for(commit, &schema->rules->items[i], document);
        }
    }
}

void outbox_post(struct commit *commit, struct slice document) {
    post(commit, document, RULES_WITH_TARGETS);
}

bool outbox_is_closed_to(const struct schema *schema) {
    return rules_include(schema, RULES_WITH_TARGETS) && value_is_true(document_get(schema->options, "temp"));
}

/* By CASCADE-1, only a transaction that has itself written an expired document can put another in its place.
 * Nobody has seen the first, so the children stay with the second. */
void outbox_post_rewrite(struct commit *commit, const struct rewrite *rewrite) {
    bool has_successor = rewrite->after.size > 0 || rewrite->is_reinserted;
    post(commit, rewrite->before, has_successor ? RULES_WITH_TARGETS & ~RULE_BIT(RULE_CASCADE) : RULES_WITH_TARGETS);
}

void outbox_seal(struct commit *commit) {
    for (size_t i = 0; i < RULES_MAX; i++) {
        if (commit->postings->by_rule[i].count > 0) {
            stage_message(commit, &commit->postings->by_rule[i]);
        }
    }
}

void outbox_discard(struct commit *commit) {
    for (size_t i = 0; i < RULES_MAX; i++) {
        commit->postings->by_rule[i].count = 0;
    }
}
