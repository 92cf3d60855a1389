#include "formats/jpeg_huffman.h"

/* This header declares the hook. Without it libjpeg's own decoder serves, and CMake warns of that. */
#if __has_include(<jpegint.h>)
#include <endian.h>
#include <stdint.h>
#include <string.h>

#include <jpegint.h>

#include "base/numbers.h"

enum {
    INDEX_BITS = 10,
    LONGEST_CODE = 16,
    LAST_COEFFICIENT = DCTSIZE2 - 1,
    /* A symbol and its value take under four bytes, so this is more than one MCU can read. */
    PADDING = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 16,
    UNSTUFFED_AT_ONCE = 8 << 10
};

/* What a code means. */
typedef struct symbol {
    uint8_t length;  /* Of the code and the value after it. In an index, 0 for a code that is too long. */
    uint8_t advance; /* From the last coefficient to this one. The end of a block jumps past them all. */
    uint16_t mask;   /* Of the value's bits. */
} symbol;

/* Most AC codes are short enough for one look-up to give two. A lone one is a `second` that advances by 0. */
typedef struct symbol_pair {
    symbol second; /* Its length covers both. */
    uint8_t first_length, first_advance;
    int16_t first_value;
} symbol_pair;

typedef struct code_table {
    symbol index[1 << INDEX_BITS];
    const symbol_pair *pairs; /* Indexed likewise, in an AC table. */
    /* By length: the first code beyond those in use, and what turns a code into a place in `meanings`. */
    int32_t end[LONGEST_CODE + 1], offset[LONGEST_CODE + 1];
    const uint8_t *meanings;
} code_table;

typedef struct bit_reader {
    const uint8_t *next;
    uint64_t bits; /* From the top. At least INDEX_BITS are valid. */
    unsigned count;
} bit_reader;

typedef struct scan {
    bit_reader reader;
    uint8_t *unstuffed, *unstuffed_end; /* The data since the last restart, as far as it has been needed. */
    bool at_marker, ran_out;
    unsigned until_restart;
    JDIMENSION column, first_column, end_column; /* In MCUs: the next, and those that the region needs. */
    const code_table *dc[MAX_COMPS_IN_SCAN], *ac[MAX_COMPS_IN_SCAN];
    unsigned last_dc[MAX_COMPS_IN_SCAN];
} scan;

/* A damaged block can run past its last coefficient. As in libjpeg, the value then lands on that one. */
static const uint8_t zigzag[3 * DCTSIZE2] = {
    0,  1,  8,  16, 9,  2,  3,  10,
    17, 24, 32, 25, 18, 11, 4,  5,
    12, 19, 26, 33, 40, 48, 41, 34,
    27, 20, 13, 6,  7,  14, 21, 28,
    35, 42, 49, 56, 57, 50, 43, 36,
    29, 22, 15, 23, 30, 37, 44, 51,
    58, 59, 52, 45, 38, 31, 39, 46,
    53, 60, 61, 54, 47, 55, 62, [LAST_COEFFICIENT... 3 * DCTSIZE2 - 1] = LAST_COEFFICIENT,
};

static symbol symbol_of(int code_length, uint8_t meaning)
{
    int zeros = meaning >> 4, size = meaning & 15;
    bool ends_block = size == 0 && zeros != 15;
    return (symbol){ (uint8_t)(code_length + size), (uint8_t)(ends_block ? DCTSIZE2 : zeros + 1),
                     (uint16_t)((1 << size) - 1) };
}

/* jpeg_start_decompress() has checked that the codes fit their lengths. */
static void build_table(code_table *table, const JHUFF_TBL *definition)
{
    symbol *next = table->index;
    table->meanings = definition->huffval;
    for (int length = 1, code = 0, place = 0; length <= LONGEST_CODE; length++, code *= 2) {
        table->offset[length] = place - code;
        for (int i = 0; i < definition->bits[length]; i++, code++, place++) {
            symbol entry = symbol_of(length, definition->huffval[place]);
            for (int copies = (1 << INDEX_BITS) >> length; copies > 0; copies--)
                *next++ = entry;
        }
        table->end[length] = code;
    }
    memset(next, 0, (size_t)(table->index + FL_COUNT_OF(table->index) - next) * sizeof *next);
}

/* `bits` end with the value's. The lower half of their range stands for the negative values. */
static inline int value_of(unsigned bits, unsigned mask)
{
    unsigned raw = bits & mask;
    return (int)raw - (int)(mask & -(unsigned)(2 * raw < mask));
}

static inline symbol_pair alone(symbol only)
{
    return (symbol_pair){ { only.length, 0, only.mask }, only.length, only.advance };
}

/* The entries that start with one code and value lie together, and those with a short second code come first.
 */
