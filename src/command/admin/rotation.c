/* logRotate and rotateCertificates. The program around the service has the files, and does the work. */
#include "base/logger.h"
#include "command/core/client.h"
#include "command/core/command.h"

static bool log_rotate_run(struct request *request, UNUSED const void *args, struct error *err) {
    const struct service_host *host = &request->service->host;
    if (request->argument.type != BSON_TYPE_UTF8 && !options_is_flag(request->argument)) {
        return options_refuse_type("logRotate", "logRotate", "a number or the name of a log", request->argument, err);
    }
    if (request->argument.type == BSON_TYPE_UTF8 && !slice_is(request->argument.bytes, "server")) {
        return error_set(err, ERROR_NO_SUCH_KEY, "the only log is \"server\"");
    }
    return host->rotate_log != NULL
               ? host->rotate_log(host->context, err)
               : error_set(err, ERROR_ILLEGAL_OPERATION, "this database is part of a program that keeps its own log");
}

static const struct option_spec certificate_options[] = {{"message", OPTION_STRING}, {0}};

static bool rotate_certificates_run(struct request *request, const void *args, struct error *err) {
    const struct service_host *host = &request->service->host;
    const char *message = *(const char *const *)args;
    if (host->rotate_certificates != NULL && !host->rotate_certificates(host->context, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "NETWORK", "%s ran rotateCertificates%s%s", request->client->name,
                 message != NULL ? ": " : "", message != NULL ? message : "");
    return true;
}

const struct command command_log_rotate = {.name = "logRotate", .run = log_rotate_run, .flags = COMMAND_ADMIN_ONLY};
const struct command command_rotate_certificates = {.name = "rotateCertificates",
                                                    .run = rotate_certificates_run,
                                                    .options = certificate_options,
                                                    .args_size = sizeof(const char *),
                                                    .flags = COMMAND_ADMIN_ONLY};
