#include "formats/tar.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"

enum {
    NAME_SIZE = 100,
    MODE_AT = 100,
    OWNER_AT = 108,
    GROUP_AT = 116,
    SIZE_AT = 124,
    TIME_AT = 136,
    NUMBER_SIZE = 12,
    CHECKSUM_AT = 148,
    CHECKSUM_SIZE = 8,
    TYPE_AT = 156,
    MAGIC_AT = 257,
    PREFIX_AT = 345,
    PREFIX_SIZE = 155,
    MOST_EXTENSIONS = 16 /* Before one member. */
};

/* No sum of offsets and sizes can then overflow. */
#define LARGEST_SIZE (UINT64_C(1) << 56)

static const char posix_magic[] = { 'u', 's', 't', 'a', 'r', 0, '0', '0' };

fl_span fl_tar_peek_span(void *span, uint64_t offset, uint32_t size)
{
    const fl_span *all = span;
    return (fl_span){ all->next + FL_MIN(offset, fl_span_size(*all)), all->end };
}

/* Octal between spaces or zeros, or in GNU's form a big-endian number after the byte 0x80. */
static bool read_number(const uint8_t *field, size_t size, uint64_t *out)
{
    const uint8_t *end = field + size;
    *out = 0;
    if (*field == 0x80) {
        while (++field<end && * out<LARGEST_SIZE>> 8)
            *out = *out << 8 | *field;
        return field == end;
    }
    while (field < end && *field == ' ')
        field++;
    for (; field < end && *field >= '0' && *field <= '7'; field++)
        *out = *out << 3 | (uint64_t)(*field - '0');
    return field == end || *field == ' ' || *field == '\0';
}

static uint32_t checksum_of(const uint8_t *block, uint32_t *high_bytes)
{
    uint32_t sum = CHECKSUM_SIZE * ' ', high = 0;
    for (int i = 0; i < FL_TAR_BLOCK; i++) {
        sum += block[i];
        high += block[i] >> 7;
    }
    for (int i = CHECKSUM_AT; i < CHECKSUM_AT + CHECKSUM_SIZE; i++)
        sum -= block[i];
    *high_bytes = high;
    return sum;
}

bool fl_tar_is_header(const uint8_t *block)
{
    uint64_t stated;
    uint32_t high_bytes, sum = checksum_of(block, &high_bytes);
    /* Some old programs summed signed bytes. */
    return read_number(block + CHECKSUM_AT, CHECKSUM_SIZE, &stated) && stated > 0 &&
           (stated == sum || stated == sum - 256 * high_bytes);
}

fl_compression fl_tar_compression(const uint8_t *start, size_t size)
{
    return fl_compression_of(start, size) == FL_GZIP ? FL_GZIP : FL_UNCOMPRESSED;
}

fl_phrase fl_tar_refusal(fl_span start)
{
    static const char *const compressors[][2] = { { "BZh", "bzip2" },
                                                  { "\xfd\x37zXZ", "xz" },
                                                  { "\x28\xb5\x2f\xfd", "Zstandard" },
                                                  { "\x04\x22\x4d\x18", "LZ4" } };
    size_t size = fl_span_size(start);
    for (size_t i = 0; i < FL_COUNT_OF(compressors); i++)
        if (size >= strlen(compressors[i][0]) &&
            memcmp(start.next, compressors[i][0], strlen(compressors[i][0])) == 0)
            return fl_phrase_of("the file is compressed with %s, which can only be read from its start; "
                                "decompress it, or use gzip",
                                compressors[i][1]);
    if (size >= 4 && memcmp(start.next, "PK\3\4", 4) == 0)
        return (fl_phrase){ "this is a ZIP archive; unpack it, and pack the files with `tar --sort=name`" };
    return (fl_phrase){ "this is not a tar archive (plain or GZIP), or its start is damaged" };
}

