/* log/internal.h: what the files of a replica set's member share.
 *
 * Its threads:
 *   consensus  the event loop, and the only one that touches libraft: consensus.c, proposals.c, screen.c, trim.c,
 *              transport.c
 *   applier    writes committed entries to the store: applier.c
 *   keeper     does what may block: promotion and membership (keeper.c), and fetching a copy (copy.c)
 *
 * Its files, under replica/ in the data directory:
 *   identity   who this member is
 *   log/       libraft's
 *   outgoing/  a checkpoint that other members are copying
 *   incoming/  a copy that is arriving, from the store named in `source`; renamed to ready/ when it is whole */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/alarm.h"
#include "log/replica.h"
#include "log/tables.h"

#define POSITION_KEY slice_from_text("position")
#define CONFIG_KEY slice_from_text("config")

/* A directory that is emptied gets a new id, so Raft never counts on votes or entries that are gone. */
struct identity {
    uint64_t id;
    uint64_t set_id; /* 0 until it joins a set. */
    char host[HOST_SIZE];
};

/* How far a store has got. */
struct position {
    uint64_t set_id;
    uint64_t index;
    uint64_t time;
};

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

/* A batch whose operation is waiting for it. */
struct proposal {
    struct store_batch *batch; /* May be NULL. */
    uint64_t term;
    bool changes_config;
    bool applied;
    sem_t settled;
    struct proposal *prev, *next;
};

/* An entry on its way to the store. */
struct job {
    uint64_t index;
    uint64_t time;
    bool changes_config;
    struct buffer packed;
    struct proposal *proposals; /* NULL if nobody here is waiting. */
    uint64_t opens_term;        /* Set in the first entry of this member's own term. */
    uint64_t stored_index;      /* This member's own log had the entries up to here on disk; 0 if that is not known. */
    bool syncs;
    struct job *prev, *next;
};

struct replica_paths {
    const char *folder, *identity, *log, *outgoing, *incoming, *source, *ready;
};

struct replica {
    struct replica_options options;
    struct arena arena;
    struct replica_paths paths;
    int64_t started_us;
    struct applier *applier;
    struct checkpoint *checkpoint;
    struct keeper *keeper;
    struct consensus *_Atomic consensus; /* NULL until it joins a set. */
    pthread_mutex_t admin_mutex;         /* Held while joining, initiating or reconfiguring. */

    _Atomic uint64_t base_index;    /* The store's index when it was opened, and synced. */
    _Atomic uint64_t applied_index; /* These two move after an entry is written, */
    _Atomic uint64_t applied_time;
    _Atomic uint64_t visible_time; /* and this one before. */
    _Atomic uint64_t synced_index;
    _Atomic uint64_t trimmed_index; /* Where the log was last cut, or is about to be. */
    _Atomic enum member_state state;
    _Atomic uint64_t copied_bytes, copy_bytes;
    _Atomic enum disk_purpose first_use_with_room; /* On a majority, as far as a primary knows. */
    atomic_bool has_base;                          /* The store holds this set's data. */
    atomic_bool stopping;

    pthread_mutex_t mutex;  /* Guards the rest. Whoever changes any of it calls replica_publish(). */
    pthread_cond_t changed; /* Also after each entry. */
    pthread_cond_t published;
    struct topology topology;
    struct identity identity;
    struct set_config config;
    uint64_t term;
    char leader[HOST_SIZE];
    uint64_t leading_term;       /* Raft's leader in this term, or 0; */
    uint64_t open_term;          /* and has applied all that came before; */
    uint64_t serving_term;       /* and has been promoted. */
    char copy_source[HOST_SIZE]; /* Not empty while a copy is needed. */
};

/* replica.c */
void replica_publish(struct replica *replica);
struct identity replica_identity(struct replica *replica);
void replica_config(struct replica *replica, struct set_config *out);
/* Becomes a member. The founder's store is the set's data, and `founding` its configuration; others pass NULL.
 * The caller holds admin_mutex. */
MUST_USE bool replica_join(struct replica *replica, uint64_t set_id, const char *host,
                           const struct set_config *founding, struct error *err);
MUST_USE bool replica_load_config(struct replica *replica, struct error *err);
MUST_USE bool replica_random_id(uint64_t *out, struct error *err);

/* applier.c */
MUST_USE bool position_load(struct store *store, struct position *out, struct error *err);
void position_stage(struct store_batch *batch, struct position position);
MUST_USE bool applier_start(struct replica *replica, struct error *err);
void applier_stop(struct applier *applier);                 /* Accepts NULL. Finishes what is queued. */
void applier_add(struct applier *applier, struct job *job); /* Takes the job. */
bool applier_is_swamped(const struct applier *applier);
/* Wakes the proposers, and frees the job. */
void job_finish(struct job *job, bool applied);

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

/* errands.c: these wait for the event loop. */
void errand_list_peers(struct consensus *consensus, struct roster *out);
enum peer_change { PEER_ADD, PEER_ASSIGN, PEER_REMOVE };
/* Only begins the change, and does nothing while another is under way: the roster shows what became of it. */
void errand_change_peer(struct consensus *consensus, enum peer_change change, const struct peer *peer);
void errand_hand_over(struct consensus *consensus, uint64_t to, int64_t aside_ms);
/* Gives Raft a link from another member, and takes the socket. */
void errand_accept(struct consensus *consensus, int socket, uint64_t id, const char *host);

/* inspect.c */
void inspect_stage_stored(struct store_batch *batch, uint64_t member_id, uint64_t index);
/* On failure it names the file and has changed nothing. */
MUST_USE bool inspect_log(struct replica *replica, struct error *err);

/* keeper.c */
MUST_USE bool keeper_start(struct replica *replica, struct error *err);
void keeper_stop(struct keeper *keeper); /* Accepts NULL. */
void keeper_free(struct keeper *keeper); /* Accepts NULL. */
void keeper_wake(struct keeper *keeper);
const struct peer *roster_find(const struct roster *roster, const char *host);

/* requests.c */
/* Begins a request to another member, which says who is asking. */
struct builder request_begin(struct replica *replica, const char *what, struct arena *arena);
/* Dials, calls and hangs up. */
MUST_USE bool request_once(struct replica *replica, const char *host, struct builder *request, struct slice *reply,
                           struct error *err);

/* survey.c */
void survey_answer(struct replica *replica, struct builder *reply);
void survey_member(struct replica *replica, const char *host, struct member_report *out);
/* Whether a server that has answered may be a member of the set with this id. */
MUST_USE bool survey_check_fit(const struct member_report *report, uint64_t set_id, struct error *err);

/* checkpoint.c: the giving end of a copy. */
struct checkpoint *checkpoint_new(struct replica *replica);
void checkpoint_free(struct checkpoint *checkpoint); /* Accepts NULL. */
MUST_USE bool checkpoint_list(struct checkpoint *checkpoint, struct builder *reply, struct error *err);
MUST_USE bool checkpoint_read(struct checkpoint *checkpoint, struct slice request, struct builder *reply,
                              struct error *err);
bool checkpoint_is_in_use(const struct checkpoint *checkpoint);
void checkpoint_drop_if_unused(struct checkpoint *checkpoint);

/* copy.c: the receiving end. On success the copy is in ready/. */
MUST_USE bool copy_fetch(struct replica *replica, const char *source, struct error *err);
