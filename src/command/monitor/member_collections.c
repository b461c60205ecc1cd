/* The collections that each member of a replica set has for itself. They are not stored. */
#include "command/core/membership.h"
#include "command/monitor/profiler.h"
#include "command/monitor/reports.h"

static bool names_profile(const struct request *request) {
    return request->collection != NULL && strcmp(request->collection, PROFILE_COLLECTION) == 0;
}

bool report_is_member_collection(const struct request *request) {
    return membership_replica(request) != NULL &&
           (names_profile(request) || strcmp(request->ns, "local.system.replset") == 0);
}

struct slice report_member_collection(struct request *request) {
    if (!report_is_member_collection(request)) {
        return (struct slice){0};
    }
    if (names_profile(request)) {
        return profiler_member_entries(request->service->profiler, request->database, request->arena);
    }
    struct replica_view view;
    struct builder configs = builder_array(request->arena);
    replica_view(membership_replica(request), &view);
    if (view.config.member_count > 0) {
        builder_push(&configs, value_document(config_encode(&view.config, request->arena)));
    }
    return builder_finish(&configs);
}