static bool is_zeros(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* What the headers before a member's own have said of it. */
typedef struct overrides {
    bool has_name, has_size, is_sparse;
    uint64_t size;
} overrides;

static const char *set_name(fl_tar_member *member, fl_span name, overrides *given)
{
    size_t length = strnlen((const char *)name.next, fl_span_size(name));
    if (length > FL_TAR_LONGEST_NAME)
        return "a member's name is beyond the limit of 4,096 bytes";
    memcpy(member->name, name.next, length);
    member->name_length = length;
    given->has_name = length > 0;
    return NULL;
}

static bool take_decimal(fl_span *text, uint64_t *out)
{
    const uint8_t *first = text->next;
    for (*out = 0; text->next < text->end && *text->next >= '0' && *text->next <= '9' && *out < LARGEST_SIZE;)
        *out = *out * 10 + (uint64_t)(*text->next++ - '0');
    return text->next > first && *out < LARGEST_SIZE;
}

static bool take_prefix(fl_span *text, const char *prefix)
{
    bool has_it = fl_span_size(*text) >= strlen(prefix) && memcmp(text->next, prefix, strlen(prefix)) == 0;
    text->next += has_it ? strlen(prefix) : 0;
    return has_it;
}

/* Records of the form "LENGTH key=value\n". Gives why they are bad, or NULL. */
static const char *read_pax(fl_span rest, fl_tar_member *member, overrides *given)
{
    static const char damaged[] = "a pax header is damaged";
    const char *fault = NULL;
    while (!fault && rest.next < rest.end && *rest.next) {
        fl_span entry = rest;
        uint64_t length;
        if (!take_decimal(&entry, &length) || !take_prefix(&entry, " ") || length > fl_span_size(rest) ||
            rest.next + length <= entry.next || rest.next[length - 1] != '\n')
            return damaged;
        rest.next += length;
        entry.end = rest.next - 1;
        if (take_prefix(&entry, "path="))
            fault = set_name(member, entry, given);
        else if (take_prefix(&entry, "size="))
            fault = (given->has_size = take_decimal(&entry, &given->size) && entry.next == entry.end)
                        ? NULL
                        : damaged;
        else
            given->is_sparse |= take_prefix(&entry, "GNU.sparse.");
    }
    return fault;
}

static const char *read_extension(fl_tar_input input, uint8_t type, fl_tar_member *member, overrides *given)
{
    if (type == 'K' || type == 'g')
        return NULL;
    if (member->size > FL_TAR_LONGEST_EXTENSION)
        return "a pax header or long name is beyond the limit of 128 KiB";
    if (member->size == 0)
        return NULL;
    fl_span data = input.peek(input.self, member->data, (uint32_t)member->size);
    if (fl_span_size(data) < member->size)
        return "the file is truncated: it ends inside a member's header";
    data.end = data.next + member->size;
    return type == 'L' ? set_name(member, data, given) : read_pax(data, member, given);
}

static void read_own_name(const uint8_t *header, fl_tar_member *member)
{
    char *end = member->name;
    /* GNU keeps other things in the prefix's place. */
    if (header[PREFIX_AT] && memcmp(header + MAGIC_AT, posix_magic, sizeof "ustar") == 0) {
        end = mempcpy(end, header + PREFIX_AT, strnlen((const char *)header + PREFIX_AT, PREFIX_SIZE));
        *end++ = '/';
    }
    end = mempcpy(end, header, strnlen((const char *)header, NAME_SIZE));
    member->name_length = (size_t)(end - member->name);
}

static fl_tar_step fail(fl_phrase *fault, const char *cause)
{
    *fault = fl_phrase_of("%s", cause);
    return FL_TAR_FAULT;
}

static fl_tar_step finish_member(const uint8_t *header, const overrides *given, fl_tar_member *member,
                                 fl_phrase *fault)
{
    uint8_t type = header[TYPE_AT];
    if (!given->has_name)
        read_own_name(header, member);
    member->name[member->name_length] = '\0';
    if (type == 'S' || given->is_sparse) {
        *fault =
            fl_phrase_of("'%.100s' is a sparse file; pack the archive again without --sparse", member->name);
        return FL_TAR_FAULT;
    }
    member->kind = type == '0' || type == '\0' || type == '7' ? FL_TAR_FILE
                   : type == '1' || type == '2'               ? FL_TAR_LINK
                                                              : FL_TAR_OTHER;
    /* Links, devices and folders have no data, whatever size they state. */
    member->size = type >= '1' && type <= '6' ? 0 : given->has_size ? given->size : member->size;
    member->end = member->data + fl_tar_padded(member->size);
    return FL_TAR_MEMBER;
}

/* Move `offset` past any zeros, to a whole block. */
static fl_tar_step find_header(fl_tar_input input, uint64_t *offset, const uint8_t **header, fl_phrase *fault)
{
    for (uint64_t zeros = 0; zeros <= FL_TAR_MOST_ZEROS; zeros += FL_TAR_BLOCK, *offset += FL_TAR_BLOCK) {
        fl_span next = input.peek(input.self, *offset, FL_TAR_BLOCK);
        size_t size = FL_MIN(fl_span_size(next), FL_TAR_BLOCK);
        bool is_blank = is_zeros(*header = next.next, size);
        if (size < FL_TAR_BLOCK && is_blank)
            return zeros + size > 0 ? FL_TAR_CLOSED : FL_TAR_NO_BYTES;
        if (size < FL_TAR_BLOCK)
            return fail(fault, "the file is truncated: it ends inside a member's header");
        if (!is_blank)
            return FL_TAR_MEMBER;
    }
    return fail(fault,
                "more than 16 MiB of zeros follow, as in an unfinished download; fetch the file again");
}

fl_tar_step fl_tar_next(fl_tar_input input, uint64_t offset, fl_tar_member *member, fl_phrase *fault)
{
    overrides given = { 0 };
    for (int count = 0; count <= MOST_EXTENSIONS; count++) {
        const uint8_t *header;
        fl_tar_step step = find_header(input, &offset, &header, fault);
        if (step == FL_TAR_NO_BYTES && count > 0)
            return fail(fault, "the file is truncated: it ends inside a member's header");
        if (step != FL_TAR_MEMBER)
            return step;
        if (!fl_tar_is_header(header) || !read_number(header + SIZE_AT, NUMBER_SIZE, &member->size))
            return fail(fault, "a member's header is damaged, so the rest of the file cannot be read");
        member->data = offset + FL_TAR_BLOCK;
        uint8_t type = header[TYPE_AT];
        if (!type || !strchr("xXgLK", type))
            return finish_member(header, &given, member, fault);
        const char *cause = read_extension(input, type, member, &given);
        if (cause)
            return fail(fault, cause);
        offset = member->data + fl_tar_padded(member->size);
    }
    return fail(fault, "more than 16 pax headers or long names stand before one member");
}

/* The length of the pax record for this name; 0 if it needs none. */
static size_t pax_length(const char *name)
{
    size_t length = 0;
    bool is_ascii = true;
    for (; name[length]; length++)
        is_ascii &= (uint8_t)name[length] < 0x80;
    if (is_ascii && length <= NAME_SIZE)
        return 0;
    size_t rest = strlen(" path=\n") + length, total = rest + 1;
    while (total != rest + (size_t)snprintf(NULL, 0, "%zu", total))
        total++;
    return total;
}

size_t fl_tar_header_size(const char *name)
{
    size_t pax = pax_length(name);
    return FL_TAR_BLOCK + (pax ? FL_TAR_BLOCK + fl_tar_padded(pax) : 0);
}

/* The field's last byte stays zero. */
static void write_octal(uint8_t *field, size_t size, uint64_t number)
{
    for (size_t i = size - 1; i-- > 0; number >>= 3)
        field[i] = (uint8_t)('0' + (number & 7));
}

static void write_block(const char *name, uint8_t type, uint64_t size, uint8_t *block)
{
    memcpy(block, name, strnlen(name, NAME_SIZE));
    write_octal(block + MODE_AT, OWNER_AT - MODE_AT, 0644);
    write_octal(block + OWNER_AT, GROUP_AT - OWNER_AT, 0);
    write_octal(block + GROUP_AT, SIZE_AT - GROUP_AT, 0);
    write_octal(block + SIZE_AT, NUMBER_SIZE, size);
    write_octal(block + TIME_AT, NUMBER_SIZE, 0);
    block[TYPE_AT] = type;
    memcpy(block + MAGIC_AT, posix_magic, sizeof posix_magic);
    write_octal(block + CHECKSUM_AT, CHECKSUM_SIZE - 1, checksum_of(block, &(uint32_t){ 0 }));
    block[CHECKSUM_AT + CHECKSUM_SIZE - 1] = ' ';
}

void fl_tar_write_header(const char *name, uint64_t size, uint8_t *out)
{
    size_t pax = pax_length(name), total = fl_tar_header_size(name);
    memset(out, 0, total);
    if (pax) {
        write_block("PaxHeader", 'x', pax, out);
        /* The text's final zero falls into the padding, or into the header that is written next. */
        snprintf((char *)out + FL_TAR_BLOCK, pax + 1, "%zu path=%s\n", pax, name);
    }
    write_block(name, '0', size, out + total - FL_TAR_BLOCK);
}
