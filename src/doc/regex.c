#include "doc/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    ERROR_BAD_OPTION = 51108,
    ERROR_SEARCH_FAILED = 51156,
};

enum {
    /* PCRE2 counts steps afresh at each place in the text, and a step may run through all the rest of it. So a search
     * that could be long is *watched*: it runs code that calls back at each item of the pattern, and is timed. */
    STEPS_MAX = 10 * 1000 * 1000,
    WATCHED_US_MIN = 500 * 1000,
    WATCHED_BYTES_PER_US = 4, /* A longer text gets more time. */
    CALLS_PER_CLOCK_READING = 128,
    HEAP_MAX_KIB = 64 * KIB,
    /* Compiling to machine code costs as much as some dozens of short searches, which most queries never make. */
    SEARCHES_BEFORE_JIT = 64,
    /* A longer text is always watched, and afterwards the thread gives its backtracking memory back. */
    SHORT_TEXT_SIZE = 4 * KIB,
};

struct jit {
    atomic_uint searches;
    _Atomic(pcre2_code *) code; /* A second compilation, since the first may be in use by other threads. */
    _Atomic(pcre2_code *) watched_code;
    atomic_bool is_too_large_to_watch;
};

struct regex {
    const pcre2_code *code; /* In the arena, so that it counts towards its owner's memory limit. */
    struct slice pattern;
    uint32_t flags;
    uint32_t group_count;
    struct jit *jit;
};

/* What a search needs, kept by each thread. */
struct searcher {
    pcre2_match_context *limits;
    pcre2_match_data *data;
    uint32_t calls;      /* The callouts of watched searches so far. */
    int64_t deadline_us; /* In the thread's processor time; 0 until the clock is first read. */
};

static int watch_search(pcre2_callout_block *call, void *context) {
    struct searcher *searcher = context;
    if (++searcher->calls % CALLS_PER_CLOCK_READING != 0) {
        return 0;
    }
    int64_t now_us = clock_thread_us();
    if (searcher->deadline_us == 0) {
        searcher->deadline_us = now_us + WATCHED_US_MIN + (int64_t)call->subject_length / WATCHED_BYTES_PER_US;
    }
    return now_us < searcher->deadline_us ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

static pthread_key_t searcher_key;

static void searcher_free(void *resource) {
    struct searcher *searcher = resource;
    pcre2_match_context_free(searcher->limits);
    pcre2_match_data_free(searcher->data);
    free(searcher);
}

static void create_searcher_key(void) {
    ASSERT(pthread_key_create(&searcher_key, searcher_free) == 0);
}

static void searcher_drop_data(struct searcher *searcher) {
    pcre2_match_data_free(searcher->data);
    searcher->data = NULL;
}

static struct searcher *searcher_for(const struct regex *regex) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_searcher_key);
    struct searcher *searcher = pthread_getspecific(searcher_key);
    if (searcher == NULL) {
        searcher = memory_zeroed(sizeof *searcher);
        searcher->limits = pcre2_match_context_create(NULL);
        ASSERT(searcher->limits != NULL);
        pcre2_set_callout(searcher->limits, watch_search, searcher);
        pcre2_set_depth_limit(searcher->limits, STEPS_MAX);
        pcre2_set_heap_limit(searcher->limits, HEAP_MAX_KIB);
        pthread_setspecific(searcher_key, searcher);
    }
    if (searcher->data == NULL || pcre2_get_ovector_count(searcher->data) <= regex->group_count) {
        searcher_drop_data(searcher);
        searcher->data = pcre2_match_data_create(regex->group_count + 1, NULL);
        ASSERT(searcher->data != NULL);
    }
    return searcher;
}

static void *allocate_in_arena(size_t size, void *arena) {
    return arena_alloc(arena, size);
}

static void leave_in_arena(UNUSED void *memory, UNUSED void *arena) {
}

static void jit_release(void *resource) {
    struct jit *jit = resource;
    pcre2_code_free(atomic_load(&jit->code));
    pcre2_code_free(atomic_load(&jit->watched_code));
}

static bool parse_options(struct slice options, uint32_t *flags, struct error *err) {
    static const char letters[] = "imsxu";
    static const uint32_t meanings[] = {PCRE2_CASELESS, PCRE2_MULTILINE, PCRE2_DOTALL, PCRE2_EXTENDED, PCRE2_UTF};
    /* \C could end a match in the middle of a character. */
    *flags = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
    for (size_t i = 0; i < options.size; i++) {
        const char *letter = memchr(letters, options.data[i], COUNT_OF(meanings));
        if (letter == NULL) {
            return error_set(err, ERROR_BAD_OPTION, "regex options \"%.*s\" may hold only i, m, s, u and x",
                             SLICE_ARGS(options));
        }
        *flags |= meanings[letter - letters];
    }
    return true;
}

static bool pcre_error(struct error *err, int code, const char *what, int status) {
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(status, reason, sizeof reason);
    return error_set(err, code, "%s: %s", what, (const char *)reason);
}

