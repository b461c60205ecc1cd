/* The benchmarks' documents. Each is a function of its number, so a reader can name one without having seen it. */
#pragma once

#include <bson/bson.h>

enum { TOKEN_SIZE = 33 }; /* 128 bits in hexadecimal, and a NUL. */

/* A well-mixed function of its argument (SplitMix64). */
uint64_t scramble(uint64_t number);
int64_t wall_ms(void);

/* Requests, a millisecond apart up to `end_ms`. The first `old` of them are 30 days older than that. */
struct requests {
    int64_t count;
    int64_t old;
    int64_t end_ms;
    bool random_ids;
};

/* These append to `out`. */
void add_request_id(bson_t *out, const struct requests *requests, int64_t number);
void add_request(bson_t *out, const struct requests *requests, int64_t number);
void add_login_id(bson_t *out, uint64_t number);
void add_login_expiry(bson_t *out);
void add_login(bson_t *out, uint64_t number);
void add_event(bson_t *out, uint64_t number, int64_t at_ms);
