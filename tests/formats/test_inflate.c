#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "formats/inflate.h"

enum {
    MEMBERS = 40,
    MEMBER_SIZE = 1000
};

static uint8_t content[MEMBERS][MEMBER_SIZE];

/* Each member is a ZLIB stream of its own. */
static int write_members(uint64_t *size)
{
    unsigned short state[3] = { 1, 2, 3 };
    int fd = memfd_create("members", 0);
    *size = 0;
    for (int member = 0; member < MEMBERS; member++) {
        for (int i = 0; i < MEMBER_SIZE; i++)
            content[member][i] = (uint8_t)(nrand48(state) % (member + 2));
        uint8_t packed[2 * MEMBER_SIZE];
        uLongf length = sizeof packed;
        cr_assert_eq(compress(packed, &length, content[member], MEMBER_SIZE), Z_OK);
        cr_assert_eq(write(fd, packed, length), (ssize_t)length);
        *size += length;
    }
    return fd;
}

/* What ISA-L does by itself at a member's end from 2.32 on, so that the test tells with any release. */
static bool step_back(struct inflate_state *state)
{
    state->next_in -= state->read_in_length / 8;
    state->avail_in += (uint32_t)state->read_in_length / 8;
    state->read_in_length = 0;
    return state->block_state == ISAL_BLOCK_FINISH;
}

static bool read_descriptor(void *fd, void *bytes, size_t size, uint64_t offset, size_t *got)
{
    return fl_read_at(*(int *)fd, bytes, size, offset, got) == 0;
}

Test(inflate, a_bookmark_just_before_a_members_end_leads_on_to_the_next_member)
{
    static fl_inflater first, second;
    static fl_bookmark bookmark;
    uint64_t size;
    int fd = write_members(&size);
    first.input = second.input = (fl_byte_input){ read_descriptor, &fd };
    fl_inflater_start(&first, FL_ZLIB, size);
    for (int member = 0; member + 1 < MEMBERS; member++) {
        uint8_t got[MEMBER_SIZE];
        cr_assert_eq(fl_inflate(&first, got, MEMBER_SIZE - 1), MEMBER_SIZE - 1);
        fl_inflater_mark(&first, &bookmark);
        cr_assert_eq(fl_inflate(&first, got, 1), 1);

        fl_inflater_resume(&second, &bookmark, size);
        cr_assert_eq(fl_inflate(&second, got, 1), 1);
        cr_assert(step_back(&second.now.state));
        cr_assert_eq(fl_inflate(&second, got, MEMBER_SIZE), MEMBER_SIZE, "after member %d: %s", member,
                     fl_inflater_fault(&second));
        cr_assert_arr_eq(got, content[member + 1], MEMBER_SIZE);
    }
    close(fd);
}
