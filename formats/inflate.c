#include "formats/inflate.h"

#include <dlfcn.h>
#include <string.h>

#include "base/numbers.h"

fl_compression fl_compression_of(const uint8_t *start, size_t size)
{
    if (size < 2)
        return FL_UNCOMPRESSED;
    if (start[0] == 0x1f && start[1] == 0x8b)
        return FL_GZIP;
    bool is_deflate = (start[0] & 0x8f) == 8, needs_dictionary = start[1] & 0x20;
    return is_deflate && !needs_dictionary && (start[0] << 8 | start[1]) % 31 == 0 ? FL_ZLIB
                                                                                   : FL_UNCOMPRESSED;
}

static void read_from(fl_inflater *inflater, uint64_t offset, bool is_at_header)
{
    size_t got, wanted = FL_MAX(inflater->step, is_at_header ? FL_LONGEST_GZIP_HEADER : 0);
    wanted = FL_MIN(wanted, inflater->file_size - offset);
    if (!inflater->input.read(inflater->input.self, inflater->buffer, wanted, offset, &got))
        inflater->now.end = FL_INFLATE_UNREADABLE;
    inflater->now.input_offset = offset + got;
    inflater->now.state.next_in = inflater->buffer;
    inflater->now.state.avail_in = inflater->buffered = (uint32_t)got;
}

/*
 * ISA-L takes in a few bytes beyond a member's end. Before 2.32 it keeps them as bits. From then on it steps
 * `next_in` back, out of the buffer if they came in an earlier one. So only its counts are believed.
 */
static void return_to_member_end(fl_inflater *inflater)
{
    struct inflate_state *state = &inflater->now.state;
    uint32_t unused = state->avail_in + (uint32_t)state->read_in_length / 8;
    if (unused > inflater->buffered) {
        read_from(inflater, inflater->now.input_offset - unused, true);
    } else {
        state->next_in = inflater->buffer + (inflater->buffered - unused);
        state->avail_in = unused;
    }
}

void fl_inflater_start(fl_inflater *inflater, fl_compression compression, uint64_t file_size)
{
    inflater->file_size = file_size;
    inflater->step = sizeof inflater->buffer;
    inflater->buffered = 0;
    memset(&inflater->now, 0, offsetof(fl_bookmark, state.tmp_out_buffer));
    isal_inflate_init(&inflater->now.state);
    inflater->now.state.crc_flag = compression == FL_GZIP ? ISAL_GZIP : ISAL_ZLIB;
}

/* Zeros after a member are padding, as tape and block devices leave it. */
static void start_next_member(fl_inflater *inflater)
{
    fl_bookmark *now = &inflater->now;
    struct inflate_state *state = &now->state;
    return_to_member_end(inflater);
    do {
        while (state->avail_in > 0 && *state->next_in == 0) {
            state->next_in++;
            state->avail_in--;
        }
        if (state->avail_in < FL_LONGEST_GZIP_HEADER && now->input_offset < inflater->file_size)
            read_from(inflater, now->input_offset - state->avail_in, true);
    } while (now->end == FL_INFLATE_RUNNING && state->avail_in > 0 && *state->next_in == 0);
    if (now->end == FL_INFLATE_RUNNING && state->avail_in == 0)
        now->end = now->input_offset == inflater->file_size ? FL_INFLATE_FINISHED : FL_INFLATE_TRUNCATED;
    isal_inflate_reset(state);
}

