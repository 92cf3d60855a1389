#include "pipeline/stages/epoch_tables.h"

fl_epoch_tables *fl_epoch_tables_create(int64_t count, fl_table_filler fill, const void *owner,
                                        fl_arena *arena)
{
    fl_epoch_tables *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (fl_epoch_tables){ PTHREAD_MUTEX_INITIALIZER, fill, owner };
    for (int i = 0; i < FL_EPOCHS_KEPT; i++) {
        self->epochs[i] = -1;
        self->rows[i] = fl_arena_alloc(arena, (size_t)count * sizeof(int64_t));
    }
    return arena->failed ? NULL : self;
}

fl_place fl_epoch_tables_locate(fl_epoch_tables *self, fl_place position)
{
    int64_t slot = position.epoch % FL_EPOCHS_KEPT;
    pthread_mutex_lock(&self->lock);
    if (self->epochs[slot] != position.epoch)
        self->fill(self->owner, position.epoch, self->rows[slot]);
    self->epochs[slot] = position.epoch;
    position.index = self->rows[slot][position.index];
    pthread_mutex_unlock(&self->lock);
    return position;
}
