#include "cli/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

void *checked(void *pointer)
{
    if (pointer)
        return pointer;
    /* Workers may be running, so no exit handler may. */
    _exit(report_failure(FL_ERR_NO_MEMORY, &(fl_error){ "out of memory" }));
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

char *copy_text(const char *text)
{
    return checked(strdup(text));
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *grow(void *items, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? checked(reallocarray(items, count ? 2 * count : 1, size)) : items;
}

FILE *open_text(char **text)
{
    static size_t unused_size;
    return checked(open_memstream(text, &unused_size));
}

void close_text(FILE *stream)
{
    if (ferror(stream) | fclose(stream))
        checked(NULL);
}
