/* The handshake, and the commands that say what this server is. */
#include <gnu/libc-version.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "command/access/login.h"
#include "command/core/client.h"
#include "command/core/membership.h"

enum { WIRE_VERSION_MIN = 0, WIRE_VERSION_MAX = 28, MONGODB_MAJOR = 8, MONGODB_MINOR = 3 };

struct hello_args {
    struct value hello_ok;
    struct slice compression;
};

static const struct option_spec hello_options[] = {
    {"helloOk", OPTION_VALUE, offsetof(struct hello_args, hello_ok)},
    {"compression", OPTION_ARRAY, offsetof(struct hello_args, compression)},
    {0},
};

/* Those that both sides have, each once, in the client's order. */
static void add_compressors(struct builder *reply, const char *const *ours, struct slice theirs) {
    uint32_t added = 0;
    FOR_EACH_FIELD (offer, theirs) {
        for (size_t i = 0; ours != NULL && ours[i] != NULL; i++) {
            if ((added & (1U << i)) != 0 || !value_identical(offer.value, value_text(ours[i]))) {
                continue;
            }
            if (added == 0) {
                builder_open_array(reply, "compression");
            }
            builder_push(reply, offer.value);
            added |= 1U << i;
        }
    }
    if (added != 0) {
        builder_close(reply);
    }
}

/* A single server gives no topologyVersion: with one, drivers would park a connection here to wait for changes. */
static bool hello_run(struct request *request, const void *arguments, struct error *err) {
    const struct hello_args *args = arguments;
    struct service *service = request->service;
    struct builder *reply = &request->reply;
    struct value application = value_get(value_get(document_get(request->body, "client"), "application"), "name");
    request->client->is_restoring |= value_identical(application, value_text("mongorestore"));
    if (value_is_true(args->hello_ok)) {
        builder_add(reply, "helloOk", value_bool(true));
    }
    const char *role_field = strcmp(request->command->name, "hello") == 0 ? "isWritablePrimary" : "ismaster";
    if (membership_replica(request) == NULL) {
        builder_add(reply, role_field, value_bool(true));
    } else if (!membership_answer_hello(request, role_field, err)) {
        return false;
    }
    builder_add(reply, "maxBsonObjectSize", value_int32(DOCUMENT_SIZE_MAX));
    builder_add(reply, "maxMessageSizeBytes", value_int32(COMMAND_MESSAGE_MAX));
    builder_add(reply, "maxWriteBatchSize", value_int32(COMMAND_BATCH_MAX));
    builder_add(reply, "localTime", value_date(clock_wall_ms()));
    builder_add(reply, "logicalSessionTimeoutMinutes", value_integer(service->parameters.session_timeout_minutes));
    builder_add(reply, "connectionId", value_integer(request->client->id));
    builder_add(reply, "minWireVersion", value_int32(WIRE_VERSION_MIN));
    builder_add(reply, "maxWireVersion", value_int32(WIRE_VERSION_MAX));
    builder_add(reply, "readOnly", value_bool(false));
    add_compressors(reply, service->host.compressors, args->compression);
    return sasl_add_to_hello(request, err);
}

static bool ping_run(UNUSED struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    return true;
}

static bool build_info_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    static const int32_t version[] = {MONGODB_MAJOR, MONGODB_MINOR, 0, 0};
    struct builder *reply = &request->reply;
    builder_add(reply, "version", value_text(MONGODB_VERSION));
    builder_open_array(reply, "versionArray");
    for (size_t i = 0; i < COUNT_OF(version); i++) {
        builder_push(reply, value_int32(version[i]));
    }
    builder_close(reply);
    builder_add(reply, "ebbVersion", value_text(EBB_VERSION));
    builder_add(reply, "modules", value_array(document_empty()));
    builder_add(reply, "javascriptEngine", value_text("none"));
    builder_add(reply, "bits", value_int32(sizeof(void *) * CHAR_BIT));
    builder_add(reply, "maxBsonObjectSize", value_int32(DOCUMENT_SIZE_MAX));
    builder_open_array(reply, "storageEngines");
    builder_push(reply, value_text("rocksdb"));
    builder_close(reply);
    return true;
}

