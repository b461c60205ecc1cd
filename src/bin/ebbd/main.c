/* ebbd: the server program. */
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/logger.h"
#include "base/spares.h"
#include "base/thread.h"
#include "bin/ebbd/config.h"
#include "bin/ebbd/daemon.h"
#include "bin/ebbd/flags.h"
#include "bin/ebbd/log_file.h"
#include "bin/ebbd/stop_limit.h"
#include "command/commands.h"
#include "command/monitor/profiler.h"
#include "command/service.h"
#include "doc/expr/accumulator.h"
#include "doc/match/match.h"
#include "doc/update/update.h"
#include "log/link/link.h"
#include "log/raft/consensus.h"
#include "log/replica.h"
#include "query/pipeline/pipeline.h"
#include "query/window/operators.h"
#include "server/compression.h"
#include "server/http/http.h"
#include "server/server.h"

/* mongod's exit statuses, which service managers and scripts know. */
enum { EXIT_BAD_OPTIONS = 2, EXIT_CANNOT_LISTEN = 48, EXIT_CANNOT_START = 100 };

/* A member sends this to itself when it has fetched a new copy of the data. */
enum { SIGNAL_REOPEN = SIGUSR2 };

#define UNUSED_SETTINGS "%s: Ebb does not have, and goes on without, %s"

/* What the flags for access control and TLS name, read before anything listens. */
struct secrets {
    struct arena arena;
    struct access_settings access;
    struct tls *tls;
    struct security security;
    struct link_guard link_guard;
};

/* What belongs to the process, and outlasts a reopening of the data. */
struct process {
    sigset_t signals;
    struct log_file log;
    struct tls *tls; /* May be NULL. */
    struct daemon daemon;
    struct listener listener;
    struct listener http_listener; /* It has no sockets without --httpPort. */
};

static void print_capabilities(void) {
    static const struct {
        const char *title;
        const char *(*name_at)(size_t position);
    } lists[] = {
        {"commands", commands_name_at},
        {"queryOperators", match_operator_name},
        {"updateOperators", update_operator_name},
        {"stages", pipeline_stage_name},
        {"expressions", expr_operator_name_at},
        {"accumulators", accumulator_name_at},
        {"windowOperators", window_operator_name_at},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        printf("%s\n  \"%s\": [", i == 0 ? "{" : ",", lists[i].title);
        for (size_t position = 0; lists[i].name_at(position) != NULL; position++) {
            printf("%s\"%s\"", position == 0 ? "" : ", ", lists[i].name_at(position));
        }
        printf("]");
    }
    printf("\n}\n");
}

static void print_config(struct flags *flags) {
    config_print(config_describe(flags), stdout);
    if (flags->unused_settings != NULL) {
        log_to_stderr(arena_format(&flags->arena, UNUSED_SETTINGS, flags->config, flags->unused_settings));
    }
}

/* Raises the limit on open files as far as it goes, and returns how many connections fit in half of it. The other
 * half is the store's, which must never find that clients have taken the last descriptor. */
static int64_t fit_connections(int64_t wanted) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
        return wanted;
    }
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0) {
        limit.rlim_cur = limit.rlim_max;
    }
    if (limit.rlim_cur / 2 >= (rlim_t)wanted) {
        return wanted;
    }
    int64_t room = (int64_t)(limit.rlim_cur / 2);
    logger_write(LOGGER_WARNING, "CONTROL",
                 "the limit on open files leaves room for %" PRId64 " connections, not %" PRId64 "; raise ulimit -n",
                 room, wanted);
    return room;
}

/* Every thread inherits the mask, so these signals wait for sigwait() however early they come. */
static sigset_t hold_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGNAL_REOPEN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signals;
}

/* Gives the next signal that is not about the log. From a terminal, SIGHUP means that it has closed. */
static int wait_for_signal(struct process *process) {
    for (;;) {
        int number = 0;
        sigwait(&process->signals, &number);
        if (number != SIGUSR1 && (number != SIGHUP || process->log.is_terminal)) {
            return number;
        }
        struct error logged;
        log_file_reopen(&process->log, &logged);
    }
}

static void ask_to_stop(void) {
    kill(getpid(), SIGTERM);
}

static void ask_to_reopen(void) {
    kill(getpid(), SIGNAL_REOPEN);
}

static bool rotate_log(void *process, struct error *err) {
    return log_file_reopen(&((struct process *)process)->log, err);
}

static bool rotate_certificates(void *process, struct error *err) {
    struct tls *tls = ((struct process *)process)->tls;
    return tls == NULL || tls_reload(tls, err);
}

static bool open_service(const struct flags *flags, const struct service_options *options, struct service **out,
                         struct error *err) {
    if (!service_open(options, out, err)) {
        return false;
    }
    profiler_set_threshold((*out)->profiler, flags->slow_ms, flags->slow_sample_rate);
    return true;
}

