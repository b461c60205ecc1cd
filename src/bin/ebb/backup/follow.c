#include "bin/ebb/backup/follow.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "bin/ebb/backup/fetch.h"
#include "bin/ebb/backup/moments.h"
#include "bin/ebb/backup/segment.h"
#include "bin/ebb/backup/series.h"
#include "bin/ebb/console.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/interrupts.h"

enum {
    POLL_US = SECOND_US,
    RETRY_US = SECOND_US / 4,
    STOP_PATIENCE_US = 3 * SECOND_US, /* After a signal, for a server that does not answer. */
    BASE_PAUSE_MAX_US = 600 * SECOND_US,
    PRUNE_PERIOD_MAX_US = 60 * SECOND_US,
    BASES_KEPT = 4, /* How many bases are taken within the span of --keep. */
    BASE_PERIOD_MAX_S = 86400,
    SEGMENT_BYTES_USUAL = 256 * MIB,
    COMMIT_PATIENCE_MS = 5000, /* A server that is locked by fsync commits nothing. */
    POLL_PATIENCE_MS = 30 * 1000,
    BASE_PATIENCE_MS = 600 * 1000,
};

struct follower {
    struct source source;
    const char *path;
    int64_t keep_us;
    struct arena arena; /* For one step. */

    uint64_t id;
    int64_t segment;              /* The number of the last one. */
    struct segment_writer writer; /* Open while the server keeps the commits that come after its end. */
    struct buffer arrived;        /* The first parts of a record. */
    uint64_t head;                /* The server's last record, when it last said. */
    int64_t kept_s;

    bool has_base;       /* One that leads up to the open segment. */
    int64_t base_due_us; /* On the server's clock. The next three are on the steady clock. */
    int64_t polled_us, pruned_us, base_retry_us;
    int64_t base_pause_us;

    bool is_connected, has_been_answered;
    int reported_code; /* Of the failure that was reported last, until things go well again. */
};

static const char *show_end(struct follower *self) {
    return moment_show(&self->arena, self->writer.header.end.time_us);
}

static bool is_behind(const struct follower *self) {
    return self->writer.header.end.number < self->head;
}

static int64_t base_period_us(const struct follower *self) {
    int64_t longest_us = (int64_t)BASE_PERIOD_MAX_S * SECOND_US;
    return self->keep_us > 0 ? min_int64(self->keep_us / BASES_KEPT, longest_us) : longest_us;
}

/* Takes up the last segment, where an earlier run has left off. */
static bool resume(struct follower *self, struct error *err) {
    struct series series;
    if (!series_read(self->path, &self->arena, &series, err)) {
        return false;
    }
    self->id = (uint64_t)arc4random() << 32 | arc4random() | 1;
    self->segment = series.last_segment;
    for (size_t i = 0; i < series.count; i++) { /* No number is used twice, even if its file has been lost. */
        const struct reach *base = &series.bases[i];
        self->segment = max_int64(self->segment, base->last_segment + (base->fault != NULL));
    }
    const char *path = series_segment_path(&self->arena, self->path, self->segment);
    if (self->segment > 0 && !segment_reopen(&self->writer, path, err)) {
        console_say(stderr, "ebb: %s; starting again from a new base", err->message);
        segment_close(&self->writer);
    }
    self->id = self->writer.path != NULL ? self->writer.header.follower : self->id;
    for (size_t i = 0; self->writer.path != NULL && i < series.count; i++) {
        const struct reach *base = &series.bases[i];
        if (base->info.segment != 0 && base->last_segment == self->segment && base->fault == NULL) {
            self->has_base = true;
            self->base_due_us = base->info.time_us + base_period_us(self);
        }
    }
    return true;
}

static bool reach_primary(struct follower *self, int32_t patience_ms, struct error *err) {
    self->is_connected = remote_pin_primary(self->source.remote, patience_ms, err);
    self->source.is_at_fault |= !self->is_connected;
    return self->is_connected;
}

static struct builder begin_command(const struct follower *self, struct arena *arena) {
    struct builder command = builder_document(arena);
    builder_add(&command, "backupLog", value_int64((int64_t)self->id));
    builder_add(&command, "maxTimeMS", value_int32(COMMIT_PATIENCE_MS));
    return command;
}

/* Has the server keep its commits from now on. */
static bool enrol(struct follower *self, struct error *err) {
    struct builder command = begin_command(self, &self->arena);
    struct slice reply;
    if (!source_run(&self->source, &command, &reply, err)) {
        return false;
    }
    struct segment_header from = {.log = (uint64_t)source_number(reply, "log"),
                                  .follower = self->id,
                                  .end = {(uint64_t)source_number(reply, "number"), source_number(reply, "time")}};
    self->has_base = false;
    return segment_create(&self->writer, series_segment_path(&self->arena, self->path, ++self->segment), from, err);
}

