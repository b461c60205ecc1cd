/* The requests that members make of each other over a link. */
#include <fcntl.h>
#include <unistd.h>

#include "log/copy/copy.h"
#include "log/gossip/gossip.h"
#include "log/set/membership.h"

/* `scope` is NULL for "advance". */
static bool ask_primary(struct replica *replica, struct operation *op, const char *scope, struct error *err) {
    struct replica_view view;
    replica_view(replica, &view);
    struct arena arena = {0};
    struct builder request = request_begin(replica, scope != NULL ? "watch" : "advance", &arena);
    builder_add(&request, "scope", scope != NULL ? value_text(scope) : value_missing());
    struct slice reply;
    bool ok = view.primary[0] != '\0' ? request_once(replica, view.primary, &request, &reply, err)
                                      : error_set(err, ERROR_NOT_PRIMARY_OR_SECONDARY, "none is known");
    if (!ok) {
        error_fill(err, err->code == ERROR_OPERATION_FAILED ? err->code : ERROR_NOT_PRIMARY_OR_SECONDARY,
                   "only the primary can %s: %s",
                   scope != NULL ? "have changes recorded" : "give a snapshot a new time", err->message);
    }
    ok = ok && replica_await_time(replica, op, link_number(reply, "time"), err);
    arena_free(&arena);
    return ok;
}

bool replica_ask_to_watch(struct replica *replica, struct operation *op, const char *scope, struct error *err) {
    return ask_primary(replica, op, scope, err);
}

bool replica_ask_to_advance(struct replica *replica, struct operation *op, struct error *err) {
    return ask_primary(replica, op, NULL, err);
}

/* A request that has arrived. */
struct call {
    struct replica *replica;
    struct slice request;
    struct builder *reply;
};

static bool refuse_era(struct error *err) {
    return error_set(err, ERROR_NODE_NOT_FOUND, "a forced configuration has parted it from this member");
}

static bool check_addressee(const struct call *call, struct error *err) {
    return (link_number(call->request, "to") == replica_identity(call->replica).id &&
            link_number(call->request, "id") != 0) ||
           error_set(err, ERROR_NODE_NOT_FOUND, "it is another member than the one that was asked for");
}

static bool answer_probe(const struct call *call, UNUSED struct error *err) {
    probe_answer(call->replica, call->reply);
    return true;
}

static bool answer_invite(const struct call *call, struct error *err) {
    struct replica *replica = call->replica;
    struct slice request = call->request;
    const struct replica_hooks *hooks = &replica->options.hooks;
    uint64_t set_id = link_number(request, "setId");
    char host[HOST_SIZE];
    if (pthread_mutex_trylock(&replica->admin_mutex) != 0) {
        return error_set(err, ERROR_CONFLICTING_OPERATION_IN_PROGRESS, "it is busy with another change of members");
    }
    struct identity identity = replica_identity(replica);
    struct member_report self = {.set_id = identity.set_id, .has_data = hooks->has_data(hooks->context)};
    bool ok = ((set_id != 0 && link_number(request, "to") == identity.id) ||
               error_set(err, ERROR_NODE_NOT_FOUND, "the invitation is for another server")) &&
              link_normalise_host(link_text(request, "host"), host, err) && probe_check_fit(&self, set_id, err) &&
              (identity.set_id == 0 || replica_shares_era(replica, request) || refuse_era(err)) &&
              replica_join(replica, set_id, era_in(request), host, NULL, err);
    pthread_mutex_unlock(&replica->admin_mutex);
    return ok;
}

static bool answer_gossip(const struct call *call, struct error *err) {
    if (!check_addressee(call, err)) {
        return false;
    }
    gossip_answer(call->replica->gossip, call->request, call->reply);
    return true;
}

static bool commit_for(const struct call *call, const char *scope, struct error *err) {
    const struct replica_hooks *hooks = &call->replica->options.hooks;
    bool ok = hooks->commit_for(hooks->context, scope, err);
    link_add_number(call->reply, "time", call->replica->applied_time);
    return ok;
}

static bool answer_watch(const struct call *call, struct error *err) {
    return commit_for(call, link_text(call->request, "scope"), err);
}