static void inflate_some(fl_inflater *inflater)
{
    struct inflate_state *state = &inflater->now.state;
    uint32_t input_before = state->avail_in, room_before = state->avail_out;
    int code = isal_inflate(state);
    bool is_stuck = state->avail_in == input_before && state->avail_out == room_before &&
                    state->block_state != ISAL_BLOCK_FINISH;
    if (code == ISAL_INCORRECT_CHECKSUM)
        inflater->now.end = FL_INFLATE_BAD_CHECKSUM;
    else if (code == ISAL_INVALID_WRAPPER || code == ISAL_UNSUPPORTED_METHOD)
        inflater->now.end = FL_INFLATE_BAD_HEADER;
    else if (code != ISAL_DECOMP_OK)
        inflater->now.end = FL_INFLATE_DAMAGED;
    else if (is_stuck)
        inflater->now.end = input_before > 0 ? FL_INFLATE_DAMAGED : FL_INFLATE_TRUNCATED;
}

size_t fl_inflate(fl_inflater *inflater, uint8_t *out, uint32_t size)
{
    struct inflate_state *state = &inflater->now.state;
    state->next_out = out;
    state->avail_out = size;
    while (state->avail_out > 0 && inflater->now.end == FL_INFLATE_RUNNING) {
        if (state->block_state == ISAL_BLOCK_FINISH) {
            uint32_t room = state->avail_out;
            start_next_member(inflater);
            state->next_out = out + (size - room);
            state->avail_out = room;
            continue;
        }
        if (state->avail_in == 0)
            read_from(inflater, inflater->now.input_offset, inflater->now.input_offset == 0);
        if (inflater->now.end == FL_INFLATE_RUNNING)
            inflate_some(inflater);
    }
    /* ISA-L works ahead. What it had before a fault is handed out, however the reads were cut. */
    size_t got = size - state->avail_out;
    int32_t held = FL_MIN(state->tmp_out_valid - state->tmp_out_processed, (int32_t)state->avail_out);
    if (held > 0) {
        memcpy(out + got, state->tmp_out_buffer + state->tmp_out_processed, (size_t)held);
        state->tmp_out_processed += held;
        got += (size_t)held;
    }
    return got;
}

const char *fl_inflater_fault(const fl_inflater *inflater)
{
    static const char *const faults[] = {
        [FL_INFLATE_TRUNCATED] = "the file is truncated: its compressed stream has no end",
        [FL_INFLATE_DAMAGED] = "the compressed stream is damaged, so the rest of the file cannot be read",
        [FL_INFLATE_BAD_CHECKSUM] = "the compressed stream fails its checksum",
        [FL_INFLATE_BAD_HEADER] =
            "a compressed stream should start here, but its header is damaged or missing",
        [FL_INFLATE_UNREADABLE] = "the file cannot be read",
    };
    return (size_t)inflater->now.end < FL_COUNT_OF(faults) ? faults[inflater->now.end] : NULL;
}

size_t fl_bookmark_size(const fl_bookmark *bookmark)
{
    _Static_assert(offsetof(fl_bookmark, state.tmp_out_buffer) + sizeof bookmark->state.tmp_out_buffer + 8 >
                       sizeof *bookmark,
                   "the history is the last member of ISA-L's state");
    size_t history = FL_MIN((size_t)bookmark->state.tmp_out_valid, sizeof bookmark->state.tmp_out_buffer);
    return offsetof(fl_bookmark, state.tmp_out_buffer) + history;
}

void fl_inflater_mark(const fl_inflater *inflater, fl_bookmark *bookmark)
{
    memcpy(bookmark, &inflater->now, fl_bookmark_size(&inflater->now));
    bookmark->input_offset -= bookmark->state.avail_in;
    bookmark->state.avail_in = bookmark->state.avail_out = 0;
    bookmark->state.next_in = bookmark->state.next_out = NULL;
}

void fl_inflater_resume(fl_inflater *inflater, const fl_bookmark *bookmark, uint64_t file_size)
{
    inflater->file_size = file_size;
    inflater->step = sizeof inflater->buffer;
    inflater->buffered = 0;
    memcpy(&inflater->now, bookmark, fl_bookmark_size(bookmark));
}

const char *fl_bookmark_library(void)
{
    Dl_info library;
    return dladdr((void *)isal_inflate, &library) ? library.dli_fname : NULL;
}
