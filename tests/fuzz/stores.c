#include "tests/fuzz/stores.h"

#include <stdlib.h>
#include <string.h>

#include "base/url.h"
#include "model/url_secrets.h"
#include "storage/accounts/aws_files.h"
#include "storage/bucket/key_page.h"
#include "storage/http/escapes.h"
#include "storage/web/hub_names.h"

static void check_names(const fl_page *page)
{
    for (const fl_folder_entry *entry = page->entries; entry; entry = entry->next)
        if (!*entry->name || strchr(entry->name, '/') || entry->info.stamp.size < 0)
            abort();
}

void fuzz_bucket_listing(const char *text, size_t size)
{
    fl_arena arena = { 0 };
    fl_key_page keys = { { &arena } };
    if (fl_key_page_parse(text, size, "a/", size % 2 ? "b" : NULL, size % 3 ? "x" : NULL, &keys, NULL) ==
        FL_OK)
        check_names(&keys.page);
    fl_arena_free(&arena);
}

void fuzz_hub_listing(const char *text, size_t size)
{
    fl_arena arena = { 0 };
    fl_page page = { &arena };
    if (fl_hub_tree_parse(text, size, &page, NULL) == FL_OK)
        check_names(&page);
    fl_next_link(text, &arena);
    fl_arena_free(&arena);
}

void fuzz_aws_file(const char *text, size_t size)
{
    fl_arena arena = { 0 };
    fl_value *sections;
    (void)!fl_aws_file_parse(fl_arena_text(&arena, text, size), &arena, &sections, &(fl_error){ 0 });
    fl_arena_free(&arena);
}

void fuzz_url(const char *text, size_t size)
{
    fl_arena arena = { 0 };
    const char *name = fl_url_conceal(text, &arena);
    if (fl_is_url(name)) {
        if (fl_url_is_web(name) && !strstr(name, "::") && strchr(name, '?'))
            abort();
        (void)!fl_url_reveal(name, &arena, &(fl_revealed_url){ 0 }, NULL);
        (void)!fl_hub_name_parse(name, &arena, &(fl_hub_name){ 0 }, NULL);
    }
    fl_hide_url_secrets(fl_arena_text(&arena, text, size));
    char *encoded = (char *)fl_url_encode(&arena, text, "/");
    if (!fl_url_decode(encoded, true) || strcmp(encoded, text) != 0)
        abort();
    fl_arena_free(&arena);
}
