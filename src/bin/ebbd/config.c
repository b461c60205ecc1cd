#include "bin/ebbd/config.h"

#include <fnmatch.h>

#include "base/text.h"
#include "bin/ebbd/flag_table.h"
#include "bin/ebbd/yaml_file.h"
#include "doc/builder.h"
#include "doc/number.h"

#define PARAMETER_PREFIX "setParameter."
#define DESTINATION "systemLog.destination"

/* Patterns for "name=value". Without these settings, clients get the same answers under the same protection. */
static const char *const harmless[] = {
    "cloud.monitoring.*",
    "net.compression.compressors=*",
    "net.ipv6=*",
    "net.listenBacklog=*",
    "net.unixDomainSocket.*",
    "net.wireObjectCheck=*",
    "operationProfiling.mode=*",
    "processManagement.timeZoneInfo=*",
    "replication.enableMajorityReadConcern=*",
    "replication.oplogSizeMB=*",
    "security.clusterAuthMode=keyFile",
    "security.javascriptEnabled=*",
    "setParameter.diagnosticDataCollectionEnabled=*",
    "storage.directoryPerDB=*",
    "storage.engine=wiredTiger",
    "storage.journal.*",
    "storage.oplogMinRetentionHours=*",
    "storage.syncPeriodSecs=*",
    "storage.wiredTiger.*",
    "systemLog.component.*",
    "systemLog.timeStampFormat=*",
    "systemLog.traceAllExceptions=*",
    "systemLog.verbosity=*",
};

/* The names that were not applied, with commas. */
struct leftovers {
    struct buffer unused, refused;
};

static bool starts_with(const char *text, const char *prefix) {
    return slice_starts_with(slice_from_text(text), slice_from_text(prefix));
}

static bool is_harmless(const struct setting *setting, struct arena *arena) {
    const char *assignment = arena_format(arena, "%s=%s", setting->name, setting->text);
    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        if (fnmatch(harmless[i], assignment, 0) == 0) {
            return true;
        }
    }
    return false;
}

/* "true" or "false" for each of YAML's spellings of them, and any other text as it is. */
static const char *plain_truth(const char *text) {
    static const char *const spellings[] = {"true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0) {
            return spellings[i % 2];
        }
    }
    return text;
}

static bool is_called(const struct flag *flag, const char *name) {
    if (flag->type == FLAG_PARAMETER) {
        return starts_with(name, PARAMETER_PREFIX);
    }
    return flag->setting != NULL && (strcmp(name, flag->setting) == 0 ||
                                     (flag->alias != NULL && flag->alias[0] != '-' && strcmp(name, flag->alias) == 0));
}

/* Of the switches that share a name, the one with the setting's word if there is one. */
static const struct flag *find_flag(const struct setting *setting) {
    const struct flag *found = NULL;
    for (const struct flag *flag = flag_table; flag->name != NULL; flag++) {
        if (is_called(flag, setting->name) &&
            (found == NULL || (flag->word != NULL && strcmp(flag->word, setting->text) == 0))) {
            found = flag;
        }
    }
    return found;
}

/* A known section whose lines have all been commented out. */
static bool is_empty_section(const struct setting *setting, struct arena *arena) {
    const char *prefix = arena_format(arena, "%s.", setting->name);
    bool is_section = strcmp(prefix, PARAMETER_PREFIX) == 0;
    for (const struct flag *flag = flag_table; flag->name != NULL; flag++) {
        is_section |= flag->setting != NULL && starts_with(flag->setting, prefix);
    }
    return is_section && *setting->text == '\0';
}

static bool store_switch(const struct flag *flag, const struct setting *setting, struct flags *out, struct error *err) {
    const char *text = flag->word != NULL ? setting->text : plain_truth(setting->text);
    bool is_on = *(bool *)flag_slot(flag, out) = strcmp(text, flag->word != NULL ? flag->word : "true") == 0;
    return is_on || (flag->word == NULL && strcmp(text, "false") == 0) ||
           error_set(err, ERROR_BAD_VALUE, "%s must be %s, not \"%s\"", setting->name,
                     flag->word != NULL ? "enabled or disabled" : "true or false", setting->text);
}

static bool store(const struct flag *flag, const struct setting *setting, struct flags *out, struct error *err) {
    if (*setting->text == '\0') {
        return error_set(err, ERROR_BAD_VALUE, "%s needs a value", setting->name);
    }
    if (flag->type == FLAG_SWITCH) {
        return store_switch(flag, setting, out, err);
    }
    const char *text = setting->text;
    if (flag->type == FLAG_PARAMETER) {
        text = arena_format(&out->arena, "%s=%s", setting->name + strlen(PARAMETER_PREFIX), plain_truth(text));
    }
    return flag_store(flag, setting->name, text, out, err);
}

static bool apply(const struct setting *setting, struct flags *out, struct leftovers *leftovers, struct error *err) {
    const struct flag *flag = find_flag(setting);
    if (flag != NULL) {
        if (store(flag, setting, out, err)) {
            return true;
        }
        if (err->code != ERROR_INVALID_OPTIONS) { /* That is a parameter which Ebb lacks. */
            return false;
        }
    } else if (is_empty_section(setting, &out->arena)) {
        return true;
    }
    struct buffer *list =
        *setting->text == '\0' || is_harmless(setting, &out->arena) ? &leftovers->unused : &leftovers->refused;
    buffer_format(list, "%s%s (line %zu)", list->size > 0 ? ", " : "", setting->name, setting->line);
    return true;
}

