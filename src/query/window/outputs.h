/* query/window/outputs.h: sets several fields of a document in one pass, where and as $addFields would. */
#pragma once

#include "base/buffer.h"
#include "doc/path.h"

/* A tree of the parts of the fields' paths. A zeroed one is empty. It lives in the arena that it is given. */
struct outputs {
    struct slice name;
    const struct value *value; /* NULL unless a path ends here. */
    struct buffer children;
};

/* Borrows the path, and `value`, which is read each time. Fails if the path is that of another, or inside it. */
MUST_USE bool outputs_add(struct outputs *outputs, const struct path *path, const struct value *value,
                          struct arena *arena, struct error *err);
/* A missing value removes its field. *out lives in the arena. */
MUST_USE bool outputs_apply(const struct outputs *outputs, struct slice document, struct arena *arena,
                            struct slice *out, struct error *err);
