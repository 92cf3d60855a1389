#include "readers/lines/detect.h"

#include "formats/json.h"
#include "readers/lines/framing.h"

#define COMPRESSED "?(.gz|.zst|.zstd)"

enum {
    INFLATED_BYTES = 256,
    LEAST_PERCENT_IN_WORDS = 85
};

static fl_span start_of(fl_detection *detection, const fl_match *file)
{
    const uint8_t *start = fl_detection_peek(detection, file, 0);
    return (fl_span){ start, start + detection->read_size };
}

static fl_compression compression_of(fl_detection *detection, const fl_match *file)
{
    fl_span start = start_of(detection, file);
    return fl_lines_compression(start.next, fl_span_size(start));
}

/* Once its source has been chosen, the claim only tells which files are to be read. */
static fl_claim settle(fl_detection *detection, fl_match *file, fl_claim claim, bool is_chosen)
{
    static const char *const names[] = {
        [FL_UNCOMPRESSED] = "none", [FL_GZIP] = "GZIP", [FL_ZSTD] = "Zstandard"
    };
    if (!is_chosen)
        return claim;
    file->compression = names[compression_of(detection, file)];
    return FL_CLAIM_BY_NAME;
}

static bool has_object_lines(fl_span start)
{
    start = fl_without_bom(start);
    const uint8_t *end = memchr(start.next, '\n', fl_span_size(start));
    return end && end - start.next >= 2 && end + 1 < start.end && *start.next == '{' &&
           end[end[-1] == '\r' ? -2 : -1] == '}' && end[1] == '{';
}

fl_claim fl_jsonl_claim(fl_detection *detection, fl_match *file)
{
    bool is_json = fl_is_named(detection, file->path, "*.json");
    if (is_json
            ? !has_object_lines(start_of(detection, file))
            : !fl_is_named(detection, file->path, "*.@(@(jsonl|ndjson)" COMPRESSED "|json.@(gz|zst|zstd))"))
        return FL_CLAIM_NONE;
    /* Otherwise it would be taken for a job. */
    if (is_json && file->depth == 0 && detection->path_count == 1 &&
        strcmp(file->path, detection->paths[0]) == 0)
        return FL_CLAIM_BY_CONTENT;
    return settle(detection, file,
                  fl_is_named(detection, file->path, "metadata.*") && file->depth > 0 ? FL_CLAIM_DEFAULT
                                                                                      : FL_CLAIM_AUXILIARY,
                  detection->source && detection->source->detect->claim == fl_jsonl_claim);
}

static bool is_letter(uint8_t byte)
{
    return byte >= 0x80 || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

bool fl_is_prose(fl_detection *detection, const fl_match *file)
{
    uint8_t inflated[INFLATED_BYTES];
    fl_span text = start_of(detection, file);
    if (compression_of(detection, file) == FL_GZIP)
        text =
            (fl_span){ inflated, inflated + (fl_detection_inflate(detection, file, inflated, sizeof inflated)
                                                 ? sizeof inflated
                                                 : 0) };
    size_t lines = 0, in_words = 0, gaps = 0, marks_of_lists = 0;
    for (const uint8_t *at = text.next; at < text.end; at++) {
        bool has_next = at + 1 < text.end;
        lines += *at != '\n' && (!has_next || at[1] == '\n');
        in_words += is_letter(*at) || *at == ' ' || *at == '\n' || *at == '\r';
        gaps += *at == ' ' || *at >= 0xe0; /* Some scripts have no spaces. */
        marks_of_lists += *at == '\t' || *at == '/' || (*at == '.' && has_next && is_letter(at[1]));
    }
    return lines > 0 && 100 * in_words >= LEAST_PERCENT_IN_WORDS * fl_span_size(text) && gaps >= 2 * lines &&
           2 * marks_of_lists < lines + gaps / 32;
}

fl_claim fl_text_claim(fl_detection *detection, fl_match *file)
{
    if (!fl_is_named(detection, file->path, "*.txt" COMPRESSED) ||
        (file->depth > 0 && fl_is_named(detection, file->path, "@(README|LICENSE|LICENCE|NOTICE)*")))
        return FL_CLAIM_NONE;
    bool is_chosen = detection->source && detection->source->detect->claim == fl_text_claim;
    if (file->depth == 0 || is_chosen)
        return settle(detection, file, FL_CLAIM_AUXILIARY, is_chosen);
    return compression_of(detection, file) == FL_ZSTD || fl_is_prose(detection, file) ? FL_CLAIM_DEFAULT
                                                                                      : FL_CLAIM_NONE;
}
