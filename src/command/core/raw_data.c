#include "command/core/raw_data.h"

#include "command/core/namespace.h"
#include "command/core/request.h"
#include "command/core/service.h"
#include "doc/bucket/bucket.h"
#include "query/target.h"

static bool knows_buckets(const struct request *request) {
    return (request->command->flags & COMMAND_KNOWS_BUCKETS) != 0 && request->collection != NULL;
}

static bool names_buckets(const struct request *request) {
    return knows_buckets(request) && slice_starts_with(request->argument.bytes, slice_from_text(BUCKETS_PREFIX));
}

static bool is_time_series(const struct request *request, const char *ns) {
    struct target target = target_open(request->op, request->service->engine, ns);
    struct bucket_format format;
    bool is_one = target.schema != NULL && bucket_format_read(target.schema->options, NULL, &format);
    target_close(&target);
    return is_one;
}

bool raw_data_rename(struct request *request, struct error *err) {
    return !names_buckets(request) ||
           request_name_collection(request, slice_after(request->argument.bytes, strlen(BUCKETS_PREFIX)), err);
}

bool raw_data_resolve(struct request *request, struct error *err) {
    if (!knows_buckets(request)) {
        return raw_data_refuse(request, request->ns, err);
    }
    bool is_renamed = names_buckets(request);
    request->on_buckets = (is_renamed || request->has_raw_data) && is_time_series(request, request->ns);
    return !is_renamed || request->on_buckets || request_name_collection(request, request->argument.bytes, err);
}

bool raw_data_refuse(const struct request *request, const char *ns, struct error *err) {
    return !request->has_raw_data || !is_time_series(request, ns) ||
           error_set(err, ERROR_NOT_IMPLEMENTED, "%s does not support rawData on a time series",
                     request->command->name);
}
