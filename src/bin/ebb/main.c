/* ebb: the operator's tool. */
#include <locale.h>

#include "bin/ebb/arguments.h"
#include "bin/ebb/console.h"

enum { EXIT_BAD_USAGE = 2 };

static const struct subcommand *const subcommands[] = {
    &subcommand_report, &subcommand_top, &subcommand_backup, &subcommand_migrate, &subcommand_restore,
};

static void print_help(FILE *to) {
    fputs("Usage: ebb COMMAND [CONNECTION-STRING] [OPTION]...\nLooks after an Ebb server.\n\n", to);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        fprintf(to, "  %-8s%s\n", subcommands[i]->name, subcommands[i]->summary);
    }
    fputs("\nThe connection string is mongodb://... or HOST[:PORT] (default 127.0.0.1:27017). If it names a user\n"
          "and no password, that comes from $EBB_PASSWORD or the terminal.\n"
          "ebb COMMAND --help lists the options; ebb --version prints the version.\n"
          "Exit status: 0 done, 1 failed, 2 a mistake in the command line.\n",
          to);
}

static bool run(const struct subcommand *subcommand, int argc, char **argv, struct arena *arena, struct error *err) {
    struct arguments arguments;
    if (!arguments_parse(subcommand, argc, argv, arena, &arguments, err)) {
        return false;
    }
    if (arguments.help) {
        arguments_print_help(subcommand);
        return true;
    }
    struct remote *remote = NULL;
    bool ok = (subcommand->paths != NULL || remote_open(arguments.address, subcommand->patience_ms, &remote, err)) &&
              subcommand->run(remote, arguments.settings, err);
    remote_close(remote);
    return ok;
}

static bool dispatch(int argc, char **argv, struct arena *arena, struct error *err) {
    const char *word = argv[0];
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (strcmp(word, subcommands[i]->name) == 0) {
            return run(subcommands[i], argc, argv, arena, err);
        }
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help(stdout);
        return true;
    }
    if (strcmp(word, "--version") == 0) {
        puts("ebb " EBB_VERSION);
        return true;
    }
    return strpbrk(word, ":=") != NULL /* It may hold a password. */
               ? error_set(err, ERROR_USAGE, "a command must come first, as in: ebb report ...")
               : error_set(err, ERROR_USAGE, "there is no command \"%s\"", word);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_BAD_USAGE;
    }
    setlocale(LC_CTYPE, "C.UTF-8"); /* Names are UTF-8 whatever the locale, and so is what is printed. */
    struct arena arena = {0};
    struct error err;
    int status = EXIT_SUCCESS;
    if (!dispatch(argc - 1, argv + 1, &arena, &err) || !console_flush(&err)) {
        status = err.code == ERROR_USAGE ? EXIT_BAD_USAGE : EXIT_FAILURE;
        console_say(stderr, "ebb: %s", err.message);
    }
    if (status == EXIT_BAD_USAGE) {
        console_say(stderr, "Try ebb --help.");
    }
    arena_free(&arena);
    return status;
}
