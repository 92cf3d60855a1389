/* Memory for a command that has nothing to undo: when it runs out, the command says so and exits. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* Zeroed. */
void *allocate(size_t count, size_t size);
char *copy_text(const char *text);
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Make room in an array of `count` items for one more. It must only ever have grown by this function. */
void *grow(void *items, size_t count, size_t size);

/* A stream whose text is in `*text`, to be freed, once it has been closed by close_text(). */
FILE *open_text(char **text);
void close_text(FILE *stream);

/* `pointer`, which a failed allocation has not made NULL. */
void *checked(void *pointer) __attribute__((returns_nonnull));
