/* How listings describe a collection or a view. */
#include "command/access/access.h"
#include "command/core/subject.h"
#include "command/monitor/reports.h"

void report_definition(struct builder *entry, const struct schema *schema, bool only_type) {
    bool is_view = schema->view_on != NULL;
    builder_add(entry, "type", value_text(is_view ? "view" : schema->series != NULL ? "timeseries" : "collection"));
    if (only_type) {
        return;
    }
    builder_add(entry, "options", value_document(schema->options));
    builder_open_document(entry, "info");
    builder_add(entry, "readOnly", value_bool(is_view));
    if (!is_view) {
        builder_add(entry, "uuid",
                    value_binary(entry->bytes.arena, BSON_SUBTYPE_UUID, slice_of(schema->uuid, SCHEMA_UUID_SIZE)));
    }
    builder_close(entry);
    if (!is_view && schema_first_counted_index(schema) == 0) {
        builder_add(entry, "idIndex", value_document(schema->indexes[0].spec));
    }
}

struct slice report_catalog(struct request *request) {
    const char *database = strcmp(request->database, "admin") == 0 ? NULL : request->database;
    struct collection_list list = catalog_list(request->service->engine, database, request->arena);
    struct builder entries = builder_array(request->arena);
    for (size_t i = 0; i < list.count; i++) {
        const struct schema *schema = subject_of(request, list.items[i]).schema;
        if ((access_actions(request, (struct resource){schema->database, ""}) & ACTION_LIST_COLLECTIONS) != 0) {
            builder_open_document(&entries, NULL);
            builder_add(&entries, "ns", value_text(schema->ns));
            builder_add(&entries, "db", value_text(schema->database));
            report_definition(&entries, schema, false);
            builder_close(&entries);
        }
    }
    return builder_finish(&entries);
}
