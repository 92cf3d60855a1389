#include "base/copy.h"

#include <string.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "base/numbers.h"

enum {
    LEAST_BYPASSING_BYTES = 8 << 20
};

void fl_copy_bulk(void *out, const void *in, size_t size)
{
    char *to = out;
    const char *from = in;
    size_t done = 0;
#ifdef __x86_64__
    if (size >= LEAST_BYPASSING_BYTES) {
        done = -(uintptr_t)to % FL_ALIGNMENT;
        memcpy(to, from, done);
        for (; done + FL_ALIGNMENT <= size; done += FL_ALIGNMENT)
            for (size_t i = done; i < done + FL_ALIGNMENT; i += sizeof(__m128i))
                _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
        _mm_sfence();
    }
#endif
    memcpy(to + done, from + done, size - done);
}
