/* log/raft/consensus.h: what other threads can ask of the event loop that runs libraft. */
#pragma once

#include "log/member/state.h"

enum peer_role { PEER_SPARE, PEER_LEARNER, PEER_VOTER };

/* A member as Raft lists it. Only a leader knows `match` and `heard_us`. */
struct peer {
    uint64_t id;
    char host[HOST_SIZE];
    enum peer_role role;
    uint64_t match; /* The last index that it is known to have. */
    int64_t heard_us;
};

struct roster {
    struct peer peers[PEERS_MAX];
    size_t count;
};

enum peer_change { PEER_ADD, PEER_ASSIGN, PEER_REMOVE };

/* The rest of log/ reaches the loop only through this table, which the program hands in with the member's options. So
 * a program that opens no member, such as libebb, does not link libraft. */
struct consensus_backend {
    /* `founds` starts a new log, with this member as the only voter. */
    bool (*prepare)(struct replica *replica, const struct identity *identity, bool founds, struct error *err);
    bool (*start)(struct replica *replica, struct error *err);
    void (*stop)(struct consensus *consensus);    /* Accepts NULL. */
    void (*release)(struct consensus *consensus); /* Accepts NULL. */
    /* See replica_commit(). */
    bool (*commit)(struct replica *replica, struct operation *op, struct store_batch *batch, bool changes_config,
                   struct error *err);

    /* The rest wait for the event loop. */
    void (*list_peers)(struct consensus *consensus, struct roster *out);
    /* Only begins the change, and does nothing while another is under way: the roster shows what became of it. */
    void (*change_peer)(struct consensus *consensus, enum peer_change change, const struct peer *peer);
    /* Begins to hand the lead over, if a member can take it and until_us has not passed. True while a hand-over is
     * under way and may yet succeed. After one, this member stands in no election for aside_ms. */
    bool (*hand_over)(struct consensus *consensus, int64_t until_us, int64_t aside_ms);
    /* Begins an era above `term`, in which this member, at `host`, is the only voter and first commits the batch, which
     * changes the configuration. The caller holds admin_mutex. */
    bool (*begin_era)(struct consensus *consensus, const char *host, uint64_t term, struct store_batch *batch,
                      struct error *err);
    /* Gives Raft a link from another member, and takes the socket. */
    void (*accept)(struct consensus *consensus, int socket, uint64_t id, const char *host);
};

extern const struct consensus_backend consensus_on_libraft;

/* NULL if Raft lists no member at that address. */
static inline const struct peer *roster_find(const struct roster *roster, const char *host) {
    for (size_t i = 0; i < roster->count; i++) {
        if (strcmp(roster->peers[i].host, host) == 0) {
            return &roster->peers[i];
        }
    }
    return NULL;
}
