#include "cli/sheet/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "cli/sheet/font.h"
#include "cli/sheet/tile.h"

enum {
    MARGIN = 12,
    VIEW_GAP = 4,
    CAPTION_GAP = 3,
    SMALLEST_TILE = 96,
    LARGEST_TILE = 256,
    SCREEN_WIDTH = 1600
};

static const colour background = { { 24, 26, 31 } };
static const colour inks[CAPTION_LINES] = { { { 240, 242, 246 } }, { { 165, 172, 186 } } };

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static int64_t longest_side(const sample *one)
{
    int64_t longest = 1;
    for (const picture *view = one->views; view < one->views + one->view_count; view++)
        longest = view->height > longest || view->width > longest
                      ? (view->height > view->width ? view->height : view->width)
                      : longest;
    return longest;
}

/* Small images are enlarged by a whole factor, so that their pixels stay square. */
static int suitable_tile(int64_t side)
{
    return side > LARGEST_TILE ? LARGEST_TILE : (int)((SMALLEST_TILE + side - 1) / side * side);
}

/* The views keep their sizes relative to each other, and small ones are stacked. Returns the room they take.
 */
static rectangle place_views(const sample *one, int tile, rectangle *places)
{
    double zoom = tile / (double)longest_side(one);
    rectangle whole = { 0 };
    int left = 0, top = 0;
    for (int i = 0; i < one->view_count; i++) {
        int width = larger(1, (int)lround((double)one->views[i].width * zoom));
        int height = larger(1, (int)lround((double)one->views[i].height * zoom));
        if (i > 0 && top + height > whole.height) {
            left = whole.width + VIEW_GAP;
            top = 0;
        }
        places[i] = (rectangle){ left, top, width, height };
        whole.width = larger(whole.width, left + width);
        whole.height = larger(whole.height, top + height);
        top += height + VIEW_GAP;
    }
    return whole;
}

void sheet_add(sheet *all, const sample *one)
{
    all->tile = all->tile ? all->tile : suitable_tile(longest_side(one));
    rectangle places[MOST_VIEWS], whole = place_views(one, all->tile, places);
    all->cells = grow(all->cells, all->count, sizeof *all->cells);
    cell *added = &all->cells[all->count++];
    added->views = canvas_create(whole.width, whole.height, background);
    memcpy(added->caption, one->caption, sizeof added->caption);
    for (int i = 0; i < one->view_count; i++)
        draw_tile(canvas_part(added->views, places[i]), one, i);
}

/* As many as fit, or down to half as many if that fills the last row. */
static int suitable_columns(int count, int cell_width)
{
    int most = larger(1, SCREEN_WIDTH / (cell_width + MARGIN));
    for (int columns = most; 2 * columns > most; columns--)
        if (count % columns == 0)
            return columns;
    return most;
}

canvas sheet_draw(const sheet *all, int columns)
{
    int count = (int)all->count, width = 0, height = 0, lines = 0;
    for (const cell *one = all->cells; one < all->cells + count; one++) {
        width = larger(width, one->views.width);
        height = larger(height, one->views.height);
        for (int line = 0; line < CAPTION_LINES; line++)
            lines = *one->caption[line] ? larger(lines, line + 1) : lines;
    }
    columns = columns ? columns : suitable_columns(count, width);
    columns = larger(1, columns < count ? columns : count);
    int across = width + MARGIN, down = height + (lines ? CAPTION_GAP + lines * LINE_HEIGHT : 0) + MARGIN;
    canvas whole =
        canvas_create(MARGIN + columns * across, MARGIN + (count + columns - 1) / columns * down, background);
    for (int i = 0; i < count; i++) {
        const cell *one = &all->cells[i];
        canvas target = canvas_part(
            whole, (rectangle){ MARGIN + i % columns * across, MARGIN + i / columns * down, width, down });
        for (size_t y = 0; y < (size_t)one->views.height; y++)
            memcpy(target.pixels + (y + (size_t)(height - one->views.height)) * (size_t)target.stride,
                   one->views.pixels + y * (size_t)one->views.stride,
                   (size_t)one->views.width * sizeof(colour));
        for (int line = 0; line < lines; line++)
            draw_text(target, 0, height + CAPTION_GAP + line * LINE_HEIGHT, one->caption[line], inks[line]);
    }
    return whole;
}

void sheet_free(sheet *all)
{
    for (size_t i = 0; i < all->count; i++)
        free(all->cells[i].views.pixels);
    free(all->cells);
}
