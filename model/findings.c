#include "model/findings.h"

#include <string.h>

typedef struct fl_finding {
    struct fl_finding *next;
    fl_finding_kind kind;
    fl_finding_printer print;
    const void *subject;
} fl_finding;

typedef struct finding_header {
    uint64_t kind, size;
} finding_header;

static size_t padded(size_t size)
{
    return (size + 7) / 8 * 8;
}

struct iovec fl_findings_take(fl_environment *listers, fl_finding_kind kind)
{
    if (!listers->findings)
        return (struct iovec){ 0 };
    struct iovec *rest = &listers->findings->given;
    finding_header *header = rest->iov_base;
    size_t room = rest->iov_len < sizeof *header ? 0 : (rest->iov_len - sizeof *header) / 8 * 8;
    if (room == 0 || header->kind != kind || header->size > room)
        return (struct iovec){ 0 };
    size_t taken = sizeof *header + padded(header->size);
    *rest = (struct iovec){ (char *)header + taken, rest->iov_len - taken };
    return (struct iovec){ header + 1, header->size };
}

fl_status fl_findings_note(fl_environment *listers, fl_finding_kind kind, fl_finding_printer print,
                           const void *subject, fl_error *err)
{
    fl_findings *all = listers->findings;
    if (!all)
        return FL_OK;
    fl_finding *one = fl_arena_new(&listers->arena, 1, sizeof *one);
    if (!one)
        return fl_fail_memory(err);
    *one = (fl_finding){ NULL, kind, print, subject };
    *(all->last ? &all->last->next : &all->first) = one;
    all->last = one;
    return FL_OK;
}

size_t fl_findings_print(const fl_findings *findings, uint8_t *out)
{
    size_t at = 0;
    for (const fl_finding *one = findings->first; one; one = one->next) {
        finding_header header = { one->kind,
                                  one->print(one->subject, out ? out + at + sizeof header : NULL) };
        if (out)
            memcpy(out + at, &header, sizeof header);
        at += sizeof header + padded(header.size);
    }
    return at;
}
