#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ops/view/amend.h"
#include "ops/view/pending.h"

static fl_context context;

static void free_context(void)
{
    fl_context_free(&context);
}

TestSuite(view, .fini = free_context);

enum {
    GREY = 77
};

static void expect_grey(fl_tensor image)
{
    cr_assert_eq(fl_view_settle(&image, &context), FL_OK);
    const uint8_t *levels = image.data;
    cr_assert(levels[0] == GREY && memcmp(levels, levels + 1, image.size - 1) == 0);
    fl_arena_reset(&context.scratch);
}

/* As a row at either end of the cache's mapping is. A stray read or any write kills the test. */
Test(view, renders_a_read_only_image_that_touches_unmapped_memory)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(pages, MAP_FAILED);
    memset(pages + page, GREY, page);
    cr_assert(mprotect(pages, 3 * page, PROT_NONE) == 0 && mprotect(pages + page, page, PROT_READ) == 0);
    for (int trial = 0; trial < 1000; trial++) {
        fl_tensor image = { .type = { FL_U8, 3, { 1 + trial % 7, 1 + trial % 131, 1 + trial % 4 } } },
                  out = { 0 };
        image.size = fl_type_bytes(&image.type);
        image.data = trial % 11 ? pages + 2 * page - image.size : pages + page;
        fl_filter filter = { (fl_interpolation)(trial / 4 % 4), trial / 16 % 2 };
        cr_assert_eq(fl_view_resample(&image, (fl_extent){ 3, 1 + trial % 37 }, filter, &out, &context),
                     FL_OK);
        expect_grey(out);
        cr_assert_eq(fl_view_flip(&image, FL_HORIZONTAL, &out, &context), FL_OK);
        expect_grey(out);
        cr_assert_eq(fl_view_channels_first(&image, &out, &context), FL_OK);
        expect_grey(out);
    }
    munmap(pages, 3 * page);
}

static void copy_values(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                        size_t count)
{
    memcpy(out, in, count);
}

static fl_tensor amended(const fl_tensor *in, unsigned amendment)
{
    static const fl_value_map map = { .dtype = FL_U8, .channels = 1, .convert = copy_values };
    fl_tensor out = { 0 };
    fl_extent wider = { in->type.shape[0], in->type.shape[1] + 1 };
    fl_status status = amendment == FL_AMENDS_CROP ? fl_view_crop(in, (fl_box){ 0, 0, 2, 2 }, &out, &context)
                       : amendment == FL_AMENDS_RESAMPLE
                           ? fl_view_resample(in, wider, (fl_filter){ FL_LINEAR }, &out, &context)
                       : amendment == FL_AMENDS_FLIP  ? fl_view_flip(in, FL_VERTICAL, &out, &context)
                       : amendment == FL_AMENDS_TABLE ? fl_view_map(in, &map, &out, &context)
                                                      : fl_view_channels_first(in, &out, &context);
    cr_assert_eq(status, FL_OK);
    return out;
}

Test(view, renders_early_exactly_when_its_published_rule_says_so)
{
    static uint8_t pixels[4][5][3];
    fl_tensor image = { .type = { FL_U8, 3, { 4, 5, 3 } }, .data = pixels, .size = sizeof pixels };
    for (unsigned held = FL_AMENDS_CROP; held <= FL_AMENDS_LAYOUT; held *= 2) {
        for (unsigned next = FL_AMENDS_CROP; next <= FL_AMENDS_LAYOUT; next *= 2) {
            fl_tensor first = amended(&image, held), second = amended(&first, next);
            cr_expect_eq(second.view->data != image.data, fl_view_must_render(held, next), "%u, %u", held,
                         next);
        }
    }
}
