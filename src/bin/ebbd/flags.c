#include "bin/ebbd/flags.h"

#include <getopt.h>

#include "base/text.h"
#include "bin/ebbd/config.h"
#include "bin/ebbd/daemon.h"
#include "bin/ebbd/flag_table.h"
#include "command/monitor/profiler.h"
#include "log/link/config.h"

enum { PORT_DEFAULT = 27017, CONNECTIONS_DEFAULT = 10000 };
/* For a long name getopt_long() returns this plus the flag's row, and for a short one its letter. */
enum { FIRST_ROW_CODE = 256 };

/* A flag as it was typed. A switch has no text. */
struct given {
    const struct flag *flag;
    const char *text;
};

void flags_set_defaults(struct flags *out) {
    *out = (struct flags){.dbpath = "/data/db",
                          .port = PORT_DEFAULT,
                          .http_port = HTTP_PORT_NONE,
                          .connections_max = CONNECTIONS_DEFAULT,
                          .slow_ms = PROFILE_SLOW_MS_DEFAULT,
                          .slow_sample_rate = 1};
    parameters_set_defaults(&out->parameters);
}

static const char *second_name(const struct flag *flag) {
    return flag->alias != NULL && flag->alias[0] == '-' ? flag->alias : NULL;
}

/* The table of flags, as getopt_long() takes it. */
struct syntax {
    struct buffer letters;
    struct buffer options; /* Of struct option. */
};

static void add_name(struct syntax *syntax, const struct flag *flag, const char *name) {
    bool has_value = flag->type != FLAG_SWITCH;
    if (name[1] == '-') {
        *BUFFER_PUSH(&syntax->options, struct option) = (struct option){
            name + 2, has_value ? required_argument : no_argument, NULL, FIRST_ROW_CODE + (int)(flag - flag_table)};
    } else {
        buffer_format(&syntax->letters, "%c%s", name[1], has_value ? ":" : "");
    }
}

static struct syntax describe_syntax(struct arena *arena) {
    struct syntax syntax = {.letters = {.arena = arena}, .options = {.arena = arena}};
    buffer_format(&syntax.letters, "+:"); /* Keep argv in order, and print nothing. */
    for (const struct flag *flag = flag_table; flag->name != NULL; flag++) {
        add_name(&syntax, flag, flag->name);
        if (second_name(flag) != NULL) {
            add_name(&syntax, flag, flag->alias);
        }
    }
    buffer_add_byte(&syntax.letters, '\0');
    *BUFFER_PUSH(&syntax.options, struct option) = (struct option){0};
    return syntax;
}

/* getopt_long() also takes the beginning of a name. Ebb does not: one of mongod's flags could pass for another. */
static const struct flag *find_flag(int code, struct slice typed) {
    if (code >= FIRST_ROW_CODE) {
        const struct flag *flag = &flag_table[code - FIRST_ROW_CODE];
        return slice_is(typed, flag->name) || (flag->alias != NULL && slice_is(typed, flag->alias)) ? flag : NULL;
    }
    for (const struct flag *flag = flag_table; flag->name != NULL; flag++) {
        if (second_name(flag) != NULL && slice_is(typed, flag->alias)) {
            return flag;
        }
    }
    return NULL;
}

/* Reads the flag at argv[optind], with its value. */
static bool take_flag(int argc, char **argv, const struct syntax *syntax, struct arena *arena, struct given *out,
                      struct error *err) {
    struct slice typed = slice_of(argv[optind], strcspn(argv[optind], "="));
    int code = getopt_long(argc, argv, (const char *)syntax->letters.data,
                           BUFFER_ITEMS(&syntax->options, struct option), NULL);
    bool is_refused = code == '?' || code == ':';
    const struct flag *flag = find_flag(is_refused ? optopt : code, typed);
    *out = (struct given){.flag = flag};
    if (flag == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "unknown option \"%.*s\"", SLICE_ARGS(typed));
    }
    if (flag->type == FLAG_SWITCH) {
        return !is_refused || error_set(err, ERROR_BAD_VALUE, "%s takes no value", flag->name);
    }
    if (is_refused || optarg[0] == '\0' || (optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0)) {
        return error_set(err, ERROR_BAD_VALUE, "%s needs a value: %s %s", flag->name, flag->name, flag->placeholder);
    }
    out->text = arena_copy_text(arena, slice_from_text(optarg));
    if (flag->type == FLAG_SECRET) {
        memset(optarg, 'x', strlen(optarg)); /* Anyone on the machine can read a command line. */
    }
    return true;
}

