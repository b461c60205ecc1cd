/* The set's brake: changing it, and taking a newer version from another member. */
#include "base/logger.h"
#include "log/gossip/shared.h"

void brake_apply(struct gossip *gossip) {
    const struct replica_hooks *hooks = &gossip->replica->options.hooks;
    bool acts = gossip->brake.is_on && gossip->leading_term != 0;
    if (acts != gossip->brake_acts) {
        gossip->brake_acts = acts;
        hooks->brake(hooks->context, acts);
    }
}

void brake_take(struct gossip *gossip, struct brake brake) {
    if (brake.term != gossip->brake.term ? brake.term < gossip->brake.term : brake.count <= gossip->brake.count) {
        return;
    }
    if (brake.is_on != gossip->brake.is_on) {
        logger_write(LOGGER_WARNING, "EXPIRY", "the replica set's brake is %s", brake.is_on ? "on" : "released");
    }
    gossip->brake = brake;
    brake_apply(gossip);
    gossip_begin_round(gossip);
}

void brake_add(struct builder *message, struct brake brake) {
    link_add_number(message, "brakeTerm", brake.term);
    link_add_number(message, "brakeCount", brake.count);
    link_add_number(message, "brakeOn", brake.is_on);
}

struct brake brake_in(struct slice message) {
    return (struct brake){link_number(message, "brakeTerm"), link_number(message, "brakeCount"),
                          link_number(message, "brakeOn") != 0};
}

bool replica_set_brake(struct replica *replica, struct operation *op, bool is_on, struct error *err) {
    struct gossip *gossip = replica->gossip;
    pthread_mutex_lock(&gossip->mutex);
    if (gossip_leads_in(gossip, op->term)) {
        brake_take(gossip, (struct brake){op->term, gossip->brake.count + 1, is_on});
    }
    bool ok = gossip_await_round(gossip, op->term, op, err);
    pthread_mutex_unlock(&gossip->mutex);
    return ok;
}

bool replica_brake_is_on(struct replica *replica) {
    pthread_mutex_lock(&replica->gossip->mutex);
    bool is_on = replica->gossip->brake.is_on;
    pthread_mutex_unlock(&replica->gossip->mutex);
    return is_on;
}
