/* Names: field paths, variables and the environment that holds them. */
#include <ctype.h>

#include "doc/dbref.h"
#include "doc/expr/node.h"

enum {
    ERROR_EMPTY_NAME = 15998,
    ERROR_NAME_STARTS_WITH_DOLLAR = 16410,
    ERROR_NAME_HAS_NUL = 16411,
    ERROR_NAME_HAS_DOT = 16412,
    ERROR_LONE_DOLLAR = 16872,
    ERROR_UNDEFINED_VARIABLE = 17276,
    ERROR_PATH_ENDS_IN_DOT = 40353,
    ERROR_LET_READS_FIELD = 4890500,
    ERROR_NO_CLUSTER_TIME = 10071200,
};

/* A limit is needed because each reference to a variable searches a list. */
enum { VARIABLES_MAX = 10000 };

bool expr_check_field_name(struct slice name, struct error *err) {
    if (name.size == 0) {
        return error_set(err, ERROR_EMPTY_NAME, "a field name in a path or expression cannot be empty");
    }
    if (name.data[0] == '$' && !dbref_has_field(name)) {
        return error_set(err, ERROR_NAME_STARTS_WITH_DOLLAR,
                         "the field name \"%.*s\" starts with \"$\"; reach such a field with $getField or $setField",
                         SLICE_ARGS(name));
    }
    if (text_has_nul(name)) {
        return error_set(err, ERROR_NAME_HAS_NUL, "a field name cannot hold a NUL character");
    }
    if (memchr(name.data, '.', name.size) != NULL) {
        return error_set(err, ERROR_NAME_HAS_DOT,
                         "the field name \"%.*s\" holds a dot; reach such a field with $getField or $setField",
                         SLICE_ARGS(name));
    }
    return true;
}

bool expr_parse_path(struct slice text, struct arena *arena, struct path *out, struct error *err) {
    if (text.size == 0) {
        return error_set(err, ERROR_EMPTY_PATH, "a field path cannot be empty");
    }
    if (text.data[text.size - 1] == '.') {
        return error_set(err, ERROR_PATH_ENDS_IN_DOT, "the field path \"%.*s\" ends in a dot", SLICE_ARGS(text));
    }
    if (!path_parse(text, arena, out, err)) {
        return false;
    }
    for (size_t i = 0; i < out->count; i++) {
        if (!expr_check_field_name(out->parts[i].name, err)) {
            return false;
        }
    }
    return true;
}

static bool is_ascii(uint8_t byte) {
    return byte < 0x80;
}

/* Names that start with a capital are the system's: a user may read them but not define them. */
static bool check_variable_name(struct slice name, bool may_be_system, struct error *err) {
    bool ok =
        name.size > 0 && (!is_ascii(name.data[0]) || islower(name.data[0]) || (may_be_system && isupper(name.data[0])));
    for (size_t i = 1; ok && i < name.size; i++) {
        ok = !is_ascii(name.data[i]) || isalnum(name.data[i]) || name.data[i] == '_';
    }
    return ok || error_set(err, ERROR_FAILED_TO_PARSE,
                           "\"%.*s\" cannot name a variable: start with a lower-case letter, and go on with letters, "
                           "digits or \"_\"",
                           SLICE_ARGS(name));
}

bool expr_check_variable_name(struct slice name, struct error *err) {
    return slice_is(name, "CURRENT") || check_variable_name(name, false, err);
}

static bool check_variable_count(size_t count, struct error *err) {
    return count <= VARIABLES_MAX ||
           error_set(err, ERROR_BAD_VALUE, "at most %d variables may be in scope", VARIABLES_MAX);
}

void expr_env_define(struct expr_env *env, struct slice name, struct value value) {
    struct expr_variable *variable = ARENA_NEW(env->arena, struct expr_variable);
    *variable = (struct expr_variable){.name = name, .value = value, .outer = env->variables};
    env->variables = variable;
}

static bool define_from_let(struct expr_env *env, struct slice name, struct value spec, struct error *err) {
    const struct expr *expr = NULL;
    if (!check_variable_name(name, false, err) || !expr_parse(spec, env, &expr, err)) {
        return false;
    }
    struct buffer fields = {.arena = env->arena};
    if (!expr_add_fields_read(expr, &fields) || fields.size > 0) {
        return error_set(err, ERROR_LET_READS_FIELD,
                         "the variable \"%.*s\" reads a field, but a command's let has no document", SLICE_ARGS(name));
    }
    struct value value;
    if (!expr_evaluate(expr, document_empty(), env->arena, env->op, &value, err)) {
        return false;
    }
    expr_env_define(env, name, value);
    return true;
}

