/* log/member/state.h: the state of a replica set's member, which the folders of log/ share.
 *
 * Its threads:
 *   consensus   the event loop, and the only one that touches libraft: raft/
 *   applier     writes committed entries to the store: apply/
 *   gossip      one for each voter, to exchange clocks, the brake and spare heartbeats: gossip/
 *   membership  does what may block: promotion and changes of members (set/membership.c), and fetching a copy (copy/)
 *
 * Its files, under replica/ in the data directory:
 *   identity   who this member is, and its era
 *   log/       libraft's
 *   outgoing/  a checkpoint that other members are copying
 *   incoming/  a copy that is arriving, from the store named in `source`; renamed to ready/ when it is whole */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "log/link/link.h"
#include "log/member/era.h"
#include "log/member/member.h"
#include "store/meta_tables.h"

#define CONFIG_KEY slice_from_text("config")

/* A directory that is emptied gets a new id, so Raft never counts on votes or entries that are gone. */
struct identity {
    uint64_t id;
    uint64_t set_id; /* 0 until it joins a set. */
    char host[HOST_SIZE];
    struct era era;
};

/* How far a store has got. */
struct position {
    uint64_t set_id;
    uint64_t index;
    uint64_t time;
};

enum { PEERS_MAX = SET_MEMBERS_MAX + 1 };

struct replica_paths {
    const char *folder, *identity, *log, *outgoing, *incoming, *source, *ready;
};

struct replica {
    struct replica_options options;
    struct arena arena;
    struct replica_paths paths;
    int64_t started_us;
    struct applier *applier;
    struct gossip *gossip;
    struct checkpoint *checkpoint;
    struct membership *membership;
    struct consensus *_Atomic consensus; /* NULL until it joins a set. */
    pthread_mutex_t admin_mutex;         /* Held while joining, initiating or reconfiguring. */

    _Atomic uint64_t base_index;    /* The store's index when it was opened, and synced. */
    _Atomic uint64_t applied_index; /* This and applied_time move after an entry is written. */
    _Atomic uint64_t applied_time;
    _Atomic uint64_t visible_time; /* This moves before an entry is written. */
    _Atomic uint64_t synced_index;
    _Atomic uint64_t trimmed_index; /* Where the log was last cut, or is about to be. */
    /* For log/erasure.c. Entries up to erase_index are to leave the log's files; those up to erased_index have. */
    _Atomic uint64_t erase_index, erased_index;
    uint64_t promised_index; /* The store, when it was opened, counted the entries up to here as erased. */
    _Atomic enum member_state state;
    _Atomic uint64_t copied_bytes, copy_bytes;
    _Atomic enum disk_purpose first_use_with_space; /* The first purpose for which a majority has disk space. */
    atomic_bool has_base;                           /* The store holds this set's data. */
    atomic_bool lacks_space;                        /* Its disk had no space for the last entries that it was sent. */
    atomic_bool leaving;                            /* It is about to stop, and only helps to elect another. */
    atomic_bool stopping;
    _Atomic uint64_t log_index, log_term; /* Of the last entry in Raft's log. */
    /* The last term in which it has led with priority 0, and applied all earlier entries: see raft/succession.c. */
    _Atomic uint64_t caretaker_term;

    pthread_mutex_t wake_mutex; /* Guards the next two, which wake the membership thread. */
    pthread_cond_t woken;
    bool is_woken;

    pthread_mutex_t mutex;  /* Guards the rest. Whoever changes any of it calls replica_publish(). */
    pthread_cond_t changed; /* Also after each entry. */
    pthread_cond_t published;
    struct topology topology;
    struct identity identity;
    struct set_config config;
    uint64_t term;
    char leader[HOST_SIZE];
    uint64_t leading_term;       /* The term in which it is Raft's leader, or 0. */
    uint64_t open_term;          /* The last such term whose earlier entries it has all applied. */
    uint64_t serving_term;       /* The last such term in which it was promoted to primary. */
    struct era latest_era;       /* The latest that it has heard of. */
    bool is_cut_off;             /* By ERA-2 or ERA-3. */
    char copy_source[HOST_SIZE]; /* Not empty while a copy is needed. */
};

/* member.c */
void replica_publish(struct replica *replica);
struct identity replica_identity(struct replica *replica);
void replica_config(struct replica *replica, struct set_config *out);
bool replica_is_electable(struct replica *replica); /* By its priority. */
MUST_USE bool replica_load_config(struct replica *replica, struct error *err);
uint64_t replica_random_id(void); /* Never 0. */
void replica_wake_membership(struct replica *replica);
/* Takes the store's position and configuration, if the store holds the data of the set with this id. */
MUST_USE bool replica_load_base(struct replica *replica, uint64_t set_id, struct error *err);
/* Begins a request to another member, which says who is asking. */
struct builder request_begin(struct replica *replica, const char *what, struct arena *arena);
/* Dials, calls and hangs up. */
MUST_USE bool request_once(struct replica *replica, const char *host, struct builder *request, struct slice *reply,
                           struct error *err);

/* era.c. ERA-1, for a message from a member of this set. If that names a later era, the event loop will enter it. */
bool replica_shares_era(struct replica *replica, struct slice message);

/* identity.c. Loading leaves *out zeroed if the directory has joined no set. */
MUST_USE bool identity_load(const struct replica_paths *paths, const char *name, struct identity *out,
                            struct error *err);
MUST_USE bool identity_save(struct replica *replica, const struct identity *identity, struct error *err);

/* position.c */
MUST_USE bool position_load(struct store *store, struct position *out, struct error *err);
void position_stage(struct store_batch *batch, struct position position);
/* How much of Raft's log was on this member's disk when an entry was applied; see log/raft/inspect.c. */
void position_stage_stored(struct store_batch *batch, uint64_t member_id, uint64_t index);
MUST_USE bool position_load_stored(struct replica *replica, uint64_t *index, struct error *err);