static bool apply(const struct buffer *line, struct flags *out, struct error *err) {
    for (size_t i = 0; i < BUFFER_COUNT(line, struct given); i++) {
        struct given given = BUFFER_ITEMS(line, struct given)[i];
        if (given.flag->type == FLAG_SWITCH) {
            *(bool *)flag_slot(given.flag, out) = true;
        } else if (!flag_store(given.flag, given.flag->name, given.text, out, err)) {
            return false;
        }
    }
    return true;
}

/* *out holds the command line. This reads the file over it, and applies the line again so that flags win. Where several
 * settings answer one question (where to listen, who may connect, where to log), a flag overrides them all. */
static bool add_config(const struct buffer *line, struct flags *out, struct error *err) {
    bool says_address = out->bind_ip != NULL || out->bind_ip_all;
    bool says_access = out->auth || out->no_auth || out->key_file != NULL;
    bool says_log = out->log.path != NULL || out->log.uses_syslog;
    if (!config_read(out->config, out, err)) {
        return false;
    }
    if (says_address) {
        out->bind_ip = NULL;
        out->bind_ip_all = false;
    }
    if (says_access) {
        out->auth = out->no_auth = false;
    }
    if (says_log) {
        out->log.path = NULL;
        out->log.uses_syslog = false;
    }
    return apply(line, out, err);
}

static bool check_together(const struct flags *flags, struct error *err) {
    const char *set = flags->replica_set;
    if (flags->bind_ip_all && flags->bind_ip != NULL) {
        return error_set(err, ERROR_BAD_VALUE, "--bind_ip and --bind_ip_all exclude each other");
    }
    if (flags->http_bind_ip != NULL && flags->http_port == HTTP_PORT_NONE) {
        return error_set(err, ERROR_BAD_VALUE, "--httpBindIp needs --httpPort");
    }
    if (set != NULL && (strlen(set) >= SET_NAME_SIZE || !text_is_valid(slice_from_text(set)))) {
        return error_set(err, ERROR_BAD_VALUE, "--replSet must be UTF-8 text of fewer than %d bytes", SET_NAME_SIZE);
    }
    if (set != NULL && flags->auth && flags->key_file == NULL) {
        return error_set(err, ERROR_BAD_VALUE,
                         "--replSet with --auth needs --keyFile, by which the members know each other");
    }
    if (flags->auth && flags->no_auth) {
        return error_set(err, ERROR_BAD_VALUE, "--noauth excludes --auth and --keyFile");
    }
    if (flags->forks && flags->log.path == NULL && !flags->log.uses_syslog) {
        return error_set(err, ERROR_BAD_VALUE, "--fork needs --logpath or --syslog, or nobody would see the log");
    }
    return log_file_check(&flags->log, err);
}

bool flags_parse(int argc, char **argv, struct flags *out, struct error *err) {
    flags_set_defaults(out);
    struct buffer line = {.arena = &out->arena};
    struct syntax syntax = describe_syntax(&out->arena);
    while (optind < argc) {
        if (!take_flag(argc, argv, &syntax, &out->arena, BUFFER_PUSH(&line, struct given), err)) {
            return false;
        }
    }
    if (!apply(&line, out, err) || (out->config != NULL && !add_config(&line, out, err))) {
        return false;
    }
    out->auth |= out->key_file != NULL;
    out->forks &= !daemon_is_supervised();
    if (!check_together(out, err)) {
        return false;
    }
    if (out->bind_ip == NULL) {
        out->bind_ip = out->bind_ip_all ? "*" : "127.0.0.1";
    }
    out->bind_ip_all = false;
    return true;
}

void flags_print_help(FILE *to) {
    enum { USAGE_WIDTH = 30 };
    fputs("Usage: ebbd [OPTION]...\nServes a document database for data that expires, over MongoDB's protocol.\n\n",
          to);
    for (const struct flag *flag = flag_table; flag->name != NULL; flag++) {
        int width = fprintf(to, "  %s", flag->name);
        if (second_name(flag) != NULL) {
            width += fprintf(to, ", %s", flag->alias);
        }
        if (flag->type != FLAG_SWITCH) {
            width += fprintf(to, " %s", flag->placeholder);
        }
        bool fits = width + 2 <= USAGE_WIDTH;
        fprintf(to, "%s%*s%s\n", fits ? "" : "\n", USAGE_WIDTH - (fits ? width : 0), "", flag->help);
    }
}
