/* The parts of serverStatus that tell how busy the server and its process are, under the names that tools know. */
#include <sys/resource.h>

#include "base/clock.h"
#include "command/monitor/reports.h"
#include "command/monitor/usage.h"

struct clients {
    int64_t readers, writers;
};

struct load {
    struct clients queued, active;
};

static void count_client(void *context, const struct operation_status *status) {
    struct load *load = context;
    struct clients *clients = status->is_queued ? &load->queued : &load->active;
    clients->readers += status->active && status->use == OPERATION_READS;
    clients->writers += status->active && status->use == OPERATION_WRITES;
}

static void add_clients(struct builder *out, const char *name, struct clients clients) {
    builder_open_document(out, name);
    builder_add(out, "total", value_integer(clients.readers + clients.writers));
    builder_add(out, "readers", value_integer(clients.readers));
    builder_add(out, "writers", value_integer(clients.writers));
    builder_close(out);
}

void report_queues(struct service *service, struct builder *out) {
    struct load load = {0};
    operations_visit(engine_operations(service->engine), count_client, &load);
    builder_add(out, "totalTime", value_int64(clock_steady_us() - service->started_us));
    add_clients(out, "currentQueue", load.queued);
    add_clients(out, "activeClients", load.active);
}

static int64_t microseconds(struct timeval time) {
    return time.tv_sec * 1000 * 1000 + time.tv_usec;
}

void report_process(UNUSED struct service *service, struct builder *out) {
    struct rusage use = {0};
    getrusage(RUSAGE_SELF, &use);
    builder_add(out, "user_time_us", value_int64(microseconds(use.ru_utime)));
    builder_add(out, "system_time_us", value_int64(microseconds(use.ru_stime)));
    builder_add(out, "maximum_resident_set_kb", value_int64(use.ru_maxrss));
    builder_add(out, "input_blocks", value_int64(use.ru_inblock));
    builder_add(out, "output_blocks", value_int64(use.ru_oublock));
    builder_add(out, "page_reclaims", value_int64(use.ru_minflt));
    builder_add(out, "page_faults", value_int64(use.ru_majflt));
    builder_add(out, "voluntary_context_switches", value_int64(use.ru_nvcsw));
    builder_add(out, "involuntary_context_switches", value_int64(use.ru_nivcsw));
}

/* MongoDB calls a failed command a user's assertion. Any other kind would have stopped Ebb. */
void report_asserts(struct service *service, struct builder *out) {
    int64_t failures = usage_totals(service->usage).failures;
    builder_add(out, "regular", value_int32(0));
    builder_add(out, "warning", value_int32(0));
    builder_add(out, "msg", value_int32(0));
    builder_add(out, "user", value_integer(failures));
    builder_add(out, "rollovers", value_int32(0));
}

void report_latencies(struct service *service, struct builder *out) {
    usage_add_latencies(usage_totals(service->usage).uses, out);
}
