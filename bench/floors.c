/* The least that a loader must do: libjpeg-turbo decoding only the crops, and memcpy() gathering rows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

typedef struct crop {
    const unsigned char *file;
    size_t size;
    unsigned top, left, height, width;
} crop;

void decode_crops(const crop *crops, int count);
void gather(char *batch, const char *rows, size_t row_size, const int *picks, int count);

void decode_crops(const crop *crops, int count)
{
    JSAMPROW row = malloc((size_t)JPEG_MAX_DIMENSION * 4);
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct info = { .err = jpeg_std_error(&errors) };
    jpeg_create_decompress(&info);
    for (const crop *next = crops; next < crops + count; next++) {
        jpeg_mem_src(&info, next->file, next->size);
        jpeg_read_header(&info, TRUE);
        jpeg_start_decompress(&info);
        jpeg_crop_scanline(&info, &(JDIMENSION){ next->left }, &(JDIMENSION){ next->width });
        jpeg_skip_scanlines(&info, next->top);
        while (info.output_scanline < next->top + next->height)
            jpeg_read_scanlines(&info, &row, 1);
        jpeg_abort_decompress(&info);
    }
    jpeg_destroy_decompress(&info);
    free(row);
}

void gather(char *batch, const char *rows, size_t row_size, const int *picks, int count)
{
    for (int i = 0; i < count; i++)
        memcpy(batch + (size_t)i * row_size, rows + (size_t)picks[i] * row_size, row_size);
}
