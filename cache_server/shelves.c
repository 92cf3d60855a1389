#include "cache_server/shelves.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "cache_server/spill_file.h"

uint64_t round_to_pages(uint64_t bytes)
{
    return fl_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

shelf *shelf_create(const cache_identity *identity)
{
    shelf *place = malloc(sizeof *place);
    if (!place)
        return NULL;
    *place = (shelf){ .id = identity->shelf, .session = identity->session };
    for (int volume = 0; volume < FL_VOLUMES; volume++)
        place->volumes[volume] = -1;
    return place;
}

void shelf_free(server *self, shelf *place, bool keeps_file)
{
    if (keeps_file)
        chores_add(&self->syncer, place->volumes[FL_DISK]);
    else
        spill_file_delete(self, place);
    free(place);
}

int make_memory(const char *name, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return *fd < 0 || fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ? errno : 0;
}

void *make_mapped_memory(const char *name, uint64_t size, int *fd)
{
    int number = make_memory(name, fd);
    if (number == 0)
        number = fl_reserve_at(*fd, size, 0);
    void *mapped = number == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0) : MAP_FAILED;
    if (mapped != MAP_FAILED)
        return mapped;
    number = number != 0 ? number : errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
    return NULL;
}

int shelf_load(shelf *place)
{
    uint64_t start = round_to_pages(sizeof(fl_shelf));
    fl_shelf *books = place->books = make_mapped_memory("feedline-rows", start, &place->volumes[0]);
    if (!books)
        return errno;
    books->reserved[0] = books->taken[0] = books->floors[0] = place->reserved[0] = place->floors[0] = start;
    books->reserved[FL_DISK] = place->reserved[FL_DISK];
    /* Clients of an earlier server may still be writing anywhere in what was reserved then. */
    books->taken[FL_DISK] = FL_MAX(place->reserved[FL_DISK], sizeof(fl_spill_header));
    int number = 0;
    for (int slab = 1; number == 0 && slab < FL_SLABS; slab++)
        number = make_memory("feedline-rows", &place->volumes[slab]);
    return number;
}

void shelf_unload(server *self, shelf *place)
{
    if (place->books)
        munmap(place->books, round_to_pages(sizeof(fl_shelf)));
    place->books = NULL;
    for (int slab = 0; slab < FL_SLABS; slab++) {
        chores_add(&self->closer, place->volumes[slab]);
        place->volumes[slab] = -1;
        place->reserved[slab] = place->floors[slab] = place->holes[slab] = 0;
    }
}

void shelf_take_up_to(shelf *place, unsigned volume, uint64_t end)
{
    uint64_t taken = place->books->taken[volume];
    while (taken < end && !atomic_compare_exchange_weak(&place->books->taken[volume], &taken, end))
        continue;
}

int shelf_grow(shelf *place, unsigned volume, uint64_t bytes, bool for_server)
{
    uint64_t size = place->reserved[volume] + bytes;
    if (size > FL_MAX_VOLUME_BYTES)
        return EFBIG;
    int number = volume == FL_DISK ? spill_file_grow(place, size)
                                   : fl_reserve_at(place->volumes[volume], bytes, place->reserved[volume]);
    if (number != 0)
        return number;
    if (for_server)
        shelf_take_up_to(place, volume, size);
    place->books->reserved[volume] = place->reserved[volume] = size;
    return 0;
}

uint64_t shelf_taken(const shelf *place, unsigned volume)
{
    uint64_t taken = place->books ? place->books->taken[volume] : UINT64_MAX;
    return FL_MIN(taken, place->reserved[volume]);
}

void shelf_count_holes(shelf *place, unsigned volume)
{
    struct stat status;
    if (fstat(place->volumes[volume], &status) == 0)
        place->holes[volume] =
            place->reserved[volume] - FL_MIN((uint64_t)status.st_blocks * 512, place->reserved[volume]);
}

uint64_t shelf_reserved_bytes(const shelf *place, fl_tier tier)
{
    uint64_t bytes = 0;
    for (unsigned volume = 0; volume < FL_VOLUMES; volume++)
        bytes += fl_tier_of_volume(volume) == tier ? place->reserved[volume] - place->holes[volume] : 0;
    return bytes;
}

uint64_t shelf_used_bytes(const shelf *place, fl_tier tier)
{
    uint64_t bytes = 0;
    for (unsigned volume = 0; volume < FL_VOLUMES; volume++) {
        uint64_t taken = fl_tier_of_volume(volume) == tier ? shelf_taken(place, volume) : 0;
        uint64_t unused = place->holes[volume] + (volume == 0 ? round_to_pages(sizeof(fl_shelf)) : 0);
        bytes += taken - FL_MIN(unused, taken);
    }
    return bytes;
}
