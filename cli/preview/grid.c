#include "cli/preview/grid.h"

#include <math.h>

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

static int64_t longest_side(const sample *one)
{
    int64_t longest = 1;
    for (const picture *view = one->views; view < one->views + one->view_count; view++)
        longest = FL_MAX(longest, FL_MAX(view->height, view->width));
    return longest;
}

/* Small images are enlarged by a whole factor, so that their pixels stay square. */
static int suitable_tile(int64_t side)
{
    return side > LARGEST_TILE ? LARGEST_TILE : (int)((SMALLEST_TILE + side - 1) / side * side);
}

/* The views keep their relative sizes, and small ones are stacked. Returns the room that they take. */
static rectangle place_views(const sample *one, int tile, rectangle *places)
{
    double zoom = tile / (double)longest_side(one);
    rectangle whole = { 0 };
    int left = 0, top = 0;
    for (int i = 0; i < one->view_count; i++) {
        int width = FL_MAX(1, (int)lround((double)one->views[i].width * zoom));
        int height = FL_MAX(1, (int)lround((double)one->views[i].height * zoom));
        if (i > 0 && top + height > whole.height) {
            left = whole.width + VIEW_GAP;
            top = 0;
        }
        places[i] = (rectangle){ left, top, width, height };
        whole.width = FL_MAX(whole.width, left + width);
        whole.height = FL_MAX(whole.height, top + height);
        top += height + VIEW_GAP;
    }
    return whole;
}

void grid_add(grid *all, const sample *one)
{
    all->tile = all->tile ? all->tile : suitable_tile(longest_side(one));
    rectangle places[MOST_VIEWS], whole = place_views(one, all->tile, places);
    APPEND(all->cells, all->count, (cell){ 0 });
    cell *added = &all->cells[all->count - 1];
    added->views = canvas_create(whole.width, whole.height, background);
    memcpy(added->caption, one->caption, sizeof added->caption);
    for (int i = 0; i < one->view_count; i++)
        draw_tile(canvas_part(added->views, places[i]), one, i);
}

/* As many as fit, or down to half as many if that fills the last row. */
static int suitable_columns(int count, int cell_width)
{
    int most = FL_MAX(1, SCREEN_WIDTH / (cell_width + MARGIN));
    for (int columns = most; 2 * columns > most; columns--)
        if (count % columns == 0)
            return columns;
    return most;
}

canvas grid_draw(const grid *all, int columns)
{
    int count = (int)all->count, width = 0, height = 0, lines = 0;
    for (const cell *one = all->cells; one < all->cells + count; one++) {
        width = FL_MAX(width, one->views.width);
        height = FL_MAX(height, one->views.height);
        for (int line = 0; line < CAPTION_LINES; line++)
            lines = *one->caption[line] ? FL_MAX(lines, line + 1) : lines;
    }
    columns = columns ? columns : suitable_columns(count, width);
    columns = FL_MAX(1, FL_MIN(columns, count));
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
