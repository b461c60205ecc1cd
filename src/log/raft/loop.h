/* log/raft/loop.h: the event loop that runs libraft. Unless a field says otherwise, only its thread may touch it. */
#pragma once

#include <raft.h>
#include <raft/uv.h>
#include <uv.h>

#include "log/apply/applier.h"
#include "log/raft/consensus.h"
#include "log/raft/folder.h"

enum { LOG_DISK_PARTS = 16 }; /* The log takes no more than this part of a disk, and as much again for a copy. */

struct loop_call {
    void (*run)(struct consensus *consensus, void *argument);
    void *argument;
    sem_t done;
    struct loop_call *prev, *next;
};

struct trim {
    size_t bytes; /* Of the entries since the last cut. */
    size_t bytes_max;
    uint64_t previous;     /* The index of the last cut. */
    uint64_t kept_after;   /* That of the cut before it. */
    uint64_t stored_index; /* Of the latest snapshot on disk. */
    uint64_t sought_index; /* The erase_index for which the files were last looked through, */
    bool has_looked;       /* if they were since that snapshot. */
    __typeof__(((struct raft_io *)NULL)->snapshot_put) put_snapshot; /* libraft's own. */
    /* The snapshot that is waiting for the store's sync or is being stored, if `request` is set. */
    bool is_storing;
    struct raft_io_snapshot_put put;
    struct raft_io_snapshot_put *request;
    const struct raft_snapshot *snapshot;
    raft_io_snapshot_put_cb done;
    unsigned trailing;
};

/* What is known of another member from its messages. */
struct heard {
    uint64_t id;
    int64_t at_us;
    unsigned short capacity;                   /* See peer_disk.c. */
    int64_t willing_since_us;                  /* Since when it has said that it would lead, or 0. */
    uint64_t sent_term, sent_first, sent_last; /* The entries that it has been sent, and has not rejected. */
};

struct filter {
    __typeof__(((struct raft_io *)NULL)->start) start; /* These four are libraft's own. */
    __typeof__(((struct raft_io *)NULL)->send) send;
    raft_io_recv_cb receive;
    raft_io_tick_cb tick;
    struct heard heard[PEERS_MAX];
    size_t refused_bytes; /* See peer_disk.c. */
    bool is_muted;        /* libraft is answering a message that no member has sent. */
    int64_t ticked_us;
    bool has_skipped_tick;
    int64_t next_link_test_us;
};

struct succession {
    uint64_t successor; /* The member that the lead is being handed to, or 0. */
    int64_t give_up_us;
    int64_t aside_ms;
    struct raft_transfer transfer;
    bool transferring;
    int64_t next_takeover_us;
    int64_t aside_until_us; /* It stands in no election before this. */
    int64_t led_us;         /* When it last knew of a leader. */
    bool is_needed;         /* Since then, a member whose log is behind this one's has asked for its vote. */
};

struct own_disk {
    __typeof__(((struct raft_io *)NULL)->set_term) set_term; /* These two are libraft's own. */
    __typeof__(((struct raft_io *)NULL)->set_vote) set_vote;
    size_t segment_bytes;
    int64_t next_look_us;
};

struct consensus {
    struct replica *replica;
    pthread_t thread;
    uv_loop_t loop;
    uv_async_t wake;
    uv_check_t tend;
    struct raft raft;
    struct raft_io io;
    struct raft_fsm fsm;
    struct raft_uv_transport transport;
    struct dialer *dialer;
    struct trim trim;
    struct filter filter;
    struct own_disk own_disk;
    struct succession succession;
    struct raft_change change;
    bool changing;
    bool closing;

    /* As last published. */
    uint64_t term, leader_id, leading_term;
    struct set_config config;
    double priority; /* This member's. */
    struct era era;
    bool is_cut_off;

    bool has_opened; /* The first entry of leading_term is proposed. */
    uint64_t last_time;
    struct job *in_flight;
    size_t in_flight_count;

