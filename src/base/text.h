/* base/text.h: UTF-8. */
#pragma once

#include "base/slice.h"

/* NULs are allowed. */
bool text_is_valid(struct slice text);
/* Replaces each byte that is not part of a character with '?', as after cutting text to a length. */
void text_repair(char *text);
