/* ebb.h: Ebb inside your program. Open a data directory, run MongoDB's commands on it as BSON, and close it.
 * Documents expire as they do under ebbd, which can open the same directory once you have closed it.
 *
 *     cc program.c $(pkg-config --cflags --libs ebb)
 *
 * The flags include libbson, to write commands and read replies; any other BSON library will do as well.
 *
 * Errors   A function that can fail returns 0, or MongoDB's error code, such as 11000 for a duplicate key.
 * Threads  Any number may call at once, also on one handle. The work is done on the library's own threads, so your
 *          stack size and locale do not matter. Those threads block your signals, and no handler is installed.
 * Output   The library prints nothing; see ebb_set_log().
 * Halting  If Ebb runs out of memory or finds a bug of its own, it stops as if it had crashed, but your program lives:
 *          from then on every call fails with EBB_HALTED. Restart the program; no acknowledged write is lost.
 *          RocksDB and libbson are beyond its reach: they abort if memory runs out inside them.
 * fork()   Once a process has opened a directory, its children cannot use the library until they call exec(). */
#ifndef EBB_H
#define EBB_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The one code that is not MongoDB's. A write that fails with it may or may not have taken effect. */
enum { EBB_HALTED = -1 };

/* An open data directory. */
struct ebb;

/* Wherever a function takes one of these, it also takes NULL. It is filled only on failure. */
struct ebb_error {
    int code;
    char message[512]; /* UTF-8 */
};

/* A field that is zero has its default. */
struct ebb_options {
    /* The bound on the store's memory, at least 32 MiB. The default is a quarter of the machine's, at most 512 MiB. */
    size_t cache_bytes;
    /* Server parameters as for ebbd --setParameter, such as "ttlMonitorSleepSecs=60", and then NULL. */
    const char *const *parameters;
};

/* A BSON document that you own until ebb_reply_free(). It outlasts the handle. */
struct ebb_reply {
    uint8_t *data;
    size_t size;
};

/* Opens the directory, creating it if it is missing, and starts expiry. `options` may be NULL; nothing is borrowed.
 * One handle or server at a time can hold a directory: the next fails with code 98. On failure *out is NULL. */
int ebb_open(const char *path, const struct ebb_options *options, struct ebb **out, struct ebb_error *error);

/* Runs one command, such as {insert: "logins", documents: [...]}, on the named database, and waits for it. The bytes
 * are checked, and may be anything. No user logs in: whoever can open the files may do everything.
 *
 * The result is 0 only if all of the command succeeded. A write that some of its documents failed gives the first of
 * their codes, and its reply has "writeErrors". The errors of bulkWrite are in its cursor instead; if its first batch
 * does not reach one, the code is 96.
 *
 * `reply` may be NULL. Otherwise call ebb_reply_free() whatever the result: a command that failed has a reply too, and
 * a call that could not run one leaves it empty. A find or aggregate replies with a first batch and a cursor's id;
 * while that is not 0, any thread may fetch more with getMore. */
int ebb_run(struct ebb *ebb, const char *database, const void *command, size_t size, struct ebb_reply *reply,
            struct ebb_error *error);

/* Leaves the reply empty. Accepts an empty one, and NULL. */
void ebb_reply_free(struct ebb_reply *reply);

/* Ends expiry and any cursors, brings everything to the disk and frees the handle. No other call may be using it.
 * Accepts NULL. A program that ends without it loses no acknowledged write, and the next opening takes longer. */
void ebb_close(struct ebb *ebb);

/* Has the log of every handle go to `receive`, or with NULL nowhere. Each event is a line of JSON with no newline,
 * which lasts for the call. Calls come one at a time from the library's threads, and must not call the library. */
void ebb_set_log(void (*receive)(void *context, const char *line), void *context);

/* The library's version, such as "1.2.3". */
const char *ebb_version(void);

#ifdef __cplusplus
}
#endif

#endif