static bool answer_advance(const struct call *call, struct error *err) {
    return commit_for(call, NULL, err);
}

static bool answer_erasure(const struct call *call, UNUSED struct error *err) {
    const struct replica_hooks *hooks = &call->replica->options.hooks;
    link_add_number(call->reply, "erasedThrough", (uint64_t)hooks->erased_through_ms(hooks->context));
    return true;
}

static bool answer_list(const struct call *call, struct error *err) {
    return checkpoint_list(call->replica->checkpoint, call->reply, err);
}

static bool answer_read(const struct call *call, struct error *err) {
    return checkpoint_read(call->replica->checkpoint, call->request, call->reply, err);
}

static const struct request_kind {
    const char *name;
    bool (*answer)(const struct call *call, struct error *err);
    bool is_open; /* Also to a server that is not of this set and era. */
} kinds[] = {
    {"survey", answer_probe, .is_open = true},  /* Who are you, and how far have you got? */
    {"invite", answer_invite, .is_open = true}, /* Become a member of this set, under this address. */
    {"raft", check_addressee},                  /* From here on, this link carries Raft's messages. */
    {"gossip", answer_gossip},                  /* Here is my brake; what is yours, and what is the time? */
    {"watch", answer_watch},                    /* As primary, have the changes of a scope recorded. */
    {"advance", answer_advance},                /* As primary, commit an empty entry. */
    {"erasure", answer_erasure},                /* How far has your erasure got? */
    {"list", answer_list},                      /* Name the files of a checkpoint. */
    {"read", answer_read},                      /* Send a piece of one. */
};

/* NULL if there is none. */
static const struct request_kind *kind_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].name, name) == 0) {
            return &kinds[i];
        }
    }
    return NULL;
}

static bool answer(struct replica *replica, struct slice request, struct builder *reply, struct error *err) {
    if (replica == NULL) {
        return error_set(err, ERROR_NO_REPLICATION_ENABLED, "it was started without --replSet");
    }
    if (strcmp(link_text(request, "set"), replica->options.name) != 0) {
        return error_set(err, ERROR_INCONSISTENT_REPLICA_SET_NAMES, "it was started with --replSet %s",
                         replica->options.name);
    }
    const struct request_kind *kind = kind_named(link_text(request, "ask"));
    if (kind == NULL) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "it does not know the request \"%s\"", link_text(request, "ask"));
    }
    struct identity identity = replica_identity(replica);
    bool is_of_set = identity.set_id != 0 && link_number(request, "setId") == identity.set_id;
    bool shares_era = is_of_set && replica_shares_era(replica, request); /* It also takes note of a later era. */
    if (!kind->is_open) {
        if (replica->consensus == NULL || !is_of_set) {
            return error_set(err, ERROR_NODE_NOT_FOUND, "it is not a member of this set");
        }
        era_add(reply, &identity.era);
        if (!shares_era) { /* ERA-1. Every member gossips, so that is how one that returns gets the news. */
            return kind->answer == answer_gossip || refuse_era(err);
        }
    }
    return kind->answer(&(struct call){replica, request, reply}, err);
}

/* False when this thread is done with the link: it has failed, or has passed to Raft. */
static bool serve_request(struct replica *replica, int socket, struct arena *arena) {
    struct builder reply = builder_document(arena);
    struct slice request;
    struct error err;
    if (!link_receive(socket, arena, &request, &err)) {
        return false;
    }
    if (!answer(replica, request, &reply, &err)) {
        struct error unsent;
        return link_send_failure(socket, &err, &unsent);
    }
    if (!link_send(socket, builder_finish(&reply), &err)) {
        return false;
    }
    if (strcmp(link_text(request, "ask"), "raft") != 0) {
        return true;
    }
    int kept = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (kept >= 0) {
        replica->options.backend->accept(replica->consensus, kept, link_number(request, "id"),
                                         link_text(request, "from"));
    }
    return false;
}

void replica_serve_link(struct replica *replica, int socket) {
    struct arena arena = {0};
    struct error err;
    for (bool goes_on = link_welcome(socket, &err); goes_on; arena_reset(&arena)) {
        goes_on = serve_request(replica, socket, &arena);
    }
    arena_free(&arena);
}
