#include "storage/bucket/key_page.h"

#include <string.h>

#include "storage/http/escapes.h"
#include "storage/http/object.h"
#include "storage/http/xml.h"

typedef struct parser {
    const char *prefix, *after, *until;
    bool is_encoded, is_past_end;
    const char *previous[2]; /* Keys, and prefixes, are sorted among themselves. */
    fl_key_page *out;
} parser;

static fl_status malformed(fl_error *err)
{
    return fl_fail(err, FL_PASSING, "the server's listing is malformed");
}

static fl_status add(parser *self, const fl_xml *element, bool is_folder, fl_error *err)
{
    fl_key_page *out = self->out;
    char *key = fl_xml_text(element, is_folder ? "Prefix" : "Key");
    int64_t size = is_folder ? 0 : fl_http_number(fl_xml_text(element, "Size"));
    if (!key || size < 0 || (self->is_encoded && !fl_url_decode(key, true)) ||
        strncmp(key, self->prefix, strlen(self->prefix)) != 0)
        return malformed(err);
    const char *name = key + strlen(self->prefix), **previous = &self->previous[is_folder];
    out->count++;
    out->is_sorted &= !*previous || strcmp(*previous, name) < 0;
    *previous = name;
    bool is_past_end = self->until && strcmp(name, self->until) > 0;
    self->is_past_end |= is_past_end;
    /* Consoles make an empty object of the folder's own name. */
    size_t length = strcspn(name, "/");
    if (length == 0 || is_past_end || (self->after && strcmp(name, self->after) <= 0))
        return FL_OK;
    out->first = !out->first || strcmp(name, out->first) < 0 ? name : out->first;
    out->last = !out->last || strcmp(name, out->last) > 0 ? name : out->last;
    fl_object_info info = { FL_OBJECT_FOLDER };
    if (!name[length])
        info = (fl_object_info){ FL_OBJECT_FILE, fl_http_stamp(fl_xml_text(element, "ETag"), size) };
    return fl_page_add(&out->page, fl_arena_text(out->page.arena, name, length), info) ? FL_OK
                                                                                       : fl_fail_memory(err);
}

fl_status fl_key_page_parse(const char *xml, size_t size, const char *prefix, const char *after,
                            const char *until, fl_key_page *out, fl_error *err)
{
    const fl_xml *root;
    fl_status status = fl_xml_parse(xml, size, out->page.arena, &root, err);
    if (status != FL_OK && strcasestr(xml, "<html"))
        return fl_fail(err, FL_ERR_IO, "the server answers with a web page; check the endpoint and its port");
    if (status != FL_OK)
        return status;
    if (strcmp(root->name, "ListBucketResult") != 0)
        return fl_fail(err, FL_ERR_IO, "the server answers with no listing; check the endpoint and its port");
    const char *encoding = fl_xml_text(root, "EncodingType"),
               *is_truncated = fl_xml_text(root, "IsTruncated");
    parser self = { prefix, after, until, encoding && strcmp(encoding, "url") == 0, .out = out };
    out->is_sorted = true;
    for (const fl_xml *element = root->first; element && status == FL_OK; element = element->next) {
        bool is_folder = strcmp(element->name, "CommonPrefixes") == 0;
        if (is_folder || strcmp(element->name, "Contents") == 0)
            status = add(&self, element, is_folder, err);
    }
    if (status != FL_OK || self.is_past_end || !is_truncated || strcmp(is_truncated, "true") != 0)
        return status;
    out->token = fl_xml_text(root, "NextContinuationToken");
    return out->token && *out->token
               ? FL_OK
               : fl_fail(err, FL_ERR_IO,
                         "the server cuts the listing short, and lacks ListObjectsV2 to go on");
}
