#include "store/events.h"

#include "store/internal.h"

void store_batch_append(struct store_batch *batch, struct slice event) {
    store_le32(buffer_extend(&batch->events, sizeof(uint32_t)), (uint32_t)event.size);
    buffer_add(&batch->events, event);
    batch->event_count++;
}

bool store_batch_has_events(const struct store_batch *batch) {
    return batch->event_count > 0;
}

void store_batch_stamp(struct store_batch *batch, uint64_t time) {
    struct slice rest = buffer_slice(&batch->events);
    for (uint32_t number = 0; number < batch->event_count; number++) {
        struct slice event = slice_of(rest.data + sizeof(uint32_t), load_le32(rest.data));
        store_batch_put(batch, STORE_EVENTS_TABLE, STORE_EVENT_KEY(time, number), event);
        rest = slice_after(rest, sizeof(uint32_t) + event.size);
    }
    batch->events.size = 0;
    batch->event_count = 0;
}
