/* collStats and dbStats. They read counters, which trail expiry by the reaper's lag. */
#include "command/core/subject.h"
#include "command/monitor/reports.h"
#include "data/series/blocks.h"

static void add_index_sizes(struct builder *stats, struct subject subject, int64_t scale) {
    const struct schema *schema = subject.schema;
    builder_open_array(stats, "indexBuilds");
    for (size_t i = 0; i < schema->index_count; i++) {
        if (schema->indexes[i].state != INDEX_READY) {
            builder_push(stats, value_text(schema->indexes[i].name));
        }
    }
    builder_close(stats);
    builder_open_document(stats, "indexSizes");
    for (size_t i = schema_first_counted_index(schema); i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        builder_add(stats, index->name, value_integer(subject_index_bytes(subject, index) / scale));
    }
    builder_close(stats);
}

/* Blocks stand for mongod's buckets. */
static void add_series(struct builder *stats, struct subject subject, struct arena *arena) {
    const char *ns = subject.schema->ns;
    const char *dot = strchr(ns, '.');
    struct block_totals blocks = blocks_count(subject.collection, subject.schema);
    builder_open_document(stats, "timeseries");
    builder_add(stats, "bucketsNs", value_text(arena_format(arena, "%.*s.system.buckets%s", (int)(dot - ns), ns, dot)));
    builder_add(stats, "bucketCount", value_integer(blocks.count));
    builder_add(stats, "avgBucketSize", blocks.count > 0 ? value_integer(blocks.mean_bytes) : value_missing());
    builder_close(stats);
}

struct slice report_storage(struct request *request, struct collection *collection, int64_t scale) {
    static const struct schema no_schema = {0};
    struct subject subject = collection != NULL ? subject_of(request, collection) : (struct subject){NULL, &no_schema};
    struct collection_size size = collection != NULL ? collection_size(collection) : (struct collection_size){0};
    struct disk_use disk = collection != NULL ? subject_disk_use(subject) : (struct disk_use){0};

    struct builder stats = builder_document(request->arena);
    builder_add(&stats, "size", value_integer(size.bytes / scale));
    builder_add(&stats, "count", value_integer(size.documents));
    if (size.documents > 0) {
        builder_add(&stats, "avgObjSize", value_integer(size.bytes / size.documents));
    }
    builder_add(&stats, "numOrphanDocs", value_int32(0));
    builder_add(&stats, "storageSize", value_integer(disk.documents / scale));
    builder_add(&stats, "capped", value_bool(subject.schema->capped));
    if (subject.schema->capped) {
        builder_add(&stats, "max", value_integer(subject.schema->capped_count));
        builder_add(&stats, "maxSize", value_integer(subject.schema->capped_bytes / scale));
    }
    if (subject.schema->series != NULL) {
        add_series(&stats, subject, request->arena);
    }
    builder_add(&stats, "nindexes", value_int32(subject_index_count(subject.schema)));
    add_index_sizes(&stats, subject, scale);
    builder_add(&stats, "totalIndexSize", value_integer(disk.indexes / scale));
    builder_add(&stats, "totalSize", value_integer((disk.documents + disk.indexes) / scale));
    builder_add(&stats, "scaleFactor", value_integer(scale));
    return builder_finish(&stats);
}

struct stats_args {
    int64_t scale;
    bool shows_free_storage;
};

static const struct option_spec stats_options[] = {
    {"scale", OPTION_INTEGER, offsetof(struct stats_args, scale), .initial = 1, .min = 1, .max = INT64_MAX},
    {"freeStorage", OPTION_FLAG, offsetof(struct stats_args, shows_free_storage)},
    {"verbose", OPTION_IGNORED},
    {0},
};

static bool coll_stats_run(struct request *request, const void *data, struct error *err) {
    const struct stats_args *args = data;
    struct subject subject = subject_find(request, request->ns);
    if (!subject_refuse_view(request, subject, err)) {
        return false;
    }
    builder_add(&request->reply, "ns", value_text(request->ns));
    builder_add_all(&request->reply, report_storage(request, subject.collection, args->scale));
    return true;
}

struct database_sizes {
    int64_t collections, views, indexes;
    struct collection_size data;
    struct disk_use disk;
};

static struct database_sizes measure_database(struct request *request) {
    struct database_sizes sum = {0};
    struct collection_list list = catalog_list(request->service->engine, request->database, request->arena);
    for (size_t i = 0; i < list.count; i++) {
        struct subject subject = subject_of(request, list.items[i]);
        if (subject.schema->view_on != NULL) {
            sum.views++;
            continue;
        }
        struct collection_size size = collection_size(subject.collection);
        struct disk_use disk = subject_disk_use(subject);
        sum.collections++;
        sum.indexes += subject_index_count(subject.schema);
        sum.data.documents += size.documents;
        sum.data.bytes += size.bytes;
        sum.disk.documents += disk.documents;
        sum.disk.indexes += disk.indexes;
    }
    return sum;
}

static struct value ratio(int64_t dividend, int64_t divisor) {
    return value_double(divisor > 0 ? (double)dividend / (double)divisor : 0);
}

static bool db_stats_run(struct request *request, const void *data, UNUSED struct error *err) {
    const struct stats_args *args = data;
    int64_t scale = args->scale;
    struct database_sizes sizes = measure_database(request);
    struct engine_stats engine = engine_stats(request->service->engine);
    struct builder *reply = &request->reply;
    builder_add(reply, "db", value_text(request->database));
    builder_add(reply, "collections", value_int64(sizes.collections));
    builder_add(reply, "views", value_int64(sizes.views));
    builder_add(reply, "objects", value_int64(sizes.data.documents));
    builder_add(reply, "avgObjSize", ratio(sizes.data.bytes, sizes.data.documents));
    builder_add(reply, "dataSize", ratio(sizes.data.bytes, scale));
    builder_add(reply, "storageSize", ratio(sizes.disk.documents, scale));
    builder_add(reply, "indexes", value_int64(sizes.indexes));
    builder_add(reply, "indexSize", ratio(sizes.disk.indexes, scale));
    builder_add(reply, "totalSize", ratio(sizes.disk.documents + sizes.disk.indexes, scale));
    if (args->shows_free_storage) { /* Table files hold no free space. */
        builder_add(reply, "freeStorageSize", value_double(0));
        builder_add(reply, "indexFreeStorageSize", value_double(0));
        builder_add(reply, "totalFreeStorageSize", value_double(0));
    }
    builder_add(reply, "scaleFactor", value_int64(scale));
    builder_add(reply, "fsUsedSize", ratio(engine.disk_total_bytes - engine.disk_free_bytes, scale));
    builder_add(reply, "fsTotalSize", ratio(engine.disk_total_bytes, scale));
    return true;
}

const struct command command_coll_stats = {.name = "collStats",
                                           .alias = "collstats",
                                           .run = coll_stats_run,
                                           .options = stats_options,
                                           .args_size = sizeof(struct stats_args),
                                           .flags = COMMAND_ON_COLLECTION};
const struct command command_db_stats = {.name = "dbStats",
                                         .alias = "dbstats",
                                         .run = db_stats_run,
                                         .options = stats_options,
                                         .args_size = sizeof(struct stats_args)};