/* This and the two that call it return the exit status, and set err unless that is 0. */
static int serve(const struct flags *flags, const struct secrets *secrets, const struct service_host *host,
                 struct process *process, struct error *err) {
    const struct listener *listener = &process->listener;
    struct server_options serving = {.connections_max = fit_connections(flags->connections_max),
                                     .security = &secrets->security};
    struct service_options options = {
        .engine = {.path = flags->dbpath,
                   .cache_bytes = (size_t)(flags->cache_gb * KIB * MIB),
                   .replica_set = flags->replica_set,
                   .reopen = ask_to_reopen,
                   .consensus = &consensus_on_libraft,
                   .link_guard = &secrets->link_guard},
        .parameters = flags->parameters,
        .access = secrets->access,
        .host = *host,
    };
    options.parameters.is_quiet |= flags->quiet;
    logger_write(LOGGER_INFO, "CONTROL", "ebbd " EBB_VERSION " starting as process %d on \"%s\"", getpid(),
                 flags->dbpath);
    if (flags->unused_settings != NULL) {
        logger_write(LOGGER_WARNING, "CONTROL", UNUSED_SETTINGS, flags->config, flags->unused_settings);
    }
    for (int number = SIGNAL_REOPEN; number == SIGNAL_REOPEN;) {
        struct service *service = NULL;
        struct server *server = NULL;
        struct http *http = NULL;
        if (!open_service(flags, &options, &service, err) ||
            !http_start(&process->http_listener, service, &http, err) ||
            !server_start(listener, service, serving, &server, err) || !daemon_announce(&process->daemon, err)) {
            server_stop(server);
            http_stop(http);
            service_close(service);
            logger_write(LOGGER_ERROR, "CONTROL", "%s", err->message);
            return err->code == ERROR_OUT_OF_DISK_SPACE ? EXIT_DISK_FULL : EXIT_CANNOT_START;
        }
        for (size_t i = 0; i < listener->count; i++) {
            logger_write(LOGGER_INFO, "NETWORK", "listening on %s", listener->addresses[i]);
        }
        number = wait_for_signal(process);
        engine_begin_stop(service->engine);
        if (number == SIGNAL_REOPEN) {
            logger_write(LOGGER_INFO, "CONTROL", "opening the data again");
        } else {
            logger_write(LOGGER_INFO, "CONTROL", "stopping on SIG%s", sigabbrev_np(number));
            stop_limit_start(service->engine);
            replica_leave(engine_replica(service->engine));
        }
        server_stop(server);
        http_stop(http);
        options.parameters = service->parameters;
        service_close(service);
    }
    logger_write(LOGGER_INFO, "CONTROL", "stopped");
    return EXIT_SUCCESS;
}

static bool open_listeners(const struct flags *flags, struct process *process, struct error *err) {
    struct listener_options wire = {flags->bind_ip, (int)flags->port, "--port", !flags->auth && !flags->no_auth};
    struct listener_options http = {flags->http_bind_ip != NULL ? flags->http_bind_ip : "127.0.0.1",
                                    (int)flags->http_port, "--httpPort"};
    return listener_open(wire, &process->listener, err) &&
           (flags->http_port == HTTP_PORT_NONE || listener_open(http, &process->http_listener, err));
}

static void close_listeners(struct process *process) {
    listener_close(&process->listener);
    listener_close(&process->http_listener);
}

static int run(struct flags *flags, const struct secrets *secrets, char **argv, struct error *err) {
    struct process process = {.tls = secrets->tls, .daemon.pid_file = flags->pid_file};
    if (flags->forks && !daemon_fork(&process.daemon, err)) {
        return EXIT_CANNOT_START;
    }
    thread_expect_thousands();
    process.signals = hold_signals();
    /* The port comes first: a second ebbd started by mistake must not rename the first one's log. */
    if (!open_listeners(flags, &process, err)) {
        close_listeners(&process);
        return EXIT_CANNOT_LISTEN;
    }
    if (!log_file_open(&flags->log, &process.log, err)) {
        close_listeners(&process);
        return EXIT_CANNOT_START;
    }
    struct service_host host = {.port = process.listener.port,
                                .arguments = (const char *const *)argv,
                                .parsed_arguments = config_describe(flags),
                                .compressors = compression_names,
                                .log_history = process.log.history,
                                .shut_down = ask_to_stop,
                                .context = &process,
                                .rotate_log = rotate_log,
                                .rotate_certificates = rotate_certificates};
    int status = serve(flags, secrets, &host, &process, err);
    log_file_close(&process.log);
    close_listeners(&process);
    daemon_leave(&process.daemon);
    return status;
}

static int start(struct flags *flags, char **argv, struct error *err) {
    struct secrets secrets = {.access = {.is_enforced = flags->auth}};
    daemon_fill_streams();
    spares_enable();
    budget_set_limit(flags->parameters.working_memory_bytes);
    umask(S_IRWXG | S_IRWXO); /* RocksDB would let everybody read its files. */
    bool ok =
        (flags->key_file == NULL || access_read_key_file(&secrets.access, flags->key_file, &secrets.arena, err)) &&
        tls_open(&flags->tls, &secrets.tls, err);
    secrets.security = (struct security){secrets.tls, secrets.access.member_key, relays_new()};
    secrets.link_guard = (struct link_guard){&secrets.security, members_secure};
    int status = ok ? run(flags, &secrets, argv, err) : EXIT_BAD_OPTIONS;
    relays_free(secrets.security.relays);
    tls_close(secrets.tls);
    arena_free(&secrets.arena);
    return status;
}

int main(int argc, char **argv) {
    struct flags flags;
    struct error err;
    int status = EXIT_SUCCESS;
    if (!flags_parse(argc, argv, &flags, &err)) {
        log_to_stderr(err.message);
        fputs("Try ebbd --help.\n", stderr);
        status = EXIT_BAD_OPTIONS;
    } else if (flags.help) {
        flags_print_help(stdout);
    } else if (flags.version) {
        printf("ebbd " EBB_VERSION " (speaks to clients as MongoDB " MONGODB_VERSION ")\n");
    } else if (flags.capabilities) {
        print_capabilities();
    } else if (flags.output_config) {
        print_config(&flags);
    } else {
        status = start(&flags, argv, &err);
        if (status != EXIT_SUCCESS) {
            log_to_stderr(err.message);
        }
    }
    arena_free(&flags.arena);
    return status;
}
