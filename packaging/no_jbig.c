/*
 * Debian's libtiff links libjbig, which is under the GPL. The wheel has this in its place, so a TIFF with
 * that compression is a bad row there. libtiff stops at the first call that reports a failure, and nothing
 * writes TIFF.
 */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define NEVER_LOOKED_AT(name)                                                                                \
    void jbg_##name(void)                                                                                    \
    {                                                                                                        \
    }

NEVER_LOOKED_AT(dec_init)
NEVER_LOOKED_AT(dec_free)
NEVER_LOOKED_AT(dec_getimage)
NEVER_LOOKED_AT(dec_getsize)
NEVER_LOOKED_AT(enc_init)
NEVER_LOOKED_AT(enc_out)
NEVER_LOOKED_AT(enc_free)
NEVER_LOOKED_AT(newlen)

int jbg_dec_in(void)
{
    return -1;
}

const char *jbg_strerror(void)
{
    return "the wheel has no JBIG decoder; build feedline from source";
}