bool expr_env_init(struct expr_env *env, struct arena *arena, const struct collation *collation, struct slice let,
                   int64_t now_ms, struct operation *op, struct error *err) {
    *env = (struct expr_env){.arena = arena,
                             .collation = collation,
                             .op = op,
                             .now_ms = now_ms,
                             .cluster_time = op != NULL ? op->cluster_time : 0,
                             .user_roles = op != NULL ? arena_copy(arena, op->user_roles) : (struct slice){0},
                             .has_now = true};
    size_t count = 0;
    FOR_EACH_FIELD (field, let) {
        if (!check_variable_count(++count, err) || !define_from_let(env, field.name, field.value, err)) {
            return false;
        }
    }
    return true;
}

size_t parser_next_slot(const struct parser *parser) {
    return parser->locals == NULL ? 0 : parser->locals->slot + 1;
}

static bool declare(struct parser *parser, struct slice name) {
    size_t slot = parser_next_slot(parser);
    if (!check_variable_count(slot + 1, parser->err)) {
        return false;
    }
    struct expr_variable *variable = ARENA_NEW(parser->env->arena, struct expr_variable);
    *variable = (struct expr_variable){.name = name, .slot = slot, .outer = parser->locals};
    parser->locals = variable;
    return true;
}

bool parser_declare(struct parser *parser, struct slice name) {
    return expr_check_variable_name(name, parser->err) && declare(parser, name);
}

bool parser_declare_system(struct parser *parser, const char *name) {
    return declare(parser, slice_from_text(name));
}

static const struct expr_variable *find_variable(const struct expr_variable *variable, struct slice name) {
    while (variable != NULL && !slice_equal(variable->name, name)) {
        variable = variable->outer;
    }
    return variable;
}

static bool resolve_system_variable(const struct parser *parser, struct slice name, struct expr *node) {
    node->kind = EXPR_CONSTANT;
    if (slice_is(name, "CURRENT")) {
        node->kind = EXPR_CURRENT;
    } else if (slice_is(name, "ROOT")) {
        node->kind = EXPR_ROOT;
    } else if (slice_is(name, "REMOVE")) {
        node->constant = value_missing();
    } else if (slice_is(name, "NOW")) {
        node->kind = parser->env->has_now ? EXPR_CONSTANT : EXPR_NOW;
        node->constant = value_date(parser->env->now_ms);
    } else if (slice_is(name, "CLUSTER_TIME")) {
        node->constant = value_timestamp(parser->env->cluster_time);
        return parser->env->cluster_time != 0 ||
               error_set(parser->err, ERROR_NO_CLUSTER_TIME,
                         "$$CLUSTER_TIME exists only in a command on a replica set; use $$NOW");
    } else if (slice_is(name, "USER_ROLES") && parser->env->has_now) {
        node->constant = value_array(parser->env->user_roles);
    } else if (slice_is(name, "USER_ROLES") || slice_is(name, "SEARCH_META")) {
        return error_set(parser->err, ERROR_NOT_IMPLEMENTED, "Ebb does not support $$%.*s", SLICE_ARGS(name));
    } else {
        return error_set(parser->err, ERROR_UNDEFINED_VARIABLE, "the variable $$%.*s is not defined", SLICE_ARGS(name));
    }
    return true;
}

static bool resolve_variable(const struct parser *parser, struct slice name, struct expr *node) {
    const struct expr_variable *variable = find_variable(parser->locals, name);
    if (variable != NULL) {
        node->kind = EXPR_LOCAL;
        node->slot = variable->slot;
        return true;
    }
    variable = find_variable(parser->env->variables, name);
    if (variable == NULL) {
        return resolve_system_variable(parser, name, node);
    }
    node->kind = parser->env->checking ? EXPR_PLACEHOLDER : EXPR_CONSTANT;
    node->constant = variable->value;
    return true;
}

bool parser_parse_reference(struct parser *parser, struct slice text, struct expr *node) {
    const struct expr_env *env = parser->env;
    if (text.size == 1) {
        return error_set(parser->err, ERROR_LONE_DOLLAR, "\"$\" names no field; for the text, use $literal");
    }
    struct slice name = slice_from_text("CURRENT");
    struct slice path = slice_after(text, 1);
    bool has_path = true;
    if (text.data[1] == '$') {
        name = slice_after(text, 2);
        const uint8_t *dot = memchr(name.data, '.', name.size);
        has_path = dot != NULL;
        if (has_path) {
            path = slice_after(name, (size_t)(dot - name.data) + 1);
            name.size = (size_t)(dot - name.data);
        }
        if (!check_variable_name(name, true, parser->err)) {
            return false;
        }
    }
    node->is_variable = true;
    if (!resolve_variable(parser, name, node)) {
        return false;
    }
    if (!has_path) {
        return true;
    }
    /* "$$ROOT." ends in a dot, which is another mistake than an empty path. */
    if (!expr_parse_path(path.size > 0 ? path : text, env->arena, &node->path, parser->err)) {
        return false;
    }
    if (node->kind == EXPR_CONSTANT) {
        node->constant = expr_follow_path(&node->path, 0, node->constant, env->arena);
    }
    return true;
}
