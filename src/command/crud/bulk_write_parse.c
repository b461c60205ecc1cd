#include "command/crud/bulk_write_parse.h"

#include <inttypes.h>

#include "command/access/access.h"
#include "command/core/namespace.h"
#include "command/core/raw_data.h"
#include "command/core/subject.h"
#include "query/plan/hint.h"

/* An entry of nsInfo. */
struct destination {
    struct value uuid;
    const char *ns;
    enum action needs; /* For the statements that name it. */
};

struct statement_fields {
    int64_t destination;
    struct bulk_statement statement;
};

#define AT(field) offsetof(struct statement_fields, field)
static const struct option_spec insert_options[] = {
    {"insert", OPTION_INTEGER, AT(destination), .max = INT32_MAX, .required = true},
    {"document", OPTION_DOCUMENT, AT(statement.document), .required = true},
    {0},
};

static const struct option_spec update_options[] = {
    {"update", OPTION_INTEGER, AT(destination), .max = INT32_MAX, .required = true},
    {"filter", OPTION_DOCUMENT, AT(statement.spec.filter), .required = true},
    {"updateMods", OPTION_VALUE, AT(statement.spec.update), .required = true},
    {"upsert", OPTION_BOOL, AT(statement.spec.upsert)},
    {"multi", OPTION_BOOL, AT(statement.spec.multi)},
    {"arrayFilters", OPTION_ARRAY, AT(statement.spec.array_filters)},
    {"constants", OPTION_DOCUMENT, AT(statement.spec.constants)},
    {"sort", OPTION_DOCUMENT, AT(statement.spec.sort)},
    {"hint", OPTION_VALUE, AT(statement.spec.hint)},
    {"collation", OPTION_DOCUMENT, AT(statement.spec.collation)},
    {0},
};

static const struct option_spec delete_options[] = {
    {"delete", OPTION_INTEGER, AT(destination), .max = INT32_MAX, .required = true},
    {"filter", OPTION_DOCUMENT, AT(statement.spec.filter), .required = true},
    {"multi", OPTION_BOOL, AT(statement.spec.multi)},
    {"hint", OPTION_VALUE, AT(statement.spec.hint)},
    {"collation", OPTION_DOCUMENT, AT(statement.spec.collation)},
    {0},
};
#undef AT

/* A statement's first field is the first of its options. Each needs what the command of that name does. */
static const struct statement_type {
    const struct option_spec *options;
    enum command_kind kind;
    enum action needs;
} types[] = {
    {insert_options, KIND_INSERT, ACTION_INSERT},
    {update_options, KIND_UPDATE, ACTION_UPDATE},
    {delete_options, KIND_REMOVE, ACTION_REMOVE},
};

static const struct statement_type *find_type(struct slice statement, struct error *err) {
    struct field first = value_first_field(value_document(statement));
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (slice_is(first.name, types[i].options[0].name)) {
            return &types[i];
        }
    }
    error_fill(err, ERROR_IDL_UNKNOWN_FIELD, "each of the ops of bulkWrite must begin with insert, update or delete");
    return NULL;
}

static bool read_destination(struct request *request, struct slice entry, struct destination *out, struct error *err) {
    static const struct option_spec options[] = {
        {"ns", OPTION_STRING, offsetof(struct destination, ns), .required = true},
        {"collectionUUID", OPTION_UUID, offsetof(struct destination, uuid)},
        {"encryptionInformation", OPTION_UNSUPPORTED},
        {0},
    };
    *out = (struct destination){0};
    return options_parse(options, "bulkWrite.nsInfo", entry, request->arena, out, err) &&
           namespace_check(request->arena, slice_from_text(out->ns), err);
}

/* *statement comes with what the command sets for all. */
static bool read_statement(struct request *request, struct destination *destinations, size_t destination_count,
                           struct bulk_statement *statement, struct error *err) {
    const struct statement_type *type = find_type(statement->shown, err);
    struct statement_fields fields = {.statement = *statement};
    const struct modify_spec *spec = &fields.statement.spec;
    if (type == NULL ||
        !options_parse(type->options, "bulkWrite.ops", statement->shown, request->arena, &fields, err) ||
        (type->kind == KIND_UPDATE && !writing_check_update(spec, err)) || !hint_check_type(spec->hint, err)) {
        return false;
    }
    if ((size_t)fields.destination >= destination_count) {
        return error_set(err, ERROR_BAD_VALUE, "one of the ops names entry %" PRId64 " of nsInfo, which has %zu",
                         fields.destination, destination_count);
    }
    struct destination *destination = &destinations[fields.destination];
    destination->needs |=
        type->needs | (spec->upsert ? ACTION_INSERT : 0) | (spec->bypass_validation ? ACTION_BYPASS_VALIDATION : 0);
    *statement = fields.statement;
    statement->kind = type->kind;
    statement->ns = destination->ns;
    return true;
}

static bool check_destination(struct request *request, struct destination destination, struct error *err) {
    const char *ns = destination.ns;
    return access_require(request, destination.needs, resource_of(request->arena, ns), err) &&
           namespace_check_writable(ns, err) && target_refuse_oplog(request->service->engine, ns, err) &&
           raw_data_refuse(request, ns, err) && subject_check_uuid(request, ns, destination.uuid, err);
}

bool bulk_write_parse(struct request *request, const struct bulk_write_args *args, const struct bulk_statement **out,
                      struct error *err) {
    size_t destination_count = args->namespaces.count;
    if (!writing_check_count(args->statements.count, err)) {
        return false;
    }
    struct destination *destinations = ARENA_ARRAY(request->arena, struct destination, destination_count);
    for (size_t i = 0; i < destination_count; i++) {
        if (!read_destination(request, args->namespaces.items[i], &destinations[i], err)) {
            return false;
        }
    }
    struct modify_spec shared = args->shared;
    writing_complete_spec(request, &shared);
    struct bulk_statement *statements = ARENA_ARRAY(request->arena, struct bulk_statement, args->statements.count);
    for (size_t i = 0; i < args->statements.count; i++) {
        statements[i] = (struct bulk_statement){.shown = args->statements.items[i], .spec = shared};
        if (!read_statement(request, destinations, destination_count, &statements[i], err)) {
            return false;
        }
    }
    for (size_t i = 0; i < destination_count; i++) {
        if (destinations[i].needs != 0 && !check_destination(request, destinations[i], err)) {
            return false;
        }
    }
    *out = statements;
    return true;
}
