#include "readers/lines/framing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/json.h"
#include "formats/zstd_stream.h"
#include "readers/mixed_splits.h"

#define EXAMINED_BYTES (64 << 10)

typedef enum blanks {
    NONE,
    LINE_ENDS,
    WHITE_SPACE
} blanks;

static inline const uint8_t *skip_blanks(fl_span text, blanks kind)
{
    while (kind != NONE && text.next < text.end &&
           (*text.next == '\n' || *text.next == '\r' ||
            (kind == WHITE_SPACE && (*text.next == ' ' || *text.next == '\t'))))
        text.next++;
    return text.next;
}

static bool starts_with(fl_span text, const char *bytes, size_t size)
{
    return fl_span_size(text) >= size && memcmp(text.next, bytes, size) == 0;
}

/* Why a file that starts so has no lines to read; NULL if it may have. */
static const char *objection_to(fl_span start, blanks kind)
{
    if (starts_with(start, "\xff\xfe", 2) || starts_with(start, "\xfe\xff", 2))
        return "the file is in UTF-16 or UTF-32; save it as UTF-8";
    if (starts_with(start,
                    "\xfd"
                    "7zXZ",
                    6) ||
        (starts_with(start, "BZh", 3) && fl_span_size(start) >= 10 &&
         memcmp(start.next + 4, "1AY&SY", 6) == 0))
        return "the file is compressed with xz or bzip2; compress it with gzip or zstd instead";
    size_t size = fl_span_size(start);
    if (size > 1 && !memchr(start.next, '\n', size) && memchr(start.next, '\r', size - 1))
        return "the file's lines end in CR alone; save it with LF or CRLF";
    const uint8_t *first = skip_blanks(fl_without_bom(start), kind);
    return kind == WHITE_SPACE && first < start.end && *first == '['
               ? "the file starts with a JSON list, and not with an object on each line; `jq -c '.[]'` "
                 "makes lines of a list"
               : NULL;
}

/* The last line need not have an end. */
static inline uint32_t measure(fl_window *window, fl_phrase *fault, blanks kind)
{
    uint32_t size = 0;
    if (window->is_first) {
        fl_span start = fl_window_peek(window, 0, EXAMINED_BYTES);
        if (fl_span_size(start) > EXAMINED_BYTES)
            start.end = start.next + EXAMINED_BYTES;
        const char *objection = objection_to(start, kind);
        if (objection) {
            *fault = fl_phrase_of("%s", objection);
            return 0;
        }
        size = (uint32_t)(fl_span_size(start) - fl_span_size(fl_without_bom(start)));
    }
    bool has_begun = kind == NONE;
    for (fl_span next; size <= FL_LONGEST_RECORD && (next = fl_window_peek(window, size, 1)).next;
         size += (uint32_t)fl_span_size(next)) {
        const uint8_t *from = has_begun ? next.next : skip_blanks(next, kind);
        const uint8_t *end = memchr(from, '\n', (size_t)(next.end - from));
        if (end)
            return size + (uint32_t)(end + 1 - next.next);
        has_begun = from < next.end;
    }
    return has_begun || size > FL_LONGEST_RECORD ? size : 0;
}

/* Files that were joined have a byte order mark at the start of each. */
static inline const char *unwrap(fl_span *record, blanks kind)
{
    record->next = skip_blanks(fl_without_bom(*record), kind);
    *record = fl_without_bom(*record);
    record->end -= record->end > record->next && record->end[-1] == '\n';
    record->end -= record->end > record->next && record->end[-1] == '\r';
    return NULL;
}

static uint32_t measure_json(fl_window *window, fl_phrase *fault)
{
    return measure(window, fault, WHITE_SPACE);
}

static uint32_t measure_text(fl_window *window, fl_phrase *fault)
{
    return measure(window, fault, LINE_ENDS);
}

static uint32_t measure_any(fl_window *window, fl_phrase *fault)
{
    return measure(window, fault, NONE);
}

static const char *unwrap_json(fl_span *record)
{
    return unwrap(record, WHITE_SPACE);
}

static const char *unwrap_text(fl_span *record)
{
    return unwrap(record, LINE_ENDS);
}

static const char *unwrap_any(fl_span *record)
{
    return unwrap(record, NONE);
}

/* Text may begin like a ZLIB stream, as "x^2" does. */
fl_compression fl_lines_compression(const uint8_t *start, size_t size)
{
    return fl_is_zstd(start, size)                     ? FL_ZSTD
           : fl_compression_of(start, size) == FL_GZIP ? FL_GZIP
                                                       : FL_UNCOMPRESSED;
}

const fl_container fl_container_json_lines = { "jsonl", .measure = measure_json, .shortest_record = 1,
                                               .compression_of = fl_lines_compression,
                                               .unwrap = unwrap_json };
const fl_container fl_container_text_lines = { "text", .measure = measure_text, .shortest_record = 1,
                                               .compression_of = fl_lines_compression,
                                               .unwrap = unwrap_text };
const fl_container fl_container_all_lines = { "text-with-empty", .measure = measure_any, .shortest_record = 1,
                                              .compression_of = fl_lines_compression, .unwrap = unwrap_any };

static void describe_line(const fl_source *source, int64_t row, char *text, size_t capacity)
{
    const fl_record_index *index = ((const fl_record_source *)source)->index;
    if (row < 0 || row >= index->rows) {
        fl_record_index_describe(index, row, text, capacity);
        return;
    }
    const fl_chunk *chunk = fl_record_index_find(index, row);
    snprintf(text, capacity, "%s, %sline %" PRId64, chunk->file->object->path,
             index->storage.container == &fl_container_all_lines ? "" : "non-empty ",
             chunk->first_record + row - chunk->first_row + 1);
}

fl_status fl_line_source_open(fl_record_source *self, const fl_container *container, fl_texts patterns,
                              bool mixes_splits, fl_record_filler fill, fl_environment *environment,
                              fl_error *err)
{
    fl_status status = fl_record_source_open(self, container, patterns, fill, environment, err);
    self->reader.describe = describe_line;
    return status == FL_OK && !mixes_splits ? fl_refuse_mixed_splits(patterns, &self->index->listing, err)
                                            : status;
}
