/* log/raft/entry.h: a job as an entry of Raft's log. The layout is part of the data format.
 *
 * An entry is its time (8 bytes), the size of its packed writes (4), flags (4), those writes, and zeros up to a
 * multiple of 8 bytes, which libraft insists on. */
#pragma once

#include <raft.h>

#include "log/apply/applier.h"

/* The caller gives the entry to libraft, or releases it with raft_free(). */
struct raft_buffer job_encode(const struct job *job);
/* Whether bytes from another member can be decoded. */
bool job_entry_is_sound(const struct raft_buffer *entry);
/* The caller releases the job with job_finish(). */
struct job *job_decode(const struct raft_buffer *entry, uint64_t index);
