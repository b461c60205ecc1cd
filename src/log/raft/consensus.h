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

enum { PEERS_MAX = SET_MEMBERS_MAX + 1 };

struct roster {
    struct peer peers[PEERS_MAX];
    size_t count;
};

/* consensus.c. `founds` starts a new log, with this member as the only voter. */
MUST_USE bool consensus_prepare(struct replica *replica, const struct identity *identity, bool founds,
                                struct error *err);
MUST_USE bool consensus_start(struct replica *replica, struct error *err);
void consensus_stop(struct consensus *consensus); /* Accepts NULL. */
void consensus_free(struct consensus *consensus); /* Accepts NULL. */
void consensus_wake(struct consensus *consensus);

/* proposals.c */
MUST_USE bool proposals_commit(struct replica *replica, struct operation *op, struct store_batch *batch,
                               bool changes_config, struct error *err);

/* loop_calls.c: these wait for the event loop. */
void consensus_list_peers(struct consensus *consensus, struct roster *out);
enum peer_change { PEER_ADD, PEER_ASSIGN, PEER_REMOVE };
/* Only begins the change, and does nothing while another is under way: the roster shows what became of it. */
void consensus_change_peer(struct consensus *consensus, enum peer_change change, const struct peer *peer);
void consensus_hand_over(struct consensus *consensus, uint64_t to, int64_t aside_ms);
/* Gives Raft a link from another member, and takes the socket. */
void consensus_accept(struct consensus *consensus, int socket, uint64_t id, const char *host);
/* NULL if Raft lists no member at that address. */
const struct peer *roster_find(const struct roster *roster, const char *host);
