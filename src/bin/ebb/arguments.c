#include "bin/ebb/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

/* getopt_long() answers with one of these, or with a setting's position plus the last. */
enum { FOUND_WORD = 1, FOUND_HELP = 'h', FOUND_NO_VALUE = ':', FOUND_SETTING = 256 };

static bool store(const struct setting *setting, const char *text, void *settings, struct error *err) {
    void *target = (char *)settings + setting->offset;
    if (setting->type == SETTING_SWITCH) {
        *(bool *)target = true;
        return true;
    }
    if (setting->type == SETTING_TEXT) {
        *(const char **)target = text;
        return text[0] != '\0' || error_set(err, ERROR_USAGE, "%s must not be empty", setting->placeholder);
    }
    char *end = NULL;
    errno = 0;
    int64_t number = *(int64_t *)target = strtoll(text, &end, 10);
    return (errno == 0 && end != text && *end == '\0' && number >= setting->min && number <= setting->max) ||
           error_set(err, ERROR_USAGE, "--%s must be a whole number from %" PRId64 " to %" PRId64, setting->name,
                     setting->min, setting->max);
}

static const struct option *long_options(const struct setting *settings, struct arena *arena) {
    struct buffer options = {.arena = arena};
    for (int i = 0; settings[i].name != NULL; i++) {
        int takes = settings[i].type == SETTING_SWITCH ? no_argument : required_argument;
        *BUFFER_PUSH(&options, struct option) = (struct option){settings[i].name, takes, NULL, FOUND_SETTING + i};
    }
    *BUFFER_PUSH(&options, struct option) = (struct option){"help", no_argument, NULL, FOUND_HELP};
    *BUFFER_PUSH(&options, struct option) = (struct option){0};
    return BUFFER_ITEMS(&options, struct option);
}

static bool take_paths(const struct subcommand *subcommand, char **words, size_t count, struct arguments *out,
                       struct error *err) {
    const struct setting *paths = subcommand->paths;
    if (count == 0 || count > 2 || strstr(words[0], "://") != NULL || strstr(words[count - 1], "://") != NULL) {
        return error_set(err, ERROR_USAGE,
                         "%s takes the directories %s and %s, and no connection string; quote a value that has a space",
                         subcommand->name, paths[0].placeholder, paths[1].placeholder);
    }
    return store(&paths[0], words[0], out->settings, err) &&
           (count == 1 || store(&paths[1], words[1], out->settings, err));
}

static bool refuse_flag(const struct subcommand *subcommand, int found, const char *word, struct error *err) {
    if (optopt >= FOUND_SETTING) {
        return error_set(err, ERROR_USAGE, "--%s %s value", subcommand->settings[optopt - FOUND_SETTING].name,
                         found == FOUND_NO_VALUE ? "needs a" : "takes no");
    }
    if (optopt != 0) {
        return error_set(err, ERROR_USAGE, "unknown option \"-%c\"", optopt);
    }
    return error_set(err, ERROR_USAGE, "unknown option \"%.*s\"", (int)strcspn(word, "=:"), word);
}

/* The second is copied and blotted out now, since the prompt for the first one's password may wait a long time. */
static bool take_addresses(const struct subcommand *subcommand, char **words, size_t count, struct arena *arena,
                           struct arguments *out, struct error *err) {
    if (count != 2) {
        return error_set(err, ERROR_USAGE, "%s takes two connection strings", subcommand->name);
    }
    out->address = words[0];
    *(char **)((char *)out->settings + subcommand->operand->offset) = arena_format(arena, "%s", words[1]);
    memset(words[1], 'x', strlen(words[1]));
    return true;
}

static bool takes_two_addresses(const struct subcommand *subcommand) {
    return subcommand->operand != NULL && subcommand->operand->type == SETTING_ADDRESS;
}

static bool take_words(const struct subcommand *subcommand, char **words, size_t count, struct arguments *out,
                       struct error *err) {
    if (subcommand->paths != NULL) {
        return take_paths(subcommand, words, count, out, err);
    }
    const struct setting *operand = subcommand->operand;
    if (operand != NULL) {
        if (count == 0 || strstr(words[count - 1], "://") != NULL) {
            return error_set(err, ERROR_USAGE, "%s needs %s", subcommand->name, operand->placeholder);
        }
        if (!store(operand, words[--count], out->settings, err)) {
            return false;
        }
    }
    out->address = count > 0 ? words[0] : NULL;
    return count <= 1 || error_set(err, ERROR_USAGE, "%s takes one connection string", subcommand->name);
}

bool arguments_parse(const struct subcommand *subcommand, int argc, char **argv, struct arena *arena,
                     struct arguments *out, struct error *err) {
    *out = (struct arguments){.settings = arena_alloc(arena, subcommand->size)};
    memcpy(out->settings, subcommand->defaults, subcommand->size);
    const struct option *options = long_options(subcommand->settings, arena);
    char **words = ARENA_ARRAY(arena, char *, argc);
    size_t count = 0;
    for (int found = 0; (found = getopt_long(argc, argv, "-:h", options, NULL)) != -1;) {
        if (found == FOUND_WORD) {
            words[count++] = optarg;
        } else if (found == FOUND_HELP) {
            out->help = true;
        } else if (found < FOUND_SETTING) {
            return refuse_flag(subcommand, found, argv[optind - 1], err);
        } else if (!store(&subcommand->settings[found - FOUND_SETTING], optarg, out->settings, err)) {
            return false;
        }
    }
    while (optind < argc) {
        words[count++] = argv[optind++]; /* They follow "--". */
    }
    return out->help || (takes_two_addresses(subcommand) ? take_addresses(subcommand, words, count, arena, out, err)
                                                         : take_words(subcommand, words, count, out, err));
}

enum { USAGE_WIDTH = 32 };

static void print_usage_with_paths(const struct subcommand *subcommand) {
    const struct setting *paths = subcommand->paths;
    printf("Usage: ebb %s %s [%s] [OPTION]...\n%s\n\n", subcommand->name, paths[0].placeholder, paths[1].placeholder,
           subcommand->summary);
    for (const struct setting *path = paths; path < paths + 2; path++) {
        printf("  %-*s%s\n", USAGE_WIDTH - 2, path->placeholder, path->help);
    }
}

static void print_usage(const struct subcommand *subcommand) {
    const struct setting *operand = subcommand->operand;
    printf("Usage: ebb %s %s%s%s [OPTION]...\n%s\n\n", subcommand->name,
           takes_two_addresses(subcommand) ? "SOURCE" : "[CONNECTION-STRING]", operand != NULL ? " " : "",
           operand != NULL ? operand->placeholder : "", subcommand->summary);
    if (operand != NULL) {
        printf("  %-*s%s\n", USAGE_WIDTH - 2, operand->placeholder, operand->help);
    }
}

void arguments_print_help(const struct subcommand *subcommand) {
    (subcommand->paths != NULL ? print_usage_with_paths : print_usage)(subcommand);
    for (const struct setting *setting = subcommand->settings; setting->name != NULL; setting++) {
        int width = printf("  --%s %s", setting->name, setting->placeholder != NULL ? setting->placeholder : "");
        printf("%*s%s\n", width < USAGE_WIDTH ? USAGE_WIDTH - width : 1, "", setting->help);
    }
    printf("  %-*s%s\n", USAGE_WIDTH - 2, "--help", "print this text");
}