static bool host_info_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct builder *reply = &request->reply;
    struct utsname system;
    cpu_set_t cores;
    if (uname(&system) != 0) {
        return error_set(err, ERROR_INTERNAL, "cannot ask the system its name: %m");
    }
    builder_open_document(reply, "system");
    builder_add(reply, "currentTime", value_date(clock_wall_ms()));
    builder_add(reply, "hostname", value_text(request->service->host_and_port));
    builder_add(reply, "cpuAddrSize", value_int32(sizeof(void *) * CHAR_BIT));
    builder_add(reply, "memSizeMB", value_int64(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / MIB));
    builder_add(reply, "memLimitMB", value_int64((int64_t)memory_available() / MIB));
    builder_add(reply, "numCores", value_integer(sysconf(_SC_NPROCESSORS_ONLN)));
    builder_add(reply, "numCoresAvailableToProcess",
                value_int32(sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : -1));
    builder_add(reply, "cpuArch", value_text(system.machine));
    builder_close(reply);
    builder_open_document(reply, "os");
    builder_add(reply, "type", value_text(system.sysname));
    builder_add(reply, "version", value_text(system.release));
    builder_close(reply);
    builder_open_document(reply, "extra");
    builder_add(
        reply, "versionString",
        value_text(arena_format(request->arena, "%s version %s %s", system.sysname, system.release, system.version)));
    builder_add(reply, "libcVersion", value_text(gnu_get_libc_version()));
    builder_add(reply, "kernelVersion", value_text(system.release));
    builder_add(reply, "numPages", value_int64(sysconf(_SC_PHYS_PAGES)));
    builder_add(reply, "pageSize", value_int64(sysconf(_SC_PAGESIZE)));
    builder_add(reply, "maxOpenFiles", value_integer(sysconf(_SC_OPEN_MAX)));
    builder_close(reply);
    return true;
}

static bool whats_my_uri_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    builder_add(&request->reply, "you", value_text(request->client->address));
    return true;
}

static bool get_cmd_line_opts_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    const struct service_host *host = &request->service->host;
    builder_open_array(&request->reply, "argv");
    for (size_t i = 0; host->arguments != NULL && host->arguments[i] != NULL; i++) {
        builder_push(&request->reply, value_text(text_repaired(request->arena, host->arguments[i])));
    }
    builder_close(&request->reply);
    builder_add(&request->reply, "parsed", value_document(host->parsed_arguments));
    return true;
}

/* A handshake carries whatever a newer driver has to say. */
const struct command command_hello = {.name = "hello",
                                      .run = hello_run,
                                      .options = hello_options,
                                      .args_size = sizeof(struct hello_args),
                                      .flags = COMMAND_ANY_FIELDS | COMMAND_STABLE_API | COMMAND_UNPROFILED |
                                               COMMAND_SECRET};
const struct command command_is_master = {.name = "isMaster",
                                          .alias = "ismaster",
                                          .run = hello_run,
                                          .options = hello_options,
                                          .args_size = sizeof(struct hello_args),
                                          .flags = COMMAND_ANY_FIELDS | COMMAND_UNPROFILED | COMMAND_SECRET};
const struct command command_ping = {.name = "ping", .run = ping_run, .flags = COMMAND_STABLE_API};
const struct command command_build_info = {.name = "buildInfo", .alias = "buildinfo", .run = build_info_run};
const struct command command_host_info = {.name = "hostInfo", .run = host_info_run};
const struct command command_whats_my_uri = {
    .name = "whatsmyuri", .run = whats_my_uri_run, .flags = COMMAND_ANY_FIELDS};
const struct command command_get_cmd_line_opts = {
    .name = "getCmdLineOpts", .run = get_cmd_line_opts_run, .flags = COMMAND_ADMIN_ONLY};
