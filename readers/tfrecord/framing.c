#include "readers/tfrecord/framing.h"

#include "formats/example.h"
#include "formats/tfrecord.h"
#include "readers/records/boundaries.h"

_Static_assert(FL_EXAMPLE_SLACK <= FL_RECORD_SLACK, "an Example is parsed where it lies");

static inline uint32_t measure_frame(fl_window *window, fl_phrase *fault)
{
    fl_span header = fl_window_peek(window, 0, FL_FRAME_HEADER);
    uint32_t size = fl_span_size(header) >= FL_FRAME_HEADER ? fl_frame_size(header.next) : 0;
    if (size == 0)
        *fault = fl_frame_fault(header.next, fl_span_size(header), window->is_first);
    return size;
}

static void find_frames(fl_window *window, fl_boundaries *found)
{
    fl_find_boundaries_with(measure_frame, FL_FRAME_OVERHEAD, window, found);
}

static const char *unwrap_frame(fl_span *record)
{
    /* Indexing checked the length against its checksum, so it need only be the same still. */
    size_t size = fl_span_size(*record) - FL_FRAME_OVERHEAD;
    if (fl_frame_payload_size(record->next) != size)
        return "the record's length is not what the index says";
    *record = (fl_span){ record->next + FL_FRAME_HEADER, record->next + FL_FRAME_HEADER + size };
    return fl_frame_checksum_follows(record->next, size) ? NULL : "the record's data fails its checksum";
}

const fl_container fl_container_tfrecord = {
    .name = "tfrecord",
    .has_checksums = true,
    .measure = measure_frame,
    .shortest_record = FL_FRAME_OVERHEAD,
    .find_boundaries = find_frames,
    .compression_of = fl_tfrecord_compression,
    .unwrap = unwrap_frame,
};

static bool is_header(const uint8_t *bytes)
{
    return bytes && fl_frame_checksum_follows(bytes, sizeof(uint64_t));
}

/* A TFRecord file may have any name, so its first bytes decide. */
fl_claim fl_tfrecord_claim(fl_detection *detection, fl_match *file)
{
    uint8_t inflated[FL_FRAME_HEADER];
    bool is_plain = is_header(fl_detection_peek(detection, file, FL_FRAME_HEADER));
    const char *compression =
        is_plain ? "none" : fl_detection_inflate(detection, file, inflated, sizeof inflated);
    if (is_plain || (compression && is_header(inflated))) {
        file->compression = compression;
        return FL_CLAIM_BY_CONTENT;
    }
    if (fl_is_named(detection, file->path, "*.tfrec*") && !fl_is_side_file(detection, file->path))
        return FL_CLAIM_BY_NAME;
    return file->depth == 0 ? FL_CLAIM_DEFAULT : FL_CLAIM_NONE;
}
