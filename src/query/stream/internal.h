/* query/stream/internal.h: the stages that make a change stream.
 *
 *     events.c  ->  images.c  ->  the user's stages  ->  delivery.c
 *
 * The planner moves a $match before the images if it reads none, so that what it drops is neither looked up nor
 * required. Rows pass one at a time, so each stage can ask the first about the event that it has in hand. */
#pragma once

#include "query/pipeline/stage.h"
#include "query/stream/stream.h"
#include "query/stream/token.h"

enum image_mode { IMAGE_OFF, IMAGE_WHEN_AVAILABLE, IMAGE_REQUIRED, IMAGE_LOOKUP };

struct change_stream {
    struct stage base;
    struct engine *engine;
    const char *scope;
    enum image_mode before_mode;
    enum image_mode after_mode;
    bool expands;
    bool splits;
    bool has_start; /* It does not start from the present. */

    struct token position; /* All up to here has left the first stage. */
    bool expects_event;    /* The position is a client's token, and its event has yet to be found. */
    bool is_over;
    int64_t woke_us; /* For history_await(). */
    struct history_scan *scan;
    struct history_item item; /* Of the current row. */
    struct value token;       /* Its _id. */
    uint8_t fragments_had;    /* Of the current row, before the stream was resumed. */

    /* delivery.c: */
    struct token delivered;
    struct token delivered_before;
    bool is_between_fragments;
};

extern const struct stage_type events_type;

void images_add(struct parser *parser, struct change_stream *stream);
void delivery_add(struct parser *parser, struct change_stream *stream);
