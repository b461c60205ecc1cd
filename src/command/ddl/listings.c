/* listCollections and listDatabases. */
#include <stdlib.h>

#include "command/access/access.h"
#include "command/core/batch.h"
#include "command/core/listing.h"
#include "command/core/subject.h"
#include "command/monitor/reports.h"

struct listing_args {
    struct slice filter;
    bool name_only;
    struct slice cursor;
    bool only_own_collections;
    struct value only_own_databases;
};

static const struct option_spec list_collections_options[] = {
    {"filter", OPTION_DOCUMENT, offsetof(struct listing_args, filter)},
    {"nameOnly", OPTION_FLAG, offsetof(struct listing_args, name_only)},
    {"cursor", OPTION_DOCUMENT, offsetof(struct listing_args, cursor)},
    {"authorizedCollections", OPTION_FLAG, offsetof(struct listing_args, only_own_collections)},
    {0},
};

static const struct option_spec list_databases_options[] = {
    {"filter", OPTION_DOCUMENT, offsetof(struct listing_args, filter)},
    {"nameOnly", OPTION_FLAG, offsetof(struct listing_args, name_only)},
    {"authorizedDatabases", OPTION_VALUE, offsetof(struct listing_args, only_own_databases)},
    {0},
};

static struct slice describe_collection(struct arena *arena, const struct schema *schema, bool name_only) {
    struct builder entry = builder_document(arena);
    builder_add(&entry, "name", value_text(schema->name));
    report_definition(&entry, schema, name_only);
    return builder_finish(&entry);
}

static bool is_own(const struct request *request, const char *database, const char *collection) {
    return (access_actions(request, (struct resource){database, collection}) & ACTIONS_ON_DATA) != 0;
}

/* Libraries ask for one name to learn whether it exists, which should not cost a walk over all the others. */
static struct collection_list find_candidates(struct request *request, struct slice filter) {
    struct value name = filter.size > 0 ? document_get(filter, "name") : (struct value){0};
    if (name.type != BSON_TYPE_UTF8) {
        return catalog_list(request->service->engine, request->database, request->arena);
    }
    const char *ns =
        arena_format(request->arena, "%s.%s", request->database, arena_copy_text(request->arena, name.bytes));
    struct collection **found = ARENA_NEW(request->arena, struct collection *);
    *found = subject_find(request, ns).collection;
    return (struct collection_list){found, *found != NULL};
}

static bool list_collections_run(struct request *request, const void *arguments, struct error *err) {
    const struct listing_args *args = arguments;
    const struct match *filter = NULL;
    int64_t batch_size = 0;
    if (!match_parse_stored(args->filter, request->arena, NULL, &filter, err) ||
        !listing_read_batch_size(request, args->cursor, &batch_size, err)) {
        return false;
    }
    struct collection_list list = find_candidates(request, args->filter);
    struct builder entries = builder_array(request->arena);
    for (size_t i = 0; i < list.count; i++) {
        const struct schema *schema = subject_of(request, list.items[i]).schema;
        if (args->only_own_collections && !is_own(request, schema->database, schema->name)) {
            continue;
        }
        struct slice entry = describe_collection(request->arena, schema, args->name_only);
        if (!listing_push_if_matching(request, filter, entry, &entries, NULL, err)) {
            return false;
        }
    }
    const char *ns = arena_format(request->arena, "%s.$cmd.listCollections", request->database);
    return batch_reply_array(request, ns, builder_finish(&entries), batch_size, err);
}

struct database {
    const char *name;
    int64_t disk_bytes;
    bool is_empty;
};

/* Takes the collections of the list's first database off it. */
static struct database take_database(struct request *request, struct collection_list *list, bool name_only) {
    struct database database = {.name = subject_of(request, list->items[0]).schema->database};
    do {
        struct subject subject = subject_of(request, list->items[0]);
        if (!name_only) {
            struct disk_use use = subject_disk_use(subject);
            database.disk_bytes += use.documents + use.indexes;
        }
        list->items++;
        list->count--;
    } while (list->count > 0 && strcmp(subject_of(request, list->items[0]).schema->database, database.name) == 0);
    return database;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct database *)left)->name, ((const struct database *)right)->name);
}

/* Of struct database, by name. Tools expect the server's own three, which may hold nothing here. */
static struct buffer find_databases(struct request *request, bool name_only) {
    static const char *const own[] = {"admin", "config", "local"};
    struct buffer found = {.arena = request->arena};
    for (struct collection_list list = catalog_list(request->service->engine, NULL, request->arena); list.count > 0;) {
        *BUFFER_PUSH(&found, struct database) = take_database(request, &list, name_only);
    }
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (catalog_list(request->service->engine, own[i], request->arena).count == 0) {
            *BUFFER_PUSH(&found, struct database) = (struct database){own[i], .is_empty = true};
        }
    }
    ASSERT(found.data != NULL);
    qsort(found.data, BUFFER_COUNT(&found, struct database), sizeof(struct database), compare_names);
    return found;
}

static bool list_databases_run(struct request *request, const void *arguments, struct error *err) {
    const struct listing_args *args = arguments;
    const struct match *filter = NULL;
    if (!value_is_nullish(args->only_own_databases) && args->only_own_databases.type != BSON_TYPE_BOOL) {
        return options_refuse_type("listDatabases", "authorizedDatabases", "a boolean", args->only_own_databases, err);
    }
    if (!match_parse_stored(args->filter, request->arena, NULL, &filter, err)) {
        return false;
    }
    bool lists_all = !value_is_true(args->only_own_databases) && access_owner(request, ACTION_LIST_DATABASES) == NULL;
    int64_t total_bytes = 0;
    builder_open_array(&request->reply, "databases");
    struct buffer found = find_databases(request, args->name_only);
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct database); i++) {
        struct database database = BUFFER_ITEMS(&found, struct database)[i];
        if (!lists_all && !access_reaches(request, database.name)) {
            continue;
        }
        struct builder entry = builder_document(request->arena);
        builder_add(&entry, "name", value_text(database.name));
        if (!args->name_only) {
            builder_add(&entry, "sizeOnDisk", value_int64(database.disk_bytes));
            builder_add(&entry, "empty", value_bool(database.is_empty));
        }
        bool listed = false;
        if (!listing_push_if_matching(request, filter, builder_finish(&entry), &request->reply, &listed, err)) {
            return false;
        }
        total_bytes += listed ? database.disk_bytes : 0;
    }
    builder_close(&request->reply);
    if (!args->name_only) {
        builder_add(&request->reply, "totalSize", value_int64(total_bytes));
        builder_add(&request->reply, "totalSizeMb", value_int64(total_bytes / MIB));
    }
    return true;
}

const struct command command_list_collections = {.name = "listCollections",
                                                 .run = list_collections_run,
                                                 .options = list_collections_options,
                                                 .args_size = sizeof(struct listing_args),
                                                 .flags = COMMAND_STABLE_API};
const struct command command_list_databases = {.name = "listDatabases",
                                               .run = list_databases_run,
                                               .options = list_databases_options,
                                               .args_size = sizeof(struct listing_args),
                                               .flags = COMMAND_ADMIN_ONLY | COMMAND_STABLE_API};
