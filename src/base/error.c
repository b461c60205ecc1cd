#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void error_fill(struct error *err, int code, const char *format, ...) {
    struct error filled = {.code = code, .is_unsupported = code == ERROR_NOT_IMPLEMENTED};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(filled.message, sizeof filled.message, format, arguments);
    va_end(arguments);
    text_repair(filled.message);
    *err = filled;
}
