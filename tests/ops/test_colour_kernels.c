#include <criterion/criterion.h>
#include <string.h>

#include "base/random.h"
#include "ops/kernels/colour.h"

enum {
    MOST_PIXELS = 200,
    ROW = 3 * MOST_PIXELS + 7,
    FLOATS = 3 * FL_FOLD_BLOCK,
    MOST_RADIUS = 5
};

typedef struct inputs {
    uint8_t bytes[3 * ROW];
    float floats[FLOATS + 2 * MOST_RADIUS], weights[MOST_RADIUS + 1], factor;
    uint16_t turn;
} inputs;

/* Compared whole, to catch stray writes. */
typedef struct outputs {
    uint8_t grey[ROW], three_greys[ROW], saturated[ROW], turned[ROW], sharpened[ROW], narrowed[ROW];
    float folded[FLOATS + 1], widened[ROW];
    uint32_t sum;
} outputs;

static void draw(inputs *in, fl_random *random)
{
    /* Half are black or white, for the extremes and for ties between channels. */
    for (size_t i = 0; i < sizeof in->bytes; i++)
        in->bytes[i] = (uint8_t)(fl_random_below(random, 2) ? fl_random_below(random, 256)
                                                            : -fl_random_below(random, 2));
    for (size_t i = 0; i < FLOATS + 2 * MOST_RADIUS; i++)
        in->floats[i] = (float)fl_random_between(random, 0, 255);
    for (size_t i = 0; i <= MOST_RADIUS; i++)
        in->weights[i] = (float)fl_random_unit(random);
    in->factor = (float)(fl_random_below(random, 8) ? fl_random_between(random, 0, 3) : FL_MAX_BLEND_FACTOR);
    in->turn = (uint16_t)fl_random_bits(random);
}

static void run_all(const fl_colour_kernels *set, const inputs *in, size_t count, outputs *out)
{
    const float *rows[2 * MOST_RADIUS + 1];
    for (size_t i = 0; i <= 2 * MOST_RADIUS; i++)
        rows[i] = in->floats + i;
    memset(out, 7, sizeof *out);
    set->grey(out->grey, in->bytes, count, 1);
    set->grey(out->three_greys, in->bytes, count, 3);
    out->sum = set->sum_grey(in->bytes, count);
    set->saturate(out->saturated, in->bytes, count, in->factor);
    set->turn_hue(out->turned, in->bytes, count, in->turn);
    set->sharpen(out->sharpened, in->bytes + ROW + 3, 3 * count, count % 2 ? 3 : 1, ROW, in->factor);
    set->fold(out->folded, rows + MOST_RADIUS, count % 4 * FL_FOLD_BLOCK, in->weights,
              (int)(count / 4 % (MOST_RADIUS + 1)));
    set->widen(out->widened, in->bytes, count);
    set->narrow(out->narrowed, in->floats, count);
}

Test(colour_kernels, every_variant_matches_the_reference)
{
    fl_random random = { 1 };
    for (size_t count = 0; count <= MOST_PIXELS; count++) {
        inputs in;
        outputs want, got;
        draw(&in, &random);
        run_all(fl_colour_kernel_sets[0], &in, count, &want);
        for (const fl_colour_kernels *const *set = fl_colour_kernel_sets;
             *set && (*set)->needs <= fl_simd_supported(); set++) {
            run_all(*set, &in, count, &got);
            cr_assert(memcmp((const char *)&want, (const char *)&got, sizeof got) == 0,
                      "%s differs at count %zu", (*set)->name, count);
        }
    }
}

Test(colour_kernels, the_chosen_set_is_the_one_allowed)
{
    cr_assert(fl_colour_kernels_chosen()->needs == fl_simd_chosen());
}