/* The new segment is made before the last is marked has_next. Otherwise a crash would look like a lost file. */
static bool begin_next_segment(struct follower *self, struct error *err) {
    struct segment_writer last = self->writer;
    self->writer = (struct segment_writer){0};
    const char *path = series_segment_path(&self->arena, self->path, ++self->segment);
    bool ok = segment_create(&self->writer, path, last.header, err) && segment_note_next(&last, err);
    segment_close(&last);
    return ok;
}

/* Stores the records that are whole, and keeps the rest. */
static bool store_arrived(struct follower *self, struct error *err) {
    struct slice rest = buffer_slice(&self->arrived);
    struct redo_place end = self->writer.header.end;
    struct redo_record record;
    bool is_sound = true;
    while (is_sound && rest.size > 0) {
        is_sound = redo_header_decode(rest, &record.header) && redo_place_equal(record.header.before, end);
        if (is_sound && record.header.size > rest.size) {
            is_sound = rest.size % REDO_PART_BYTES == 0;
            break;
        }
        is_sound = is_sound && redo_record_decode(slice_of(rest.data, record.header.size), &record);
        end = is_sound ? record.header.after : end;
        rest = slice_after(rest, is_sound ? record.header.size : 0);
    }
    if (!is_sound) {
        self->source.is_at_fault = true;
        return error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "a commit was damaged on the way here");
    }
    struct slice whole = slice_of(self->arrived.data, self->arrived.size - rest.size);
    if (whole.size == 0) {
        return true;
    }
    bool ok = segment_append(&self->writer, whole, end, err);
    memmove(self->arrived.data, rest.data, rest.size);
    self->arrived.size = rest.size;
    return ok && (self->writer.header.size < SEGMENT_BYTES_USUAL || begin_next_segment(self, err));
}

static bool poll_server(struct follower *self, struct error *err) {
    const struct segment_header *stored = &self->writer.header; /* FOLLOW-2 */
    struct arena arena = {0};
    struct builder command = begin_command(self, &arena);
    builder_add(&command, "log", value_int64((int64_t)stored->log));
    builder_add(&command, "number", value_int64((int64_t)stored->end.number));
    builder_add(&command, "time", value_int64(stored->end.time_us));
    builder_add(&command, "parts", value_int64((int64_t)(self->arrived.size / REDO_PART_BYTES)));
    self->polled_us = clock_steady_us();
    struct slice reply;
    bool ok = source_run(&self->source, &command, &reply, err);
    if (ok) {
        struct value bytes = document_get(reply, "bytes");
        buffer_add(&self->arrived, bytes.type == BSON_TYPE_BINARY ? value_binary_bytes(bytes) : (struct slice){0});
        self->head = (uint64_t)source_number(reply, "head");
        self->kept_s = source_number(reply, "keptSeconds");
    }
    arena_free(&arena);
    return ok && store_arrived(self, err);
}

/* A base may take hours, and the server keeps commits only within limits, so they are fetched meanwhile. The poll at
 * the end proves that none was lost, before the base is given its place. */
static bool poll_during_base(void *context, bool is_last, struct error *err) {
    struct follower *self = context;
    return !(is_last || is_behind(self) || clock_steady_us() >= self->polled_us + POLL_US) || poll_server(self, err);
}

static bool take_base(struct follower *self, struct error *err) {
    /* Should it fail, the commits go on being fetched for a while before the next try. */
    self->base_pause_us = min_int64(max_int64(2 * self->base_pause_us, POLL_US), BASE_PAUSE_MAX_US);
    bool ok = reach_primary(self, BASE_PATIENCE_MS, err) && begin_next_segment(self, err) &&
              fetch_base(&(struct fetch){&self->source, self->path, self->segment, poll_during_base, self}, err);
    self->is_connected = false;
    self->base_retry_us = ok ? 0 : clock_steady_us() + self->base_pause_us;
    if (ok) {
        self->has_base = true;
        self->base_due_us = self->writer.header.end.time_us + base_period_us(self);
        self->base_pause_us = self->pruned_us = 0;
    }
    return ok;
}

static bool prune_if_due(struct follower *self, struct error *err) {
    int64_t period_us = min_int64(base_period_us(self) / 8, PRUNE_PERIOD_MAX_US);
    if (self->keep_us == 0 || (self->pruned_us != 0 && clock_steady_us() < self->pruned_us + period_us)) {
        return true;
    }
    self->pruned_us = clock_steady_us();
    return series_prune(self->path, self->keep_us, self->segment, err);
}

