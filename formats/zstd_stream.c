#include "formats/zstd_stream.h"

#include <string.h>

#include <zstd.h>
#include <zstd_errors.h>

#include "base/numbers.h"

/* What `zstd --long=31` writes, as large dumps of text often are. */
#define LARGEST_WINDOW_LOG 31

/* pzstd begins with a frame that is to be skipped. */
bool fl_is_zstd(const uint8_t *start, size_t size)
{
    uint32_t magic = 0;
    memcpy(&magic, start, FL_MIN(size, sizeof magic));
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

void fl_zstd_start(fl_zstd_stream *stream, fl_inflater *inflater, uint64_t file_size)
{
    fl_inflater_start(inflater, FL_ZSTD, file_size);
    *stream = (fl_zstd_stream){ stream->decoder ? stream->decoder : ZSTD_createDCtx() };
    if (!stream->decoder) {
        stream->is_out_of_memory = true;
        inflater->now.end = FL_INFLATE_UNREADABLE;
        return;
    }
    ZSTD_DCtx_reset(stream->decoder, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(stream->decoder, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
}

static bool refill(fl_zstd_stream *stream, fl_inflater *inflater)
{
    uint64_t offset = inflater->now.input_offset;
    size_t got = 0, wanted = FL_MIN(sizeof inflater->buffer, inflater->file_size - offset);
    if (wanted > 0 && !inflater->input.read(inflater->input.self, inflater->buffer, wanted, offset, &got))
        return false;
    inflater->now.input_offset += got;
    inflater->buffered = (uint32_t)got;
    stream->used = 0;
    return true;
}

static fl_inflate_end end_for(ZSTD_ErrorCode code)
{
    return code == ZSTD_error_checksum_wrong   ? FL_INFLATE_BAD_CHECKSUM
           : code == ZSTD_error_prefix_unknown ? FL_INFLATE_BAD_HEADER
                                               : FL_INFLATE_DAMAGED;
}

size_t fl_zstd_inflate(fl_zstd_stream *stream, fl_inflater *inflater, uint8_t *out, uint32_t size)
{
    ZSTD_outBuffer to = { .size = size };
    to.dst = out;
    while (to.pos < size && inflater->now.end == FL_INFLATE_RUNNING) {
        if (stream->used == inflater->buffered && !refill(stream, inflater)) {
            inflater->now.end = FL_INFLATE_UNREADABLE;
            break;
        }
        ZSTD_inBuffer from = { inflater->buffer, inflater->buffered, stream->used };
        size_t before = to.pos, result = ZSTD_decompressStream(stream->decoder, &to, &from);
        stream->is_out_of_memory = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation;
        if (ZSTD_isError(result))
            inflater->now.end = end_for(ZSTD_getErrorCode(result));
        else if (from.size == 0 && to.pos == before)
            inflater->now.end = stream->is_between_frames ? FL_INFLATE_FINISHED : FL_INFLATE_TRUNCATED;
        else
            stream->is_between_frames = result == 0;
        stream->used = (uint32_t)from.pos;
    }
    return to.pos;
}

void fl_zstd_free(fl_zstd_stream *stream)
{
    ZSTD_freeDCtx(stream->decoder);
}
