#include "formats/parquet/header.h"

#include "base/text.h"
#include "formats/parquet/thrift.h"

/* The headers of data pages and of dictionaries are all small numbers, but for their statistics. */
static void take_details(fl_thrift *thrift, fl_thrift_field outer, fl_parquet_header *header)
{
    bool is_version_2 = outer.id == 8;
    int last = is_version_2 ? 6 : outer.id == 5 ? 4 : 2;
    uint32_t numbers[7] = { 0 };
    FL_THRIFT_FIELDS (field, thrift, outer.type) {
        if (field.id >= 1 && field.id <= last)
            numbers[field.id] = (uint32_t)fl_thrift_count(thrift, field.type, INT32_MAX);
        else if (field.id == 7 && is_version_2)
            header->is_uncompressed = field.type == FL_THRIFT_FALSE;
    }
    header->level_count = numbers[1];
    header->encoding = numbers[is_version_2 ? 4 : 2];
    if (is_version_2) {
        header->row_count = numbers[3];
        header->definition_bytes = numbers[5];
        header->repetition_bytes = numbers[6];
    } else {
        header->definition_encoding = numbers[3];
        header->repetition_encoding = numbers[4];
    }
}

fl_status fl_parquet_header_parse(fl_span bytes, fl_parquet_header *header, fl_error *err)
{
    enum {
        REQUIRED_FIELDS = 1 << 1 | 1 << 2 | 1 << 3
    };
    *header = (fl_parquet_header){ 0 };
    fl_thrift thrift = { bytes };
    uint32_t numbers[4] = { 0 }, seen = 0;
    FL_THRIFT_FIELDS (field, &thrift, FL_THRIFT_STRUCT) {
        if (field.id >= 1 && field.id <= 3) {
            numbers[field.id] = (uint32_t)fl_thrift_count(&thrift, field.type, INT32_MAX);
            seen |= 1U << field.id;
        } else if (field.id == 4) {
            header->checksum = (uint32_t)fl_thrift_integer(&thrift, field.type);
            header->has_checksum = true;
        } else if (field.id == 5 || field.id == 7 || field.id == 8) {
            take_details(&thrift, field, header);
        }
    }
    header->size = thrift.is_short ? 0 : (uint32_t)(thrift.rest.next - bytes.next);
    header->type = numbers[1];
    header->inflated_size = numbers[2];
    header->stored_size = numbers[3];
    uint64_t level_bytes = (uint64_t)header->definition_bytes + header->repetition_bytes;
    if (thrift.is_bad || seen != REQUIRED_FIELDS || level_bytes > header->stored_size ||
        level_bytes > header->inflated_size)
        return fl_fail(err, FL_ERR_DATA, "a page's header is damaged");
    if (header->stored_size > FL_PARQUET_LARGEST_PAGE || header->inflated_size > FL_PARQUET_LARGEST_PAGE)
        return fl_fail(err, FL_ERR_DATA, "a page is larger than the limit of %s",
                       fl_size_text(FL_PARQUET_LARGEST_PAGE).text);
    return FL_OK;
}
