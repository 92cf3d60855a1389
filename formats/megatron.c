#include "formats/megatron.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

typedef struct __attribute__((packed)) stored_header {
    char magic[9];
    uint64_t version;
    uint8_t type;
    uint64_t sequences, document_starts;
} stored_header;

_Static_assert(sizeof(stored_header) == FL_MEGATRON_HEADER_BYTES, "it is read as it lies");

static const char magic[9] = "MMIDIDX";

/* Their codes count from 1. */
static const fl_dtype types[] = { FL_U8, FL_I8, FL_I16, FL_I32, FL_I64, FL_F64, FL_F32, FL_U16 };

bool fl_is_megatron_index(const uint8_t *start, size_t size)
{
    return size >= sizeof magic && memcmp(start, magic, sizeof magic) == 0;
}

fl_status fl_megatron_parse(const uint8_t *start, uint64_t file_size, fl_megatron_header *out, fl_error *err)
{
    stored_header stored;
    if (!fl_is_megatron_index(start, FL_MIN(file_size, sizeof stored)))
        return fl_fail(err, FL_ERR_DATA, "it does not start with MMIDIDX, as Megatron's index does");
    if (file_size < sizeof stored)
        return fl_fail(err, FL_ERR_DATA, "the file is cut short; fetch it again");
    memcpy(&stored, start, sizeof stored);
    if (stored.version != 1)
        return fl_fail(err, FL_ERR_DATA, "it has version %" PRIu64 " of Megatron's index, and only 1 is read",
                       stored.version);
    if (stored.type < 1 || stored.type > FL_COUNT_OF(types))
        return fl_fail(err, FL_ERR_DATA, "its tokens have the type %d, which is none of Megatron's",
                       stored.type);
    uint64_t room = file_size - sizeof stored;
    if (stored.sequences > room / 12 || stored.document_starts > (room - 12 * stored.sequences) / 8)
        return fl_fail(err, FL_ERR_DATA,
                       "the file is cut short: it has no room for its %" PRIu64 " sequences; fetch it again",
                       stored.sequences);
    /* A multimodal file ends in a byte for each sequence. */
    uint64_t rest = room - 12 * stored.sequences - 8 * stored.document_starts;
    if (stored.document_starts == 0 || (rest != 0 && rest != stored.sequences))
        return fl_fail(err, FL_ERR_DATA, "its header does not agree with its size; fetch or write it again");
    *out = (fl_megatron_header){ types[stored.type - 1], (int64_t)stored.sequences,
                                 (int64_t)stored.document_starts - 1, fl_dtype_size(types[stored.type - 1]) };
    return FL_OK;
}

static uint8_t code_of(fl_dtype dtype)
{
    uint8_t code = FL_COUNT_OF(types);
    while (code > 0 && types[code - 1] != dtype)
        code--;
    return code;
}

bool fl_megatron_holds(fl_dtype dtype)
{
    return code_of(dtype) > 0;
}

void fl_megatron_write_header(const fl_megatron_header *header, uint8_t out[FL_MEGATRON_HEADER_BYTES])
{
    stored_header stored = { "", 1, code_of(header->dtype), (uint64_t)header->sequences,
                             (uint64_t)header->documents + 1 };
    memcpy(stored.magic, magic, sizeof magic);
    memcpy(out, &stored, sizeof stored);
}
