#include "storage/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "base/threads.h"
#include "storage/changes.h"
#include "storage/retry.h"

enum {
    PIECE_BYTES = 8 << 20,
    MOST_PIECES = 10000,
    BYTES_IN_FLIGHT = 64 << 20,
    FEWEST_IN_FLIGHT = 2
};

static fl_address address_of(fl_path path)
{
    return (fl_address){ path.name, -1, .environment = path.environment };
}

bool fl_upload_has_pieces(const fl_upload *upload)
{
    const fl_store *store;
    return upload->size > PIECE_BYTES && fl_store_of(upload->path.name, &store, NULL) == FL_OK &&
           store->pieces;
}

static fl_status scratch_status(int number, fl_error *err)
{
    return number == 0 ? FL_OK
                       : fl_fail(err, FL_ERR_IO, "its local copy cannot be read: %s", fl_strerror(number));
}

/* The bytes are released with free(), also after a failure. */
static fl_status read_piece(const fl_upload *upload, uint64_t offset, struct iovec *piece, fl_error *err)
{
    size_t got;
    if (!(piece->iov_base = malloc(piece->iov_len + 1)))
        return fl_fail_memory(err);
    int number = fl_read_at(upload->fd, piece->iov_base, piece->iov_len, offset, &got);
    return scratch_status(number == 0 && got < piece->iov_len ? ENODATA : number, err);
}

fl_status fl_upload_whole(const fl_upload *upload, fl_error *err)
{
    struct iovec bytes = { .iov_len = upload->size };
    bool is_mapped = upload->size > PIECE_BYTES;
    /* On a full tmpfs, reading a hole through a mapping raises SIGBUS. */
    fl_status status = is_mapped ? scratch_status(fl_reserve_at(upload->fd, upload->size, 0), err)
                                 : read_piece(upload, 0, &bytes, err);
    if (status == FL_OK && is_mapped &&
        (bytes.iov_base = mmap(NULL, bytes.iov_len, PROT_READ, MAP_SHARED, upload->fd, 0)) == MAP_FAILED)
        return scratch_status(errno, err);
    if (status == FL_OK)
        status = fl_put(upload->path.name, &bytes, 1, upload->path.environment, err);
    if (!is_mapped)
        free(bytes.iov_base);
    else if (bytes.iov_base)
        munmap(bytes.iov_base, bytes.iov_len);
    return status;
}

/* All but the last have one size, as some stores demand. */
static uint64_t piece_bytes(const fl_upload *upload)
{
    return fl_round_up((size_t)fl_divide_up((int64_t)upload->size, MOST_PIECES), PIECE_BYTES);
}

static fl_status send_piece(void *argument, int64_t index, fl_error *err)
{
    const fl_upload *upload = argument;
    const fl_path path = upload->path;
    uint64_t offset = (uint64_t)index * piece_bytes(upload);
    struct iovec piece = { .iov_len = FL_MIN(piece_bytes(upload), upload->size - offset) };
    fl_status status = read_piece(upload, offset, &piece, err);
    if (status == FL_OK)
        FL_RETRY(status, path.environment, path.name, upload->store,
                 upload->store->pieces->put(address_of(path), upload->id, (int)index + 1, piece,
                                            &upload->tags[index], err),
                 err);
    free(piece.iov_base);
    if (status == FL_OK && upload->on_sent &&
        fallocate(upload->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                  (off_t)piece.iov_len) == 0)
        upload->on_sent(upload->argument, piece.iov_len);
    return status;
}

fl_status fl_upload_send_pieces(fl_upload *upload, fl_error *err)
{
    const fl_path path = upload->path;
    upload->piece_count = fl_divide_up((int64_t)upload->size, (int64_t)piece_bytes(upload));
    upload->tags = fl_arena_new(&upload->arena, (size_t)upload->piece_count, sizeof *upload->tags);
    fl_status status = upload->tags ? fl_store_of(path.name, &upload->store, err) : fl_fail_memory(err);
    if (status == FL_OK)
        FL_RETRY(status, path.environment, path.name, upload->store,
                 upload->store->pieces->begin(address_of(path), &upload->arena, &upload->id, err), err);
    int threads = (int)FL_MAX(BYTES_IN_FLIGHT / piece_bytes(upload), FEWEST_IN_FLIGHT);
    return status == FL_OK ? fl_parallel_try(threads, upload->piece_count, send_piece, upload, err) : status;
}

fl_status fl_upload_complete(fl_upload *upload, fl_error *err)
{
    const fl_path path = upload->path;
    fl_status status;
    FL_RETRY(status, path.environment, path.name, upload->store,
             upload->store->pieces->complete(address_of(path), upload->id, upload->tags,
                                             (int)upload->piece_count, err),
             err);
    if (status == FL_OK)
        upload->id = NULL;
    return status;
}

static fl_status abandon(const fl_store *store, fl_path path, const char *id, fl_error *err)
{
    fl_status status;
    FL_RETRY(status, path.environment, path.name, store, store->pieces->abandon(address_of(path), id, err),
             err);
    return status;
}

static void abandon_own(void *argument, fl_environment *environment)
{
    fl_upload *upload = argument;
    abandon(upload->store, (fl_path){ environment, upload->path.name }, upload->id, &(fl_error){ 0 });
}

void fl_upload_end(fl_upload *upload)
{
    if (upload->id)
        fl_tidy_up(abandon_own, upload);
    fl_arena_free(&upload->arena);
}

fl_status fl_abandon_uploads(fl_path path, fl_error *err)
{
    const fl_store *store;
    fl_status status = fl_store_of(path.name, &store, err);
    return status == FL_OK && store->pieces ? abandon(store, path, NULL, err) : status;
}
