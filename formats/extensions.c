#include "formats/extensions.h"

#include <string.h>
#include <strings.h>

#include "base/numbers.h"

bool fl_has_image_extension(const char *name)
{
    static const char *const extensions[] = { ".jpg",  ".jpeg", ".png",  ".jpe", ".jfif", ".mpo",
                                              ".webp", ".bmp",  ".gif",  ".tif", ".tiff", ".ppm",
                                              ".pgm",  ".pbm",  ".heic", ".avif" };
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < FL_COUNT_OF(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}
