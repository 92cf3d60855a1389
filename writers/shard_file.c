/*
 * A compressed stream is deflated in blocks of a fixed size, so that threads can share them and the bytes do
 * not depend on how many there are. It uses zlib because ISA-L's output varies with the CPU.
 */
#include "writers/shard_file.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/numbers.h"
#include "base/threads.h"

enum {
    PLAIN_WRITE_BYTES = 256 << 10, /* Still in the CPU's cache when it is written. */
    BLOCK_BYTES = 256 << 10,
    DEFLATED_CAPACITY = BLOCK_BYTES + BLOCK_BYTES / 8,
    BLOCKS_PER_WORKER = 4,
    MOST_BLOCKS = 128,
    MEMORY_LEVEL = 8
};

typedef struct block {
    const uint8_t *bytes;
    size_t size, deflated_size; /* The second is 0 if memory ran out. */
    bool is_gzip;
    uint32_t checksum;
    uint8_t deflated[DEFLATED_CAPACITY];
} block;

static void deflate_block(void *blocks, int64_t index)
{
    block *self = (block *)blocks + index;
    z_stream stream = { .next_in = self->bytes,
                        .avail_in = (uInt)self->size,
                        .next_out = self->deflated,
                        .avail_out = sizeof self->deflated };
    self->deflated_size = 0;
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return;
    if (deflate(&stream, Z_SYNC_FLUSH) == Z_OK)
        self->deflated_size = stream.total_out;
    deflateEnd(&stream);
    self->checksum = (uint32_t)(self->is_gzip ? crc32_z(0, self->bytes, self->size)
                                              : adler32_z(1, self->bytes, self->size));
}

static size_t round_bytes(const fl_shard_file *file)
{
    return (size_t)FL_MIN(file->workers * BLOCKS_PER_WORKER, MOST_BLOCKS) * BLOCK_BYTES;
}

static fl_status deflate_round(fl_shard_file *file, const uint8_t *bytes, size_t size, fl_error *err)
{
    bool is_gzip = file->compression == FL_GZIP;
    int64_t count = fl_divide_up((int64_t)size, BLOCK_BYTES);
    block *blocks = malloc((size_t)count * sizeof *blocks);
    if (!blocks)
        return fl_fail_memory(err);
    for (size_t i = 0, at = 0; at < size; i++, at += BLOCK_BYTES) {
        blocks[i].bytes = bytes + at;
        blocks[i].size = FL_MIN(size - at, BLOCK_BYTES);
        blocks[i].is_gzip = is_gzip;
    }
    fl_parallel_for(file->workers, count, deflate_block, blocks);
    fl_status status = FL_OK;
    for (const block *one = blocks; one < blocks + count && status == FL_OK; one++) {
        status = one->deflated_size ? fl_draft_append(&file->draft, one->deflated, one->deflated_size, err)
                                    : fl_fail_memory(err);
        if (status == FL_OK)
            file->checksum = (uint32_t)(is_gzip ? crc32_combine : adler32_combine)(
                file->checksum, one->checksum, (z_off_t)one->size);
    }
    free(blocks);
    return status;
}

static fl_status write_pending(fl_shard_file *file, size_t size, fl_error *err)
{
    fl_buffer *pending = &file->pending;
    if (size == 0)
        return FL_OK;
    fl_status status = FL_OK;
    if (file->compression == FL_UNCOMPRESSED)
        status = fl_draft_append(&file->draft, pending->bytes, size, err);
    else
        for (size_t at = 0; at < size && status == FL_OK; at += round_bytes(file))
            status = deflate_round(file, pending->bytes + at, FL_MIN(size - at, round_bytes(file)), err);
    file->stream_size += size;
    pending->size -= size;
    memmove(pending->bytes, pending->bytes + size, pending->size);
    return status;
}

fl_status fl_shard_file_open(fl_shard_file *file, fl_ledger *ledger, int64_t index, const char *path,
                             fl_error *err)
{
    /* With no name and no time. */
    static const uint8_t gzip_header[] = { 0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 };
    static const uint8_t zlib_header[] = { 0x78, 0x9c };
    file->stream_size = 0;
    file->checksum = file->compression == FL_ZLIB;
    fl_status status = fl_draft_open(&file->draft, ledger, index, path, err);
    if (status != FL_OK || file->compression == FL_UNCOMPRESSED)
        return status;
    return file->compression == FL_GZIP ? fl_draft_append(&file->draft, gzip_header, sizeof gzip_header, err)
                                        : fl_draft_append(&file->draft, zlib_header, sizeof zlib_header, err);
}

fl_status fl_shard_file_drain(fl_shard_file *file, fl_error *err)
{
    size_t size = file->pending.size;
    if (file->compression == FL_UNCOMPRESSED)
        return size < PLAIN_WRITE_BYTES ? FL_OK : write_pending(file, size, err);
    return write_pending(file, size - size % round_bytes(file), err);
}

fl_status fl_shard_file_end(fl_shard_file *file, fl_error *err)
{
    static const uint8_t empty_last_block[] = { 3, 0 };
    fl_status status = write_pending(file, file->pending.size, err);
    if (status != FL_OK || file->compression == FL_UNCOMPRESSED)
        return status;
    const uint32_t gzip_trailer[] = { file->checksum, (uint32_t)file->stream_size };
    const uint32_t zlib_trailer = __builtin_bswap32(file->checksum);
    status = fl_draft_append(&file->draft, empty_last_block, sizeof empty_last_block, err);
    if (status != FL_OK)
        return status;
    return file->compression == FL_GZIP
               ? fl_draft_append(&file->draft, gzip_trailer, sizeof gzip_trailer, err)
               : fl_draft_append(&file->draft, &zlib_trailer, sizeof zlib_trailer, err);
}

void fl_shard_file_free(fl_shard_file *file)
{
    fl_draft_discard(&file->draft);
    free(file->pending.bytes);
}
