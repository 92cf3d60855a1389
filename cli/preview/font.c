/* A font of strokes, for captions. */
#include "cli/preview/canvas.h"

#include <math.h>

/*
 * Each pair of digits is a point, x from 0 to 4 and then y, and a space lifts the pen. Capitals reach
 * from y = 0 to the baseline at 6, small letters start at 2, and descenders end at 8.
 */
/* clang-format off */
static const char *const glyphs['~' - ' ' + 1] = {
    /*   ! " # */ "", "2024 2626", "1012 3032", "1016 3036 0242 0444",
    /* $ % & ' */ "4111021333443505 2026", "0640 0010110100 3545463635", "46121120313204051626 44", "2022",
    /* ( ) * + */ "30222436", "10222416", "2125 0244 0442", "2125 0343",
    /* , - . / */ "2617", "1444", "2626", "0640",
    /* 0 1 2 3 */ "103041453616050110 2323", "012026 0646", "01103041420646", "01103041423323 334445361605",
    /* 4 5 6 7 */ "36300444", "400003324345361605", "30100105163645433202", "004016",
    /* 8 9 : ; */ "103041423313020110 1304051636454433", "16364541301001031444", "2222 2626", "2222 2617",
    /* < = > ? */ "410345", "0242 0444", "014305", "011030414224 2626",
    /* @ A B C */ "4424224245 4241301001051636", "062046 1434", "06003041423303 3344453606", "4130100105163645",
    /* D E F G */ "00304145360600", "40000646 0333", "400006 0333", "41301001051636454323",
    /* H I J K */ "0006 4046 0343", "1030 2026 1636", "204045361605", "0006 4004 1346",
    /* L M N O */ "000646", "0600234046", "06004640", "103041453616050110",
    /* P Q R S */ "06003041423303", "103041453616050110 2447", "06003041423303 2346", "413010010213334445361605",
    /* T U V W */ "0040 2026", "000516364540", "002640", "0016233640",
    /* X Y Z [ */ "0046 4006", "002340 2326", "00400646", "30101737",
    /* \ ] ^ _ */ "0046", "10303717", "022042", "0747",
    /* ` a b c */ "1021", "12324346 441405163645", "0006364543321203", "421203051646",
    /* d e f g */ "4046160503123243", "044443321203051646", "40201116 0232", "18384742120305163645",
    /* h i j k */ "0006 0312324346", "2020 122226 0646", "3030 1232372808", "0006 4205 2446",
    /* l m n o */ "0020253646", "0602324346 2226", "0206 0312324346", "123243453616050312",
    /* p q r s */ "0802324345360606", "4842120305163645", "1216 133242", "421203143445360606",
    /* t u v w */ "10152646 0242", "0205163645 4246", "022642", "0216233642",
    /* x y z { */ "0246 4206", "0226 42271808", "02420646", "30212213242637",
    /* | } ~   */ "2027", "10212233242617", "03123443",
};
/* clang-format on */

static const char unknown_glyph[] = "0141460601";

/* Where each line of the grid falls, in pixels: the main ones on a pixel's centre, so that they are crisp. */
static const double columns[] = { 0.5, 1.5, 2.75, 4, 5.25 };
static const double rows[] = { 2.5, 3.7, 5.5, 7, 8.5, 10.3, 11.5, 13.2, 14.5 };

static double distance_to_stroke(double x, double y, const char *from, const char *to)
{
    double x0 = columns[from[0] - '0'], y0 = rows[from[1] - '0'];
    double dx = columns[to[0] - '0'] - x0, dy = rows[to[1] - '0'] - y0, length = dx * dx + dy * dy;
    double along = length > 0 ? fmax(0, fmin(1, ((x - x0) * dx + (y - y0) * dy) / length)) : 0;
    return hypot(x - x0 - along * dx, y - y0 - along * dy) - (length > 0 ? 0 : 0.3);
}

static void draw_glyph(canvas target, int left, int top, const char *glyph, colour ink)
{
    for (int y = 0; y < LINE_HEIGHT; y++) {
        for (int x = 0; x < LETTER_WIDTH; x++) {
            double nearest = INFINITY;
            for (const char *point = glyph; *point; point += point[2] == ' ' ? 3 : 2)
                if (point[2] && point[2] != ' ')
                    nearest = fmin(nearest, distance_to_stroke(x + 0.5, y + 0.5, point, point + 2));
            canvas_blend(target, left + x, top + y, ink, fmax(0, fmin(1, 1.05 - nearest)));
        }
    }
}

void draw_text(canvas target, int left, int top, const char *text, colour ink)
{
    for (const unsigned char *next = (const unsigned char *)text; *next && left < target.width;
         left += LETTER_WIDTH) {
        const char *glyph = *next >= ' ' && *next <= '~' ? glyphs[*next - ' '] : unknown_glyph;
        do
            next++;
        while ((*next & 0xc0) == 0x80);
        bool is_cut = *next && left + 2 * LETTER_WIDTH > target.width;
        draw_glyph(target, left, top, is_cut ? "0606 2626 4646" : glyph, ink);
        if (is_cut)
            return;
    }
}
