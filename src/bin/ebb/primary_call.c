#include "bin/ebb/primary_call.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

enum { LOOK_EVERY_US = 5 * 1000 * 1000 };

/* It has copies of all that it needs, since it may outlive the caller. */
struct job {
    char *database;
    bson_t *command;

    pthread_mutex_t mutex; /* Guards call.host and the flags. */
    pthread_cond_t ended;
    struct primary_call call;
    bool has_ended, is_given_up;
};

static atomic_bool is_any_given_up;

static void job_free(struct job *job) {
    bson_destroy(job->command);
    free(job->database);
    free(job);
}

/* Gives libmongoc's id of the primary, or 0. */
static uint32_t find_primary(struct primary_call *call) {
    mongoc_server_description_t *server = mongoc_client_select_server(call->client, true, NULL, &call->failure);
    if (server == NULL) {
        return 0;
    }
    uint32_t id = mongoc_server_description_id(server);
    snprintf(call->host, sizeof call->host, "%s", mongoc_server_description_host(server)->host_and_port);
    mongoc_server_description_destroy(server);
    return id;
}

static void *run_job(void *argument) {
    struct job *job = argument;
    struct primary_call call = job->call;
    uint32_t server = find_primary(&call);
    pthread_mutex_lock(&job->mutex);
    job->call = call;
    bool sends = server != 0 && !job->is_given_up;
    pthread_mutex_unlock(&job->mutex);

    if (sends) {
        bson_t answer;
        call.is_ok = mongoc_client_command_simple_with_server_id(call.client, job->database, job->command, NULL, server,
                                                                 &answer, &call.failure);
        call.answer = bson_copy(&answer);
        bson_destroy(&answer);
    } else {
        call.answer = bson_new();
    }

    pthread_mutex_lock(&job->mutex);
    job->call = call;
    job->has_ended = true;
    bool is_given_up = job->is_given_up;
    pthread_cond_signal(&job->ended);
    pthread_mutex_unlock(&job->mutex);
    if (is_given_up) {
        bson_destroy(call.answer);
        mongoc_client_destroy(call.client);
        job_free(job);
    }
    return NULL;
}

/* Returns with the mutex held. True if the job has not ended and another member is primary; *other is then a new client
 * that has found it. */
static bool await_end_or_successor(struct job *job, const mongoc_uri_t *uri, struct primary_call *other) {
    pthread_mutex_lock(&job->mutex);
    while (!job->has_ended) {
        clock_wait_us(&job->ended, &job->mutex, LOOK_EVERY_US);
        if (job->has_ended) {
            break;
        }
        pthread_mutex_unlock(&job->mutex);
        *other = (struct primary_call){mongoc_client_new_from_uri(uri)};
        bool is_found = other->client != NULL && find_primary(other) != 0;
        pthread_mutex_lock(&job->mutex);
        if (is_found && !job->has_ended && strcmp(other->host, job->call.host) != 0) {
            return true;
        }
        mongoc_client_destroy(other->client);
    }
    return false;
}

bool primary_call_run(struct primary_call *call, const mongoc_uri_t *uri, const char *database, const bson_t *command,
                      struct error *err) {
    struct job *job = memory_zeroed(sizeof *job);
    call->answer = NULL;
    call->is_ok = false;
    *job = (struct job){memory_copy_text(database), bson_copy(command), PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER, *call};
    pthread_t thread;
    if (!thread_start(&thread, "call", run_job, job, err)) {
        job_free(job);
        return false;
    }
    if (await_end_or_successor(job, uri, call)) {
        error_fill(err, ERROR_SOCKET_EXCEPTION, "%s does not answer, and %s is primary now", job->call.host,
                   call->host);
        is_any_given_up = job->is_given_up = true;
        pthread_mutex_unlock(&job->mutex);
        pthread_detach(thread);
        return false;
    }
    pthread_mutex_unlock(&job->mutex);
    pthread_join(thread, NULL);
    *call = job->call;
    job_free(job);
    return true;
}

bool primary_call_any_given_up(void) {
    return is_any_given_up;
}
