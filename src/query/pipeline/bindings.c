#include "query/pipeline/bindings.h"

enum { BINDINGS_MAX = 1000 };

bool bindings_parse(struct slice let, const struct expr_env *env, struct bindings *out, struct error *err) {
    size_t count = document_count(let);
    if (count > BINDINGS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a stage's let may have at most %d variables", BINDINGS_MAX);
    }
    struct binding *items = ARENA_ARRAY(env->arena, struct binding, count);
    *out = (struct bindings){.items = items};
    FOR_EACH_FIELD (field, let) {
        items[out->count].name = field.name;
        if (!expr_check_variable_name(field.name, err) ||
            !expr_parse(field.value, env, &items[out->count++].expr, err)) {
            return false;
        }
    }
    return true;
}

void bindings_declare(struct bindings bindings, struct expr_env *env) {
    env->checking = true;
    for (size_t i = 0; i < bindings.count; i++) {
        expr_env_define(env, bindings.items[i].name, value_missing());
    }
}

bool bindings_define(struct bindings bindings, struct slice document, struct expr_env *env, struct error *err) {
    for (size_t i = 0; i < bindings.count; i++) {
        struct value value;
        if (!expr_evaluate(bindings.items[i].expr, document, env->arena, env->op, &value, err)) {
            return false;
        }
        expr_env_define(env, bindings.items[i].name, value);
    }
    return true;
}

bool bindings_add_fields_read(struct bindings bindings, struct buffer *names) {
    for (size_t i = 0; i < bindings.count; i++) {
        if (!expr_add_fields_read(bindings.items[i].expr, names)) {
            return false;
        }
    }
    return true;
}
