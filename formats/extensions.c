#include "formats/extensions.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"

const char *fl_image_format_for_name(const char *name)
{
    static const char *const formats[][2] = { { "jpg", "JPEG" },  { "jpeg", "JPEG" }, { "png", "PNG" },
                                              { "jpe", "JPEG" },  { "jfif", "JPEG" }, { "mpo", "JPEG" },
                                              { "webp", "WebP" }, { "bmp", "BMP" },   { "gif", "GIF" },
                                              { "tif", "TIFF" },  { "tiff", "TIFF" }, { "ppm", "PPM" },
                                              { "pgm", "PGM" },   { "pbm", "PBM" },   { "heic", "HEIF" },
                                              { "avif", "AVIF" }, { "pnm", "PNM" } };
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; i < FL_COUNT_OF(formats); i++)
        if (strcasecmp(dot ? dot + 1 : name, formats[i][0]) == 0)
            return formats[i][1];
    return NULL;
}

bool fl_has_image_extension(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && fl_image_format_for_name(dot);
}
