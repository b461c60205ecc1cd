/* The requests that members make of each other over a link.
 *
 *   survey   a probe: who are you, and how far have you got?
 *   invite   become a member of this set, under this address
 *   raft     from here on, this link carries Raft's messages
 *   gossip   here is the brake as I know it; what is yours, and what is the time?
 *   watch    as primary, have the changes of a scope recorded
 *   advance  as primary, commit an empty entry
 *   erasure  how far has your erasure got?
 *   list     name the files of a checkpoint
 *   read     send a piece of one */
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

static bool refuse_era(struct error *err) {
    return error_set(err, ERROR_NODE_NOT_FOUND, "a forced configuration has parted it from this member");
}

static bool accept_invitation(struct replica *replica, struct slice request, struct error *err) {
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

static bool check_addressee(const struct identity *identity, struct slice request, struct error *err) {
    return (link_number(request, "to") == identity->id && link_number(request, "id") != 0) ||
           error_set(err, ERROR_NODE_NOT_FOUND, "it is another member than the one that was asked for");
}

static bool answer(struct replica *replica, struct slice request, struct builder *reply, struct error *err) {
    const char *what = link_text(request, "ask");
    if (replica == NULL) {
        return error_set(err, ERROR_NO_REPLICATION_ENABLED, "it was started without --replSet");
    }
    if (strcmp(link_text(request, "set"), replica->options.name) != 0) {
        return error_set(err, ERROR_INCONSISTENT_REPLICA_SET_NAMES, "it was started with --replSet %s",
                         replica->options.name);
    }
    struct identity identity = replica_identity(replica);
    bool is_of_set = identity.set_id != 0 && link_number(request, "setId") == identity.set_id;
    bool shares_era = is_of_set && replica_shares_era(replica, request);
    if (strcmp(what, "survey") == 0) {
        probe_answer(replica, reply);
        return true;
    }
    if (strcmp(what, "invite") == 0) {
        return accept_invitation(replica, request, err);
    }
    if (replica->consensus == NULL || !is_of_set) {
        return error_set(err, ERROR_NODE_NOT_FOUND, "it is not a member of this set");
    }
    era_add(reply, &identity.era);
    if (!shares_era) { /* ERA-1. Every member gossips, so that is how one that returns gets the news. */
        return strcmp(what, "gossip") == 0 || refuse_era(err);
    }
    if (strcmp(what, "erasure") == 0) {
        const struct replica_hooks *hooks = &replica->options.hooks;
        link_add_number(reply, "erasedThrough", (uint64_t)hooks->erased_through_ms(hooks->context));
        return true;
    }
    if (strcmp(what, "raft") == 0) {
        return check_addressee(&identity, request, err);
    }
    if (strcmp(what, "gossip") == 0) {
        gossip_answer(replica->gossip, request, reply);
        return check_addressee(&identity, request, err);
    }
    if (strcmp(what, "watch") == 0 || strcmp(what, "advance") == 0) {
        const char *scope = strcmp(what, "watch") == 0 ? link_text(request, "scope") : NULL;
        bool ok = replica->options.hooks.commit_for(replica->options.hooks.context, scope, err);
        link_add_number(reply, "time", replica->applied_time);
        return ok;
    }
    if (strcmp(what, "list") == 0) {
        return checkpoint_list(replica->checkpoint, reply, err);
    }
    if (strcmp(what, "read") == 0) {
        return checkpoint_read(replica->checkpoint, request, reply, err);
    }
    return error_set(err, ERROR_PROTOCOL_ERROR, "it does not know the request \"%s\"", what);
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
