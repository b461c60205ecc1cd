/* The last stage: sees that an event still has its token and fits into a reply, and splits it if that was asked for. */
#include "query/stream/internal.h"

/* For a fragment's _id and splitEvent. */
enum { FRAGMENT_OVERHEAD = 128 };

struct delivery_stage {
    struct stage base;
    struct change_stream *stream;
    /* Of an event that is being split. It is copied to the scratch arena, so it outlasts a pause. */
    struct fields rest;
    int fragments_done;
    int fragment_count;
};

/* Takes fields until the next would not fit, and at least one. `out` may be NULL. False if there are none. */
static bool take_fragment(struct fields *rest, struct builder *out) {
    size_t size = 0;
    struct field field;
    for (struct fields ahead = *rest; fields_next(&ahead, &field); *rest = ahead) {
        if (slice_is(field.name, "_id")) {
            continue;
        }
        size_t field_size = (size_t)(ahead.next - rest->next);
        if (size > 0 && size + field_size > STREAM_EVENT_SIZE_MAX - FRAGMENT_OVERHEAD) {
            break;
        }
        size += field_size;
        if (out != NULL) {
            builder_add_field(out, field.name, field.value);
        }
    }
    return size > 0;
}

static void begin_splitting(struct delivery_stage *stage, struct slice event) {
    stage->rest = fields_of(arena_copy(&stage->base.scratch, event));
    stage->fragment_count = 0;
    for (struct fields counted = stage->rest; take_fragment(&counted, NULL);) {
        stage->fragment_count++;
    }
    for (stage->fragments_done = 0;
         stage->fragments_done < stage->stream->fragments_had && stage->fragments_done + 1 < stage->fragment_count;
         stage->fragments_done++) {
        take_fragment(&stage->rest, NULL);
    }
    stage->stream->is_between_fragments = true;
}

/* The last fragment has the token of the whole event. */
static struct slice next_fragment(struct delivery_stage *stage) {
    struct change_stream *stream = stage->stream;
    stream->is_between_fragments = ++stage->fragments_done < stage->fragment_count;
    stream->delivered = stream->position;
    if (stream->is_between_fragments) {
        stream->delivered.part = (uint8_t)stage->fragments_done;
    }
    struct builder out = builder_document(&stage->base.scratch);
    builder_add(&out, "_id", token_value(stream->delivered, &stage->base.scratch));
    builder_open_document(&out, "splitEvent");
    builder_add(&out, "fragment", value_int32(stage->fragments_done));
    builder_add(&out, "of", value_int32(stage->fragment_count));
    builder_close(&out);
    take_fragment(&stage->rest, &out);
    return builder_finish(&out);
}

static bool delivery_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct delivery_stage *stage = (struct delivery_stage *)source;
    struct change_stream *stream = stage->stream;
    stream->delivered_before = stream->delivered;
    if (!stream->is_between_fragments) {
        if (!stage_pull(&stage->base, op, out, err)) {
            return false;
        }
        if (row_is_end(*out)) {
            return true;
        }
        if (!value_identical(document_get(out->document, "_id"), stream->token)) {
            return error_set(err, ERROR_CHANGE_STREAM_FATAL,
                             "the pipeline has changed an event's _id, without which the stream cannot be resumed");
        }
        stream->delivered = stream->position;
        stream->woke_us = 0; /* The stream had an event, so its next wait need not rest first (history_await()). */
        if (stream->splits && out->document.size > STREAM_EVENT_SIZE_MAX) {
            begin_splitting(stage, out->document);
        }
    }
    if (stream->is_between_fragments) {
        *out = row_derived(next_fragment(stage));
    }
    return out->document.size <= STREAM_EVENT_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE,
                     "an event has %zu bytes, and may have %d; leave out fields, or end the pipeline with "
                     "$changeStreamSplitLargeEvent",
                     out->document.size, STREAM_EVENT_SIZE_MAX);
}

void delivery_add(struct parser *parser, struct change_stream *stream) {
    static const struct stage_type type = {.source = {.next = delivery_next, .explain = stage_explain}};
    struct delivery_stage *stage = STAGE_ADD(parser, &type, struct delivery_stage);
    stage->base.name = "$changeStreamDelivery";
    stage->base.spec = value_document(document_empty());
    stage->stream = stream;
}

/* Where the stream has found nothing later, a batch ends at its last event, as programs expect. */
static struct token token_after(const struct change_stream *stream, int64_t count, bool holds_row) {
    if (holds_row) {
        return stream->delivered_before;
    }
    bool ends_at_event = count > 0 && stream->position.part == TOKEN_BEYOND &&
                         stream->position.place.time == stream->delivered.place.time;
    return stream->is_between_fragments || ends_at_event ? stream->delivered : stream->position;
}

bool change_stream_end_batch(struct change_stream *stream, int64_t count, bool holds_row, struct arena *arena,
                             struct value *token, struct error *err) {
    struct token reached = token_after(stream, count, holds_row);
    *token = token_value(reached, arena);
    return history_sync_through(stream->engine, reached.place.time, err);
}
