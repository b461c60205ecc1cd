#include "data/core/ttl_stats.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/logger.h"
#include "data/schema/trim.h"
#include "doc/key.h"

enum {
    WARNING_PERIOD_US = 60 * 1000 * 1000, /* For each index and kind of warning. */
    WARNINGS_A_PERIOD_MAX = 100,          /* For all together. */
};

static struct ttl_stats *entry_for(struct commit *commit, const struct index *index) {
    commit->tally.has_ttl_stats = true;
    return &commit->effects[index - commit->schema->indexes].ttl_stats;
}

/* The index to count the removal under: one that has expired the document, and if possible one without steering. */
static const struct index *find_remover(struct commit *commit, struct slice document) {
    int64_t horizon_ms = max_int64(collection_horizon(commit->collection), commit->lock.sweeps_ms);
    const struct index *found = NULL;
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        const struct index *index = &commit->schema->indexes[i];
        if (index->lifetime_s >= 0 && !index->trims && (found == NULL || steering_is_set(&found->steering)) &&
            deadline_has_passed(index_deadline(index, document), horizon_ms)) {
            found = index;
        }
    }
    return found;
}

static bool has_class(struct slice key, enum value_class class) {
    return key.data[0] >= key_class_first(class) && key.data[0] < key_class_end(class);
}

static bool is_string_or_number(struct slice key) {
    return has_class(key, CLASS_STRING) || has_class(key, CLASS_NUMBER);
}

/* Whether the rewrite adds a string or number to the index, with no date beside it. */
static bool puts_wrong_type(const struct rewrite *rewrite, size_t position) {
    struct entries old = rewrite->before_expired ? (struct entries){0} : rewrite->old_entries[position];
    struct entries new = rewrite->new_entries[position];
    bool puts = false;
    for (size_t o = 0, n = 0; n < new.count; n++) {
        struct slice key = new.items[n].key;
        if (has_class(key, CLASS_DATE)) {
            return false;
        }
        while (o < old.count && slice_compare(old.items[o].key, key) < 0) {
            o++;
        }
        puts |= is_string_or_number(key) && (o == old.count || !slice_equal(old.items[o].key, key));
    }
    return puts;
}

static void count_wrong_type(void *count, bson_type_t type) {
    *(int64_t *)count += type == BSON_TYPE_UTF8 || value_is_number((struct value){.type = type});
}

/* The same for the date of a rule that trims. */
static bool puts_wrong_trim_type(const struct rewrite *rewrite, const struct expiry_rule *rule) {
    int64_t before = 0;
    int64_t after = 0;
    trim_visit_undated(rule, rewrite->after, count_wrong_type, &after);
    if (after > 0 && rewrite->before.size > 0 && !rewrite->before_expired) {
        trim_visit_undated(rule, rewrite->before, count_wrong_type, &before);
    }
    return after > before;
}

static void add_trim_size(void *sum, UNUSED int64_t date_ms, size_t size) {
    *(int64_t *)sum += (int64_t)size;
}

/* Counts the document under each rule that has taken something out of it. */
static void note_trimming(struct commit *commit, const struct rewrite *rewrite) {
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        const struct index *index = &commit->schema->indexes[i];
        int64_t before = 0;
        int64_t after = 0;
        if (index->trims && index->state == INDEX_READY) {
            trim_visit(index->rule, rewrite->before, add_trim_size, &before);
            trim_visit(index->rule, rewrite->trimmed, add_trim_size, &after);
        }
        if (after < before) {
            struct ttl_stats *entry = entry_for(commit, index);
            entry->documents++;
            entry->bytes += before - after;
        }
    }
}

void ttl_stats_note_rewrite(struct commit *commit, const struct rewrite *rewrite) {
    if (rewrite->trimmed.size > 0) {
        note_trimming(commit, rewrite);
    }
    const struct index *remover = rewrite->before_expired ? find_remover(commit, rewrite->before) : NULL;
    if (remover != NULL) {
        struct ttl_stats *entry = entry_for(commit, remover);
        entry->documents++;
        entry->bytes += (int64_t)rewrite->before.size;
        entry->displaced += steering_is_set(&remover->steering);
    }
    bool puts_values = rewrite->after.size > 0 && rewrite->after.data != rewrite->trimmed.data; /* Not just a trim. */
    for (size_t i = 0; puts_values && i < commit->schema->index_count; i++) {
        const struct index *index = &commit->schema->indexes[i];
        if (index_expires(index) && (index->primary ? rewrite->before.size == 0 && is_string_or_number(rewrite->record)
                                                    : puts_wrong_type(rewrite, i))) {
            entry_for(commit, index)->wrong_types++;
        }
        if (index->trims && index->state == INDEX_READY && puts_wrong_trim_type(rewrite, index->rule)) {
            entry_for(commit, index)->wrong_types++;
        }
    }
}

void ttl_stats_note_sweep(struct commit *commit, const struct index *index, bool displaces) {
    *entry_for(commit, index) = (struct ttl_stats){
        .documents = commit->tally.expired_documents,
        .bytes = -commit->tally.counters.values[COUNTER_BYTES],
        .displaced = displaces ? commit->tally.expired_documents : 0,
    };
}

static bool may_warn(struct engine *engine, _Atomic int64_t *quiet_until_us) {
    int64_t now_us = clock_steady_us();
    int64_t until_us = *quiet_until_us;
    if (now_us < until_us || !atomic_compare_exchange_strong(quiet_until_us, &until_us, now_us + WARNING_PERIOD_US)) {
        return false;
    }
    int64_t period = now_us / WARNING_PERIOD_US;
    if (atomic_exchange(&engine->warning_period, period) != period) {
        engine->warnings = 0;
    }
    return ++engine->warnings <= WARNINGS_A_PERIOD_MAX;
}

/* The log names no value and no _id: those are data. */
static void publish_entry(const struct commit *commit, const struct index *index, const struct ttl_stats *entry) {
    struct engine *engine = commit->collection->engine;
    struct index_runtime *runtime = index_runtime(index);
    struct index_activity *totals = index->activity;
    const struct expiry_rule *rule = index->trims ? rules_find(commit->schema->rules, index->rule->name) : NULL;
    if (rule != NULL) {
        rule->activity->documents += entry->documents;
    }
    totals->removed_documents += entry->documents;
    totals->removed_bytes += entry->bytes;
    totals->displaced += entry->displaced;
    totals->wrong_type_writes += entry->wrong_types;
    if (entry->wrong_types > 0 && may_warn(engine, &runtime->wrong_type_quiet_until_us)) {
        logger_write(LOGGER_WARNING, "EXPIRY",
                     "a write put a string or number in a TTL field, and only a date will ever expire; a dry run of "
                     "expiryReport shows how to convert them (%" PRId64
                     " so far in \"%s\", index \"%s\", field \"%s\")",
                     (int64_t)totals->wrong_type_writes, commit->schema->ns, index->name,
                     (const char *)index->fields[0].path.text.data);
    }
    if (entry->displaced > 0 && may_warn(engine, &runtime->displaced_quiet_until_us)) {
        logger_write(LOGGER_WARNING, "EXPIRY",
                     "a write needed the key or the room of a held-back document, which the brake can no longer bring "
                     "back (%" PRId64 " so far in \"%s\", index \"%s\")",
                     (int64_t)totals->displaced, commit->schema->ns, index->name);
    }
}

void ttl_stats_publish(const struct commit *commit) {
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        const struct ttl_stats *entry = &commit->effects[i].ttl_stats;
        if (entry->documents > 0 || entry->wrong_types > 0) {
            publish_entry(commit, &commit->schema->indexes[i], entry);
        }
    }
}
