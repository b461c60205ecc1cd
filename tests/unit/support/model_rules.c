/* The actions that change what expires: the clock, indexes, steering, the mode and restarts. */
#include "base/clock.h"
#include "support/model.h"

static bool try_command(struct model *m, struct slice command, struct error *err) {
    struct slice reply;
    return served_try(m->served, command, &reply, err);
}

static const char *flag(bool value) {
    return value ? "true" : "false";
}

void step_clock(struct model *m) {
    static const int64_t steps_ms[] = {1, 499, 500, 500, 1000, 1000, 2500, 8000, -1, -500, -6000};
    m->now_ms += steps_ms[below(m, COUNT_OF(steps_ms))];
    clock_set_wall_ms(m->now_ms);
}

void toggle_unique_index(struct model *m) {
    if (m->lifetimes[KEY] != NO_INDEX) {
        served_run(m->served, json("{'dropIndexes': 'c', 'index': 'key'}"));
        m->lifetimes[KEY] = NO_INDEX;
        return;
    }
    bool clashes = false;
    for (int32_t id = 0; id < IDS; id++) {
        clashes |= m->items[id].fate == LIVE && key_is_taken(m, m->items[id].key, id);
    }
    struct error err = {0};
    bool ok = try_command(
        m,
        json("{'createIndexes': 'c', 'indexes': [{'key': {'key': 1}, 'name': 'key', 'unique': true, 'sparse': true}]}"),
        &err);
    expect(m, clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok || is_refusal(m, ok, &err, true),
           "the unique build ended wrongly", -1);
    m->lifetimes[KEY] = ok ? NO_LIFETIME : NO_INDEX;
}

static void create_ttl_index(struct model *m, int which, int32_t lifetime_s) {
    const char *key = which == AT ? "{'at': 1}" : "{'seen': -1}, 'partialFilterExpression': {'flagged': true}";
    const char *lifetime = lifetime_s >= 0 ? arena_format(test_arena(), ", 'expireAfterSeconds': %d", lifetime_s) : "";
    struct slice command = json("{'createIndexes': 'c', 'indexes': [{'key': %s, 'name': '%s', 'background': %s%s}]}",
                                key, index_names[which], flag(below(m, 2) == 0), lifetime);
    struct error err = {0};
    bool ok = try_command(m, command, &err);
    expect(m, ok || met_hiding_limit(m, ok, &err), err.message, -1);
    m->lifetimes[which] = ok ? lifetime_s : NO_INDEX;
    m->rules[which] = (struct rule){.shortened_ms = INT64_MIN};
}

static void note_shortening(struct model *m, int which, const bool *was_due) {
    int64_t until_ms = m->now_ms + m->rules[which].keep_s * 1000;
    m->rules[which].shortened_ms = max_int64(m->rules[which].shortened_ms, m->now_ms);
    for (int32_t id = 0; id < IDS; id++) {
        int64_t *kept_until_ms = &m->items[id].kept_until_ms[which];
        bool dies = !was_due[id] && deadline_by(m, &m->items[id], which) <= m->now_ms;
        *kept_until_ms = dies ? until_ms : *kept_until_ms > m->now_ms ? min_int64(*kept_until_ms, until_ms) : 0;
    }
}

void change_ttl_index(struct model *m) {
    int which = below(m, 3) == 0 ? SEEN : AT;
    int32_t old_s = m->lifetimes[which];
    int32_t new_s = below(m, 6);
    if (old_s == NO_INDEX) {
        create_ttl_index(m, which, below(m, 4) == 0 ? NO_LIFETIME : new_s);
        return;
    }
    bool was_due[IDS];
    for (int32_t id = 0; id < IDS; id++) {
        was_due[id] = deadline_by(m, &m->items[id], which) <= m->now_ms;
    }
    new_s = below(m, which == SEEN ? 2 : 6) == 0 ? NO_INDEX : new_s;
    m->purges[which] = below(m, 4) == 0;
    struct error err = {0};
    struct slice command = new_s >= 0 ? json("{'collMod': 'c', 'index': {'name': '%s', 'expireAfterSeconds': %d}}",
                                             index_names[which], new_s)
                                      : json("{'dropIndexes': 'c', 'index': '%s'}", index_names[which]);
    bool ok = try_command(m, document_with(test_arena(), command, "purge", value_bool(m->purges[which])), &err);
    m->lifetimes[which] = new_s;
    bool shortens = new_s >= 0 && (old_s < 0 || new_s < old_s);
    expect(m, ok || (shortens ? met_hiding_limit(m, ok, &err) : !m->purges[which] && is_refusal(m, ok, &err, false)),
           err.message, -1);
    m->lifetimes[which] = ok ? new_s : old_s;
    if (ok && shortens) {
        note_shortening(m, which, was_due);
    }
}

void steer(struct model *m) {
    int which = below(m, 3) == 0 ? SEEN : AT;
    if (m->lifetimes[which] < 0) {
        return;
    }
    if (!m->brake && below(m, 5) == 0) {
        m->purges[which] = true;
        m->removes_live = m->periodic;
        served_run(m->served, json("{'expiryPurge': 'c', 'index': '%s'}", index_names[which]));
        return;
    }
    struct rule *rule = &m->rules[which];
    *rule = (struct rule){.paused = below(m, 4) == 0,
                          .capped = below(m, 6) == 0,
                          .has_hours = below(m, 5) == 0,
                          .keep_s = below(m, 3) == 0 ? 1 + below(m, 6) : 0,
                          .shortened_ms = rule->shortened_ms};
    for (int32_t id = 0; id < IDS; id++) {
        m->items[id].kept_until_ms[which] = 0;
    }
    served_run(m->served, json("{'collMod': 'c', 'index': {'name': '%s', 'removal': "
                               "{'paused': %s, 'maxPerSecond': %d, 'hours': %s, 'keepSeconds': %d}}}",
                               index_names[which], flag(rule->paused), rule->capped ? 1200 : 0,
                               rule->has_hours ? "{'from': '00:00', 'to': '00:01'}" : "false", rule->keep_s));
}

void change_mode(struct model *m) {
    bool sets_brake = below(m, 4) < (m->brake ? 3 : 1);
    bool brake = m->brake != sets_brake;
    bool periodic = sets_brake ? m->periodic : below(m, 4) == 0;
    struct slice command =
        sets_brake ? json("{'setParameter': 1, 'ttlMonitorEnabled': %s, '$db': 'admin'}", flag(!brake))
                   : json("{'setParameter': 1, 'ttlMonitorSleepSecs': %d, '$db': 'admin'}", periodic ? 60 : 0);
    struct error err = {0};
    bool ok = try_command(m, command, &err);
    expect(m, ok || (!brake && periodic && is_refusal(m, ok, &err, true)), err.message, -1);
    if (ok) {
        m->brake = brake;
        m->periodic = periodic;
    }
    for (int32_t id = 0; m->brake && id < IDS; id++) {
        m->items[id].fate = m->items[id].fate == DEAD ? LIVE : m->items[id].fate;
    }
}

void restart(struct model *m) {
    struct parameters *parameters = &m->served->options.parameters;
    m->met->range_deletes += expiry_metrics(m->f->expiry).range_deletes;
    m->now_ms += (below(m, 5) - 2) * 2000;
    parameters->ttl_enabled = !m->brake;
    parameters->ttl_sleep_s = m->periodic ? 60 : 0;
    parameters->sort_memory_bytes = (below(m, 2) == 0 ? 2 : 1024) * KIB;
    memset(m->cursors, 0, sizeof m->cursors);
    served_restart_at(m->served, m->now_ms);
}
