/* bin/ebbd/yaml_file.h: reads a YAML file of nested names as a flat list. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct setting {
    const char *name; /* "net.tls.mode" */
    const char *text; /* Quoted or not; a list is joined with commas. Empty if nothing stands under the name. */
    size_t line;
};

/* Adds a struct setting to `out`, which is in an arena, for each value of the file. No name comes twice. */
MUST_USE bool yaml_file_read(const char *path, struct buffer *out, struct error *err);