static bool apply_destination(const struct setting *setting, struct flags *flags, struct error *err) {
    if (*setting->text == '\0') {
        return error_set(err, ERROR_BAD_VALUE, DESTINATION " needs a value");
    }
    if (strcmp(setting->text, "syslog") == 0) {
        flags->log.uses_syslog = true;
        return true;
    }
    if (strcmp(setting->text, "file") != 0) {
        return error_set(err, ERROR_BAD_VALUE,
                         DESTINATION
                         " is \"file\" or \"syslog\", not \"%s\"; without it, the log goes to standard output",
                         setting->text);
    }
    return flags->log.path != NULL || error_set(err, ERROR_BAD_VALUE, DESTINATION " needs systemLog.path");
}

static bool fail_at(const char *path, const struct setting *setting, struct error *err) {
    return error_set(err, ERROR_BAD_VALUE, "%s:%zu: %s", path, setting->line, err->message);
}

bool config_read(const char *path, struct flags *out, struct error *err) {
    struct buffer settings = {.arena = &out->arena};
    struct leftovers leftovers = {{.arena = &out->arena}, {.arena = &out->arena}};
    const struct setting *destination = NULL;
    if (!yaml_file_read(path, &settings, err)) {
        return false;
    }
    for (size_t i = 0; i < BUFFER_COUNT(&settings, struct setting); i++) {
        const struct setting *setting = &BUFFER_ITEMS(&settings, struct setting)[i];
        if (strcmp(setting->name, DESTINATION) == 0) {
            destination = setting;
        } else if (!apply(setting, out, &leftovers, err)) {
            return fail_at(path, setting, err);
        }
    }
    if (leftovers.unused.size > 0) {
        out->unused_settings = arena_copy_text(&out->arena, buffer_slice(&leftovers.unused));
    }
    if (leftovers.refused.size > 0) {
        return error_set(err, ERROR_BAD_VALUE, "%s: Ebb does not have %.*s", path,
                         SLICE_ARGS(buffer_slice(&leftovers.refused)));
    }
    return destination == NULL || apply_destination(destination, out, err) || fail_at(path, destination, err);
}

static struct value value_of(const struct flag *flag, struct flags *flags) {
    const void *slot = flag_slot(flag, flags);
    switch (flag->type) {
    case FLAG_SWITCH:
        return !*(const bool *)slot ? value_missing() : flag->word != NULL ? value_text(flag->word) : value_bool(true);
    case FLAG_TEXT:
        return *(const char *const *)slot != NULL ? value_text(text_repaired(&flags->arena, *(const char *const *)slot))
                                                  : value_missing();
    case FLAG_SECRET:
        return *(const char *const *)slot != NULL ? value_text("<password>") : value_missing();
    case FLAG_INTEGER:
        return value_integer(*(const int64_t *)slot);
    case FLAG_REAL:
        return value_double(*(const double *)slot);
    default:
        return flags->assignments.size > 0 ? value_document(flags->assignments) : value_missing();
    }
}

static struct slice with_setting(struct arena *arena, struct slice section, const char *name, struct value value) {
    const char *dot = strchr(name, '.');
    if (dot != NULL) {
        name = arena_copy_text(arena, slice_of(name, (size_t)(dot - name)));
        value = value_document(with_setting(arena, document_get(section, name).bytes, dot + 1, value));
    }
    return document_with(arena, section, name, value);
}

struct slice config_describe(struct flags *flags) {
    struct flags defaults;
    flags_set_defaults(&defaults);
    defaults.dbpath = NULL; /* Tools look for these two. */
    defaults.port = -1;
    struct slice settings = document_empty();
    if (flags->log.path != NULL || flags->log.uses_syslog) {
        settings =
            with_setting(&flags->arena, settings, DESTINATION, value_text(flags->log.uses_syslog ? "syslog" : "file"));
    }
    for (const struct flag *flag = flag_table; flag->name != NULL; flag++) {
        struct value value = value_of(flag, flags);
        if (flag->setting != NULL && !value_is_missing(value) && !value_identical(value, value_of(flag, &defaults))) {
            settings = with_setting(&flags->arena, settings, flag->setting, value);
        }
    }
    arena_free(&defaults.arena);
    return settings;
}

static void print_section(struct slice section, int indent, FILE *to) {
    FOR_EACH_FIELD (field, section) {
        fprintf(to, "%*s%.*s:", indent, "", SLICE_ARGS(field.name));
        if (field.value.type == BSON_TYPE_DOCUMENT) {
            fputc('\n', to);
            print_section(field.value.bytes, indent + 2, to);
        } else if (field.value.type == BSON_TYPE_UTF8) {
            struct slice text = field.value.bytes;
            char *escaped = bson_utf8_escape_for_json((const char *)text.data, (ssize_t)text.size);
            fprintf(to, " \"%s\"\n", escaped != NULL ? escaped : "?");
            bson_free(escaped);
        } else if (field.value.type == BSON_TYPE_BOOL) {
            fputs(" true\n", to);
        } else {
            fprintf(to, " %.15g\n", number_to_double(field.value));
        }
    }
}

void config_print(struct slice settings, FILE *to) {
    print_section(settings, 0, to);
}
