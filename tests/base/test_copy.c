#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "base/copy.h"

Test(copy, a_bulk_copy_is_exact_at_any_alignment_and_strays_nowhere)
{
    const size_t room = (8 << 20) + 256,
                 cases[][3] = { { 0, 0, 0 }, { 1, 8, 100 }, { 0, 8, 8 << 20 }, { 9, 2, (8 << 20) + 77 } };
    unsigned char *in = malloc(room), *got = calloc(room, 1), *want = calloc(room, 1);
    for (size_t i = 0; i < room; i++)
        in[i] = (unsigned char)(1 + i % 251);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        memcpy(want + cases[i][0], in + cases[i][1], cases[i][2]);
        fl_copy_bulk(got + cases[i][0], in + cases[i][1], cases[i][2]);
        cr_expect(memcmp(got, want, room) == 0, "case %zu", i);
    }
    free(in);
    free(got);
    free(want);
}
