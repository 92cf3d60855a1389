#include <criterion/criterion.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"
#include "ops/view/fixed_point.h"

enum {
    GUARD = 64 /* Compared too, to catch stray writes. */
};

static fl_arena arena;
static fl_random generator;

static void free_arena(void)
{
    fl_arena_free(&arena);
}

TestSuite(kernels, .fini = free_arena);

static int between(int least, int most)
{
    return least + (int)fl_random_below(&generator, most - least + 1);
}

/* Half of them black or white, which drives a cubic to its extremes. */
static uint8_t *random_bytes(size_t size)
{
    uint8_t *bytes = fl_arena_alloc(&arena, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(between(0, 1) ? between(0, 255) : 255 * between(0, 1));
    return bytes;
}

typedef struct outputs {
    size_t size;
    uint8_t *want, *got;
} outputs;

static outputs blank_outputs(size_t size)
{
    size += GUARD;
    return (outputs){ size, memset(fl_arena_alloc(&arena, size), 7, size),
                      memset(fl_arena_alloc(&arena, size), 7, size) };
}

static void expect_same(outputs out, const fl_kernel_set *set, const char *kernel, int trial)
{
    if (memcmp(out.want, out.got, out.size) != 0)
        cr_assert_fail("%s: %s differs in trial %d", set->name, kernel, trial);
}

static void compare_resampling(const fl_kernel_set *reference, const fl_kernel_set *set, int trial)
{
    fl_extent to = { between(1, 8), between(1, 100) };
    int most_reduction = trial % 8 ? 3 : 24, channels = trial % 2 ? 3 : between(1, 5);
    fl_interpolation interpolation = (fl_interpolation)between(FL_NEAREST, FL_LANCZOS);
    fl_resampling resampling = { { interpolation, interpolation == FL_LANCZOS || between(0, 1) },
                                 { between(1, (int)to.height * most_reduction),
                                   between(1, (int)to.width * most_reduction) },
                                 to };
    fl_fixed_filter filter;
    if (!fl_fixed_filter_build(&resampling, (fl_box){ 0, 0, to.height, to.width }, channels, between(0, 1),
                               &arena, &filter))
        cr_assert_fail("out of memory");
    size_t count = filter.across.weights.outputs * (size_t)channels;
    size_t row_size =
        (size_t)(filter.horizontal.length + 2 * filter.across.weights.pairs) * channels + FL_ROW_SLACK;
    const int16_t **rows = fl_arena_new(&arena, 2 * (size_t)filter.down.pairs, sizeof *rows);
    for (int tap = 0; tap < 2 * filter.down.pairs; tap++) {
        if (tap >= 5) {
            rows[tap] = rows[tap - 5];
            continue;
        }
        const uint8_t *row = random_bytes(row_size);
        outputs out = blank_outputs(count * sizeof(int16_t));
        reference->across((int16_t *)out.want, row, &filter.across);
        set->across((int16_t *)out.got, row, &filter.across);
        expect_same(out, set, "across", trial);
        rows[tap] = (const int16_t *)out.want;
    }
    size_t y = (size_t)between(0, (int)to.height - 1);
    outputs out = blank_outputs(count);
    reference->down(out.want, rows, count, &filter.down, y);
    set->down(out.got, rows, count, &filter.down, y);
    expect_same(out, set, "down", trial);
}

static void compare_look_up(const fl_kernel_set *reference, const fl_kernel_set *set, int trial)
{
    size_t item_size = 1U << between(0, 3),
           count = (size_t)(trial % 2 ? between(0, 200) : 16 * between(0, 14));
    size_t misalignment = (size_t)between(0, 1) * item_size;
    uint8_t *values = random_bytes(FL_TABLE_LENGTH * item_size),
            *byte_planes = fl_arena_alloc(&arena, FL_TABLE_LENGTH * item_size);
    /* Tables that treat each half of a byte by itself have a path of their own, which one odd value must bar.
     */
    for (int i = 16; trial % 3 == 0 && i < FL_TABLE_LENGTH; i++)
        values[i] = values[i & 15] ^ values[i & ~15] ^ values[0];
    values[between(0, FL_TABLE_LENGTH - 1)] ^= trial % 9 == 0;
    reference->split(byte_planes, values, &(fl_pixels){ FL_TABLE_LENGTH, item_size, 1, FL_TABLE_LENGTH });
    fl_lookup lookup = { item_size, values, byte_planes };
    const uint8_t *in = random_bytes(count);
    outputs out = blank_outputs(misalignment + count * item_size);
    reference->look_up(out.want + misalignment, in, count, &lookup, false);
    set->look_up(out.got + misalignment, in, count, &lookup, between(0, 1));
    fl_finish_streaming();
    expect_same(out, set, "look_up", trial);
}

static void compare_rearranging(const fl_kernel_set *reference, const fl_kernel_set *set, int trial)
{
    fl_pixels pixels = { (size_t)between(0, 150), (size_t)between(1, 5), 1U << between(0, 3) };
    pixels.plane_stride = (pixels.count + (size_t)between(0, 3)) * pixels.item_size;
    size_t size = pixels.channels * pixels.plane_stride, pixel_size = pixels.channels * pixels.item_size;
    const uint8_t *planes = random_bytes(size), *interleaved = random_bytes(pixels.count * pixel_size);
    outputs out = blank_outputs(size);
    reference->split(out.want, interleaved, &pixels);
    set->split(out.got, interleaved, &pixels);
    expect_same(out, set, "split", trial);
    reference->interleave(out.want, planes, &pixels);
    set->interleave(out.got, planes, &pixels);
    expect_same(out, set, "interleave", trial);
    reference->mirror(out.want, interleaved, pixels.count, pixel_size);
    set->mirror(out.got, interleaved, pixels.count, pixel_size);
    expect_same(out, set, "mirror", trial);
}

Test(kernels, every_variant_matches_the_reference)
{
    if (fl_simd_supported() == FL_SIMD_NONE)
        cr_skip_test("this CPU runs only the reference");
    for (const fl_kernel_set *const *set = fl_kernel_sets + 1; *set && (*set)->needs <= fl_simd_supported();
         set++) {
        for (int trial = 0; trial < 3000; trial++) {
            compare_resampling(fl_kernel_sets[0], *set, trial);
            compare_look_up(fl_kernel_sets[0], *set, trial);
            compare_rearranging(fl_kernel_sets[0], *set, trial);
            fl_arena_reset(&arena);
        }
    }
}
