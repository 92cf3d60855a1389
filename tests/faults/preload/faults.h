/*
 * Makes one call to the C library go wrong. FAULT="KIND N" picks the Nth call of a kind, counted from 1:
 *   memory       an allocation or a mapping fails
 *   thread       a thread cannot be started
 *   io           a call on a file or socket fails: EMFILE if it opens, ENOSPC if it writes, and otherwise EIO
 *   interrupted  a call that can wait gives EINTR
 *   short        a read or write moves only half of its bytes
 * If FAULT_MARK is set, a file of that name is made when the fault happens.
 */
#pragma once

#define EXPORTED __attribute__((visibility("default")))

/* Calls of the chosen kind so far, and blocks not yet freed. */
EXPORTED long fault_calls(void);
EXPORTED long fault_live_blocks(void);

/* Make no more faults. */
EXPORTED void fault_stop(void);