    pthread_mutex_t mutex; /* Guards the rest, for any thread. */
    struct proposal *waiting;
    struct loop_call *calls;
    bool stopping;
};

static inline struct consensus *consensus_of(const struct raft_io *io) {
    return ((struct raft *)io->data)->data;
}

static inline struct disk *disk_of(const struct consensus *consensus) {
    return consensus->replica->options.directory->disk;
}

static inline int64_t election_timeout_us(const struct consensus *consensus) {
    return (int64_t)consensus->config.election_timeout_ms * 1000;
}

/* consensus.c */
void consensus_wake(struct consensus *consensus);                /* For any thread. */
void consensus_refresh_role(struct consensus *consensus);        /* Notices a change of leader. */
uint64_t consensus_last_term(const struct consensus *consensus); /* Of the last entry in the log. */

/* proposals.c. The first is for struct consensus_backend. */
MUST_USE bool proposals_commit(struct replica *replica, struct operation *op, struct store_batch *batch,
                               bool changes_config, struct error *err);
/* An entry for a batch that changes the configuration, and that nobody waits for. The caller gives it to libraft. */
struct raft_buffer proposals_encode_config(struct consensus *consensus, struct store_batch *batch);
void proposals_submit(struct consensus *consensus);
void proposals_abandon(struct consensus *consensus);
int proposals_on_commit(struct raft_fsm *fsm, const struct raft_buffer *entry, void **result);

/* loop_calls.c. All but the last are for struct consensus_backend. */
void consensus_list_peers(struct consensus *consensus, struct roster *out);
void consensus_change_peer(struct consensus *consensus, enum peer_change change, const struct peer *peer);
bool consensus_hand_over(struct consensus *consensus, int64_t until_us, int64_t aside_ms);
MUST_USE bool consensus_begin_era(struct consensus *consensus, const char *host, uint64_t term,
                                  struct store_batch *batch, struct error *err);
void consensus_accept(struct consensus *consensus, int socket, uint64_t id, const char *host);
void loop_calls_run(struct consensus *consensus);

/* filter.c */
void filter_install(struct consensus *consensus);
const struct heard *filter_heard(const struct consensus *consensus, uint64_t id); /* NULL if it never was. */
int64_t filter_heard_us(const struct consensus *consensus, uint64_t id);
/* Gives libraft a message that no member has sent, and drops its answer. */
void filter_inject(struct consensus *consensus, struct raft_message *message);

/* heartbeats.c */
void heartbeats_tick(struct raft_io *io);

/* succession.c */
bool succession_stands_aside(const struct consensus *consensus);
bool succession_is_willing(const struct consensus *consensus);
void succession_note(struct consensus *consensus, const struct raft_message *message);
bool succession_hand_over(struct consensus *consensus, int64_t until_us, int64_t aside_ms);
void succession_tend(struct consensus *consensus);

/* recovery.c */
MUST_USE bool recovery_begin_era(struct consensus *consensus, const char *host, uint64_t term,
                                 struct store_batch *batch, struct error *err);
void recovery_tend(struct consensus *consensus);

/* own_disk.c */
void own_disk_install(struct consensus *consensus, size_t segment_bytes);
void own_disk_tend(struct consensus *consensus);

/* peer_disk.c */
bool peer_disk_takes_entries(struct consensus *consensus, const struct raft_append_entries *append);
bool peer_disk_has_space(const struct heard *heard);
unsigned short peer_disk_describe(struct consensus *consensus);
void peer_disk_review(struct consensus *consensus);

/* trim.c */
void trim_install(struct consensus *consensus);
void trim_count(struct consensus *consensus, size_t entry_bytes);
void trim_tend(struct consensus *consensus);
void trim_cancel(struct consensus *consensus);

/* transport.c */
void transport_install(struct consensus *consensus);
void transport_accept(struct consensus *consensus, int socket, uint64_t id, const char *host);
void transport_tend(struct consensus *consensus);
