/* Text for messages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes in the UTF-8 character at `text`, or 0 if it is malformed. */
size_t fl_utf8_length(const char *text, size_t available);

/* Copy `text`, writing control characters and bytes that are not UTF-8 as \xNN. Cuts to fit. */
void fl_escape(char *out, size_t capacity, const char *text);

/* A short string returned by value, for use inside a printf call: fl_size_text(n).text. */
typedef struct fl_phrase {
    char text[256];
} fl_phrase;

/* Cuts to fit. */
fl_phrase fl_phrase_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "1.5 GiB" */
fl_phrase fl_size_text(uint64_t bytes);

/* As "%.*g", but with a point whatever the host program's locale. */
fl_phrase fl_number_text(double number, int digits);

/* Finds the known name nearest to a mistyped one. Start with { .typed = NAME }. */
typedef struct fl_suggestion {
    const char *typed;
    const char *best;
    size_t distance;
    fl_phrase known;
} fl_suggestion;

void fl_suggestion_offer(fl_suggestion *suggestion, const char *name);
bool fl_suggestion_is_close(const fl_suggestion *suggestion);

/* "did you mean 'x'?" if a name is close, and otherwise "choose from: a, b, c". */
fl_phrase fl_suggestion_text(const fl_suggestion *suggestion);