static void build_pairs(symbol_pair *pairs, const code_table *table)
{
    for (unsigned bits = 0; bits < 1 << INDEX_BITS;) {
        symbol first = table->index[bits];
        int rest = first.length > 0 ? FL_MAX(INDEX_BITS - first.length, 0) : 0;
        unsigned paired = rest > 0 && first.advance != DCTSIZE2 ? (unsigned)table->end[rest] : 0, tail = 0;
        symbol_pair pair = {
            { 0 }, first.length, first.advance, (int16_t)value_of(bits >> rest, first.mask)
        };
        for (; tail < paired; tail++) {
            pair.second = table->index[tail << first.length];
            pair.second.length += first.length;
            pairs[bits++] = pair;
        }
        for (; tail < 1U << rest; tail++)
            pairs[bits++] = alone(first);
    }
}

static __attribute__((noinline, cold)) symbol long_symbol(const code_table *table, uint64_t bits)
{
    for (int length = INDEX_BITS + 1; length <= LONGEST_CODE; length++) {
        int32_t code = (int32_t)(bits >> (64 - length));
        if (code < table->end[length])
            return symbol_of(length, table->meanings[code + table->offset[length]]);
    }
    return symbol_of(LONGEST_CODE + 1, 0); /* libjpeg's way with a code that does not exist. */
}

