#include "bin/ebbd/yaml_file.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <yaml.h>

#include "base/files.h"

/* Aliases can make a small file endless, so the depth and the count are bounded apart from the size. */
enum { FILE_SIZE_MAX = 64 * KIB, DEPTH_MAX = 8, SETTINGS_MAX = 1000, NAME_SIZE_MAX = 200 };

struct reader {
    const char *path;
    yaml_document_t document;
    struct buffer *settings;
};

static size_t line_of(const yaml_node_t *node) {
    return node->start_mark.line + 1;
}

static bool refuse(const struct reader *reader, const yaml_node_t *node, const char *name, const char *fault,
                   struct error *err) {
    return error_set(err, ERROR_FAILED_TO_PARSE, "%s:%zu: %s %s", reader->path, line_of(node), name, fault);
}

/* NULL for anything but a scalar that is a C string. */
static const char *text_of(const yaml_node_t *node) {
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
    return text != NULL && strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = text_of(node);
    return text != NULL && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (*text == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static bool add_text(const yaml_node_t *node, struct buffer *out) {
    const char *text = text_of(node);
    if (text != NULL && !is_null(node)) {
        buffer_format(out, "%s%s", out->size > 0 ? "," : "", text);
    }
    return text != NULL && out->size <= FILE_SIZE_MAX;
}

static const char *value_of(struct reader *reader, const yaml_node_t *node) {
    struct buffer text = {.arena = reader->settings->arena};
    bool ok = true;
    if (node->type == YAML_SEQUENCE_NODE) {
        const yaml_node_item_t *item = node->data.sequence.items.start;
        for (; ok && item < node->data.sequence.items.top; item++) {
            ok = add_text(yaml_document_get_node(&reader->document, *item), &text);
        }
    } else if (node->type == YAML_SCALAR_NODE) {
        ok = add_text(node, &text);
    }
    buffer_add_byte(&text, '\0');
    return ok ? (const char *)text.data : NULL;
}

static bool add_setting(struct reader *reader, const char *name, const yaml_node_t *key, const yaml_node_t *value,
                        struct error *err) {
    struct setting setting = {name, value_of(reader, value), line_of(key)};
    size_t count = BUFFER_COUNT(reader->settings, struct setting);
    if (setting.text == NULL) {
        return refuse(reader, key, name, "must be one value, or a list of values", err);
    }
    if (count == SETTINGS_MAX) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "%s has more than %d settings", reader->path, SETTINGS_MAX);
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(BUFFER_ITEMS(reader->settings, struct setting)[i].name, name) == 0) {
            return refuse(reader, key, name, "is given twice", err);
        }
    }
    *BUFFER_PUSH(reader->settings, struct setting) = setting;
    return true;
}

static bool has_pairs(const yaml_node_t *node) {
    return node->type == YAML_MAPPING_NODE && node->data.mapping.pairs.start < node->data.mapping.pairs.top;
}

static bool read_section(struct reader *reader, const yaml_node_t *section, const char *prefix, int depth,
                         struct error *err) {
    for (yaml_node_pair_t *pair = section->data.mapping.pairs.start; pair < section->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);
        const yaml_node_t *value = yaml_document_get_node(&reader->document, pair->value);
        if (text_of(key) == NULL || strlen(prefix) + strlen(text_of(key)) > NAME_SIZE_MAX) {
            return refuse(reader, key, "this", "is not the name of a setting", err);
        }
        const char *name = arena_format(reader->settings->arena, "%s%s%s", prefix, depth > 1 ? "." : "", text_of(key));
        if (has_pairs(value) && depth == DEPTH_MAX) {
            return refuse(reader, key, name, "is nested too deep for a setting", err);
        }
        if (!(has_pairs(value) ? read_section(reader, value, name, depth + 1, err)
                               : add_setting(reader, name, key, value, err))) {
            return false;
        }
    }
    return true;
}

static bool refuse_syntax(const char *path, const yaml_parser_t *parser, struct error *err) {
    if (parser->error == YAML_READER_ERROR) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "%s is not UTF-8 text: %s at byte %zu", path, parser->problem,
                         parser->problem_offset);
    }
    return error_set(err, ERROR_FAILED_TO_PARSE,
                     "%s:%zu: this is not YAML: %s; write \"name: value\", indented by spaces", path,
                     parser->problem_mark.line + 1, parser->problem != NULL ? parser->problem : "too large");
}

/* A file may hold several documents. They count as one, so nothing after a stray "---" is passed over. */
static bool read_documents(struct reader *reader, yaml_parser_t *parser, struct error *err) {
    for (bool ok = true, has_more = true; has_more;) {
        if (!yaml_parser_load(parser, &reader->document)) {
            return refuse_syntax(reader->path, parser, err);
        }
        const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
        has_more = root != NULL;
        if (has_more && !is_null(root)) {
            ok = root->type == YAML_MAPPING_NODE
                     ? read_section(reader, root, "", 1, err)
                     : refuse(reader, root, "settings", "must be YAML, as in \"net.port: 27017\"", err);
        }
        yaml_document_delete(&reader->document);
        if (!ok) {
            return false;
        }
    }
    return true;
}

/* It may be a pipe, which has no size to ask for. */
static bool read_bytes(const char *path, struct arena *arena, struct slice *out, struct error *err) {
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return files_fail("open the configuration file", path, err);
    }
    uint8_t *bytes = arena_alloc(arena, FILE_SIZE_MAX + 1);
    *out = slice_of(bytes, fread(bytes, 1, FILE_SIZE_MAX + 1, file));
    bool ok = !ferror(file) || files_fail("read the configuration file", path, err);
    fclose(file);
    return ok && (out->size <= FILE_SIZE_MAX ||
                  error_set(err, ERROR_FAILED_TO_PARSE, "%s has more than %d bytes", path, FILE_SIZE_MAX));
}

/* Text that is pasted from a page may have no-break spaces, which YAML takes for letters. This makes plain spaces of
 * those and their kin, unless they stand after a quote on their line or within a word, and so may be part of a value.
 */
static struct slice with_plain_spaces(struct slice text, struct arena *arena) {
    struct buffer plain = {.arena = arena};
    bool is_quoted = false;
    uint8_t last = '\n';
    for (int32_t at = 0, size = (int32_t)text.size; at < size;) {
        int32_t start = at;
        UChar32 character = 0;
        U8_NEXT(text.data, at, size, character);
        if (character < 0) {
            return text; /* It is UTF-16, or the parser will say what is wrong. */
        }
        is_quoted = character != '\n' && (is_quoted || character == '"' || character == '\'');
        bool is_inside_word = strchr(" :\n", last) == NULL && at < size && strchr(" #\r\n", text.data[at]) == NULL;
        bool is_odd_space = character != '\t' && u_isblank(character) && !is_quoted && !is_inside_word;
        buffer_add(&plain, is_odd_space ? slice_from_text(" ") : slice_of(text.data + start, (size_t)(at - start)));
        last = plain.data[plain.size - 1];
    }
    return plain.size > 0 ? buffer_slice(&plain) : text;
}

bool yaml_file_read(const char *path, struct buffer *out, struct error *err) {
    struct slice bytes = {0};
    if (!read_bytes(path, out->arena, &bytes, err)) {
        return false;
    }
    bytes = with_plain_spaces(bytes, out->arena);
    yaml_parser_t parser;
    ASSERT(yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, bytes.data, bytes.size);
    bool ok = read_documents(&(struct reader){.path = path, .settings = out}, &parser, err);
    yaml_parser_delete(&parser);
    return ok;
}