bool regex_compile(struct slice pattern, struct slice options, struct arena *arena, const struct regex **out,
                   struct error *err) {
    if (pattern.size > REGEX_PATTERN_SIZE_MAX) {
        return error_set(err, ERROR_REGEX_BAD_PATTERN, "a regex may have at most %d bytes", REGEX_PATTERN_SIZE_MAX);
    }
    const char *text = arena_copy_text(arena, pattern);
    if (strlen(text) != pattern.size) {
        return error_set(err, ERROR_BAD_VALUE, "a regex cannot hold a NUL byte; write it as \\x00");
    }
    struct regex *regex = ARENA_NEW(arena, struct regex);
    regex->pattern = slice_of(text, pattern.size);
    if (!parse_options(options, &regex->flags, err)) {
        return false;
    }
    pcre2_general_context *memory = pcre2_general_context_create(allocate_in_arena, leave_in_arena, arena);
    int status = 0;
    size_t offset = 0;
    regex->code = pcre2_compile(regex->pattern.data, pattern.size, regex->flags, &status, &offset,
                                pcre2_compile_context_create(memory));
    if (regex->code == NULL) {
        return pcre_error(err, ERROR_REGEX_BAD_PATTERN, arena_format(arena, "invalid regex at offset %zu", offset),
                          status);
    }
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &regex->group_count);
    regex->jit = ARENA_NEW(arena, struct jit);
    arena_defer(arena, jit_release, regex->jit);
    *out = regex;
    return true;
}

/* On the heap; NULL if the result would be too large. */
static pcre2_code *compile_again(const struct regex *regex, uint32_t flags) {
    int status = 0;
    size_t offset = 0;
    pcre2_code *code =
        pcre2_compile(regex->pattern.data, regex->pattern.size, regex->flags | flags, &status, &offset, NULL);
    /* Where there is no JIT this fails, and the code is interpreted. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    return code;
}

static const pcre2_code *fastest_code(const struct regex *regex) {
    pcre2_code *code = atomic_load_explicit(&regex->jit->code, memory_order_acquire);
    if (code != NULL) {
        return code;
    }
    if (atomic_fetch_add_explicit(&regex->jit->searches, 1, memory_order_relaxed) == SEARCHES_BEFORE_JIT) {
        atomic_store_explicit(&regex->jit->code, compile_again(regex, 0), memory_order_release);
    }
    return regex->code;
}

/* With callouts, a pattern of many thousand items exceeds PCRE2's size limit. It then has only the limit on steps. */
static const pcre2_code *watched_code(const struct regex *regex) {
    struct jit *jit = regex->jit;
    if (jit->watched_code == NULL && !jit->is_too_large_to_watch) {
        pcre2_code *code = compile_again(regex, PCRE2_AUTO_CALLOUT);
        jit->is_too_large_to_watch = code == NULL;
        if (!atomic_compare_exchange_strong(&jit->watched_code, &(pcre2_code *){NULL}, code)) {
            pcre2_code_free(code);
        }
    }
    return jit->watched_code != NULL ? jit->watched_code : fastest_code(regex);
}

static int search(struct searcher *searcher, const pcre2_code *code, struct slice text, size_t start,
                  size_t steps_max) {
    /* The search from 0 has checked the text; checking again for each later match would be quadratic. */
    uint32_t flags = start > 0 ? PCRE2_NO_UTF_CHECK : 0;
    searcher->deadline_us = 0;
    pcre2_set_match_limit(searcher->limits, (uint32_t)steps_max);
    int status = pcre2_match(code, text.data, text.size, start, flags, searcher->data, searcher->limits);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) {
        status = pcre2_match(code, text.data, text.size, start, flags | PCRE2_NO_JIT, searcher->data, searcher->limits);
    }
    return status;
}

size_t regex_group_count(const struct regex *regex) {
    return regex->group_count;
}

static void read_groups(const struct regex *regex, const size_t *offsets, struct slice text, struct slice *groups) {
    for (size_t i = 0; i <= regex->group_count; i++) {
        size_t from = offsets[2 * i];
        size_t to = offsets[2 * i + 1];
        groups[i] = from == PCRE2_UNSET ? (struct slice){0} : slice_of(text.data + from, to - min_size(from, to));
    }
}

/* Returns PCRE2's status. */
static int find(const struct regex *regex, struct slice text, size_t start, struct slice *groups) {
    if (text.data == NULL) {
        text = slice_from_text("");
    }
    struct searcher *searcher = searcher_for(regex);
    int status = text.size <= SHORT_TEXT_SIZE
                     ? search(searcher, fastest_code(regex), text, start, STEPS_MAX / (text.size + 1))
                     : PCRE2_ERROR_MATCHLIMIT;
    if (status == PCRE2_ERROR_MATCHLIMIT) {
        status = search(searcher, watched_code(regex), text, start, STEPS_MAX);
    }
    if (status >= 0 && groups != NULL) {
        read_groups(regex, pcre2_get_ovector_pointer(searcher->data), text, groups);
    }
    if (status < PCRE2_ERROR_NOMATCH || text.size > SHORT_TEXT_SIZE) {
        searcher_drop_data(searcher);
    }
    return status;
}

static bool is_about_encoding(int status) {
    return status <= PCRE2_ERROR_UTF8_ERR1 && status >= PCRE2_ERROR_UTF8_ERR21;
}

static bool read_status(int status, bool *matched, struct error *err) {
    *matched = status >= 0;
    return status >= PCRE2_ERROR_NOMATCH ||
           pcre_error(err, ERROR_SEARCH_FAILED,
                      is_about_encoding(status) ? "a regex cannot search this text"
                                                : "a regex search was given up; simplify the pattern",
                      status);
}

bool regex_find(const struct regex *regex, struct slice text, size_t start, struct slice *groups, bool *matched,
                struct error *err) {
    return read_status(find(regex, text, start, groups), matched, err);
}

bool regex_test(const struct regex *regex, struct slice text, bool *matched, struct error *err) {
    int status = find(regex, text, 0, NULL);
    return read_status(is_about_encoding(status) ? PCRE2_ERROR_NOMATCH : status, matched, err);
}