/* Leaves at least 56 valid bits, without a branch. */
static inline void refill(bit_reader *reader)
{
    uint64_t bytes;
    memcpy(&bytes, reader->next, sizeof bytes);
    reader->bits |= be64toh(bytes) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

static inline int peek_value(const bit_reader *reader, unsigned length, unsigned mask)
{
    return value_of((unsigned)(reader->bits >> (64 - length)), mask);
}

static inline void consume(bit_reader *reader, unsigned length)
{
    reader->bits <<= length;
    reader->count -= length;
}

static inline int read_dc(bit_reader *reader, const code_table *table)
{
    /* Before the refill, so that the CPU does both at once. */
    symbol found = table->index[reader->bits >> (64 - INDEX_BITS)];
    refill(reader);
    if (found.length == 0)
        found = long_symbol(table, reader->bits);
    int value = peek_value(reader, found.length, found.mask);
    consume(reader, found.length);
    return value;
}

static inline __attribute__((always_inline)) void read_ac(bit_reader *reader, const code_table *table,
                                                          JCOEF *block, bool keeps)
{
    const symbol_pair *pairs = table->pairs;
    symbol_pair rare;
    for (size_t k = 0;;) {
        const symbol_pair *pair = &pairs[reader->bits >> (64 - INDEX_BITS)];
        refill(reader);
        unsigned length = pair->second.length;
        if (__builtin_expect(length == 0, 0)) {
            rare = alone(long_symbol(table, reader->bits));
            pair = &rare;
            length = rare.second.length;
        }
        size_t first = k + pair->first_advance;
        k = first + pair->second.advance;
        if (keeps) {
            block[zigzag[first]] = pair->first_value;
            block[zigzag[k]] = (JCOEF)peek_value(reader, length, pair->second.mask);
        }
        if (k < LAST_COEFFICIENT) {
            consume(reader, length);
            continue;
        }
        /* If the first filled the block, what looked like a second belongs to the next. */
        bool overshot = (first >= LAST_COEFFICIENT) & (k > first);
        if (keeps)
            block[LAST_COEFFICIENT] ^= (JCOEF)((block[LAST_COEFFICIENT] ^ pair->first_value) & -overshot);
        consume(reader, length ^ ((length ^ pair->first_length) & -(unsigned)overshot));
        return;
    }
}

/* `blocks` arrive zeroed. NULL to keep nothing but the running DC values. */
static inline __attribute__((always_inline)) void read_blocks(j_decompress_ptr info, scan *state,
                                                              JBLOCKROW *blocks)
{
    bit_reader reader = state->reader;
    for (int i = 0; i < info->blocks_in_MCU; i++) {
        int component = info->MCU_membership[i];
        JCOEF *block = blocks ? *blocks[i] : NULL;
        state->last_dc[component] += (unsigned)read_dc(&reader, state->dc[component]);
        if (blocks)
            block[0] = (JCOEF)state->last_dc[component];
        read_ac(&reader, state->ac[component], block, blocks != NULL);
    }
    state->reader = reader;
}

/* In the file a zero follows each 0xff of data; anything else after it is a marker. Zeros follow the end. */
static void unstuff_more(scan *state, struct jpeg_source_mgr *source)
{
    const uint8_t *in = source->next_input_byte, *end = in + source->bytes_in_buffer;
    uint8_t *out = state->unstuffed_end;
    for (const uint8_t *enough = out + UNSTUFFED_AT_ONCE; !state->at_marker && out < enough;) {
        const uint8_t *stop = memchr(in, 0xff, (size_t)(end - in));
        stop = stop ? stop : end;
        out = mempcpy(out, in, (size_t)(stop - in));
        in = stop;
        while (stop < end && *stop == 0xff)
            stop++;
        state->at_marker = stop == end || *stop != 0;
        if (!state->at_marker) {
            *out++ = 0xff;
            in = stop + 1;
        }
    }
    if (state->at_marker)
        memset(out, 0, PADDING);
    state->unstuffed_end = out;
    source->next_input_byte = in;
    source->bytes_in_buffer = (size_t)(end - in);
}

/* After damage, libjpeg may hold back a marker that belongs to a later interval. This one is then empty. */
static void start_interval(j_decompress_ptr info, scan *state)
{
    state->at_marker = info->unread_marker != 0;
    state->ran_out &= state->at_marker;
    state->until_restart = info->restart_interval;
    memset(state->last_dc, 0, sizeof state->last_dc);
    state->unstuffed_end = state->unstuffed;
    unstuff_more(state, info->src);
    state->reader = (bit_reader){ state->unstuffed };
    refill(&state->reader);
}

static boolean decode_mcu(j_decompress_ptr info, JBLOCKROW *blocks)
{
    scan *state = info->client_data;
    bool is_needed = blocks && state->column >= state->first_column && state->column < state->end_column;
    if (++state->column == info->MCUs_per_row)
        state->column = 0;
    if (info->restart_interval && state->until_restart == 0) {
        info->marker->read_restart_marker(info);
        start_interval(info, state);
    }
    state->until_restart--;
    /* As libjpeg does, leave the remaining blocks grey. */
    if (state->ran_out)
        return TRUE;
    if (!state->at_marker && state->unstuffed_end - state->reader.next < PADDING)
        unstuff_more(state, info->src);
    if (is_needed)
        read_blocks(info, state, blocks);
    else
        read_blocks(info, state, NULL);
    state->ran_out = (state->reader.next - state->unstuffed_end) * 8 > (ptrdiff_t)state->reader.count;
    return TRUE;
}

/* Components often share a table. */
static const code_table *table_for(const JHUFF_TBL *definition, bool is_ac, const code_table *const *earlier,
                                   int count, fl_arena *arena)
{
    for (int i = 0; i < count; i++)
        if (earlier[i]->meanings == definition->huffval)
            return earlier[i];
    code_table *table = fl_arena_alloc(arena, sizeof *table);
    symbol_pair *pairs = is_ac ? fl_arena_alloc(arena, sizeof *pairs << INDEX_BITS) : NULL;
    if (!table || (is_ac && !pairs))
        return NULL;
    build_table(table, definition);
    if (is_ac)
        build_pairs(pairs, table);
    table->pairs = pairs;
    return table;
}

bool fl_jpeg_take_over_huffman(struct jpeg_decompress_struct *info, JDIMENSION left, fl_arena *arena)
{
    /* libjpeg-turbo 3 also reads lossless files, whose scans hold no blocks. */
    if (info->arith_code || info->Se != LAST_COEFFICIENT || jpeg_has_multiple_scans(info))
        return true;
    scan *state = fl_arena_alloc(arena, sizeof *state);
    uint8_t *unstuffed = fl_arena_alloc(arena, info->src->bytes_in_buffer + PADDING);
    if (!state || !unstuffed)
        return false;
    JDIMENSION block_width = DCTSIZE / info->scale_denom;
    JDIMENSION mcu_width = block_width * (JDIMENSION)(info->comps_in_scan > 1 ? info->max_h_samp_factor : 1);
    *state = (scan){
        .unstuffed = unstuffed,
        .first_column = left / mcu_width,
        .end_column = (JDIMENSION)fl_divide_up(left + info->output_width, mcu_width),
    };
    for (int i = 0; i < info->comps_in_scan; i++) {
        const jpeg_component_info *component = info->cur_comp_info[i];
        state->dc[i] = table_for(info->dc_huff_tbl_ptrs[component->dc_tbl_no], false, state->dc, i, arena);
        state->ac[i] = table_for(info->ac_huff_tbl_ptrs[component->ac_tbl_no], true, state->ac, i, arena);
        if (!state->dc[i] || !state->ac[i])
            return false;
    }
    start_interval(info, state);
    info->client_data = state;
    info->entropy->decode_mcu = decode_mcu;
    return true;
}

#else

bool fl_jpeg_take_over_huffman(struct jpeg_decompress_struct *info, JDIMENSION left, fl_arena *arena)
{
    return true;
}

#endif
