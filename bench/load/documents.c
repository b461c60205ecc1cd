#include "documents.h"

enum { LOGIN_MS = 30 * 60 * 1000, USERS = 1000000, STATUSES = 5, TEXT_SIZE = 200 };
static const int64_t OLDER_BY_MS = INT64_C(30) * 24 * 3600 * 1000;

uint64_t scramble(uint64_t number) {
    uint64_t bits = number + UINT64_C(0x9e3779b97f4a7c15);
    bits ^= bits >> 30;
    bits *= UINT64_C(0xbf58476d1ce4e5b9);
    bits ^= bits >> 27;
    bits *= UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

int64_t wall_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static const char *token_of(uint64_t number, char text[TOKEN_SIZE]) {
    snprintf(text, TOKEN_SIZE, "%016" PRIx64 "%016" PRIx64, scramble(number), scramble(~number));
    return text;
}

void add_login_id(bson_t *out, uint64_t number) {
    char token[TOKEN_SIZE];
    BSON_APPEND_UTF8(out, "_id", token_of(number, token));
}

void add_login_expiry(bson_t *out) {
    BSON_APPEND_DATE_TIME(out, "expires", wall_ms() + LOGIN_MS);
}

void add_login(bson_t *out, uint64_t number) {
    char token[TOKEN_SIZE];
    char session[TEXT_SIZE];
    snprintf(session, sizeof session,
             "{\"cookie\":{\"originalMaxAge\":%d,\"httpOnly\":true,\"path\":\"/\"},\"user\":%" PRIu64
             ",\"csrf\":\"%s\"}",
             LOGIN_MS, number, token_of(number, token));
    add_login_id(out, number);
    add_login_expiry(out);
    BSON_APPEND_UTF8(out, "session", session);
}

void add_request_id(bson_t *out, const struct requests *requests, int64_t number) {
    if (requests->random_ids) {
        add_login_id(out, (uint64_t)number);
    } else {
        BSON_APPEND_INT32(out, "_id", (int32_t)number);
    }
}

void add_request(bson_t *out, const struct requests *requests, int64_t number) {
    char user[TEXT_SIZE];
    snprintf(user, sizeof user, "user%" PRIu64, scramble((uint64_t)number) % USERS);
    int64_t date_ms = requests->end_ms - (requests->count - number);
    add_request_id(out, requests, number);
    BSON_APPEND_DATE_TIME(out, "createtime", number < requests->old ? date_ms - OLDER_BY_MS : date_ms);
    BSON_APPEND_UTF8(out, "user", user);
    BSON_APPEND_INT32(out, "status", (int32_t)(200 + scramble((uint64_t)number + 1) % STATUSES));
}

void add_event(bson_t *out, uint64_t number, int64_t at_ms) {
    char line[TEXT_SIZE];
    uint64_t bits = scramble(number);
    snprintf(line, sizeof line, "GET /items/%" PRIu64 " served in %" PRIu64 " ms, trace %016" PRIx64, bits % 100000,
             bits % 97, scramble(number + 7));
    bson_oid_t id;
    bson_oid_init(&id, NULL);
    BSON_APPEND_OID(out, "_id", &id);
    BSON_APPEND_DATE_TIME(out, "at", at_ms);
    BSON_APPEND_UTF8(out, "line", line);
}