static bool catch_up_a_step(struct follower *self, struct error *err) {
    return (self->is_connected || reach_primary(self, POLL_PATIENCE_MS, err)) &&
           (self->writer.path != NULL || enrol(self, err)) && poll_server(self, err);
}

static bool step(struct follower *self, struct error *err) {
    if (!catch_up_a_step(self, err)) {
        return false;
    }
    if (self->has_base && (!self->has_been_answered || self->reported_code != 0)) {
        console_say(stdout, "Following again, with no gap");
    }
    self->has_been_answered = true;
    self->reported_code = 0;
    bool is_due = !self->has_base || (self->writer.header.end.time_us >= self->base_due_us && !is_behind(self));
    if (is_due && clock_steady_us() >= self->base_retry_us) {
        bool is_first = !self->has_base;
        if (!take_base(self, err)) {
            return false;
        }
        if (is_first) {
            console_say(stdout, "Following; press Ctrl-C to stop");
        }
    }
    return prune_if_due(self, err);
}

/* Gets ready to try again after a failed step. False if the follower must give up instead. */
static bool recover(struct follower *self, struct error *err) {
    bool is_servers = self->source.is_at_fault;
    self->source.is_at_fault = self->is_connected = false;
    self->arrived.size = 0;
    if (!is_servers) {
        return err->code == ERROR_INTERRUPTED;
    }
    if (err->code == ERROR_CHANGE_STREAM_HISTORY_LOST) {
        if (self->has_base) {
            console_say(stderr, "ebb: gap: no moment after %s can be restored, up to the next base; %s", show_end(self),
                        err->message);
        }
        segment_close(&self->writer);
        self->has_base = false;
        return true;
    }
    if (self->has_been_answered && err->code != self->reported_code) {
        console_say(stderr, "ebb: %s; trying again", err->message);
    }
    self->reported_code = err->code;
    if (err->code == ERROR_NOT_WRITABLE_PRIMARY && !self->has_been_answered) {
        return error_set(err, err->code,
                         "--follow needs the primary; name the set, as in mongodb://%s/?replicaSet=NAME",
                         remote_name(self->source.remote));
    }
    return self->has_been_answered;
}

/* A signal ends it early. */
static void pause_until(int64_t until_us) {
    int64_t left_us = until_us - clock_steady_us();
    if (left_us > 0 && !interrupts_seen()) {
        usleep((useconds_t)left_us);
    }
}

/* Fetches all that was acknowledged before the signal. */
static bool finish(struct follower *self, struct error *err) {
    uint64_t goal = UINT64_MAX;
    int64_t give_up_us = clock_steady_us() + STOP_PATIENCE_US;
    while (self->has_base && self->writer.header.end.number < goal && clock_steady_us() < give_up_us) {
        if (catch_up_a_step(self, err)) {
            goal = goal == UINT64_MAX ? self->head : goal;
            give_up_us = clock_steady_us() + STOP_PATIENCE_US;
        } else if (recover(self, err)) {
            usleep(RETRY_US);
        } else {
            return false;
        }
    }
    struct series series;
    if (!series_read(self->path, &self->arena, &series, err)) {
        return false;
    }
    const struct reach *latest = series_latest(&series);
    if (latest == NULL) {
        return error_set(err, ERROR_INTERRUPTED, "the backup was interrupted before it had a base");
    }
    if (!self->has_base || self->writer.header.end.number < goal) {
        console_say(stderr, "ebb: the server's last commits could not be fetched");
    }
    console_say(stdout, "Stopped. %s restores up to %s.", self->path, moment_show(&self->arena, latest->end_us));
    if (self->has_base) {
        console_say(stdout, "The same command goes on from there, if it is run within %s.",
                    figure_duration(&self->arena, min_int64(self->kept_s, INT32_MAX) * 1000));
    }
    return true;
}

bool follow(struct remote *remote, const char *path, int64_t keep_us, struct error *err) {
    struct follower self = {.source = {remote}, .path = path, .keep_us = keep_us};
    console_make_optional();
    bool ok = resume(&self, err);
    for (; ok && !interrupts_seen(); arena_reset(&self.arena)) {
        if (step(&self, err)) {
            pause_until(is_behind(&self) ? 0 : self.polled_us + POLL_US);
        } else if ((ok = recover(&self, err))) {
            pause_until(clock_steady_us() + RETRY_US);
        }
    }
    ok = ok && finish(&self, err);
    segment_close(&self.writer);
    buffer_free(&self.arrived);
    arena_free(&self.arena);
    return ok;
}
