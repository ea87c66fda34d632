/* Taking blocks back from a thread that may wake at any moment: the protocol of
 * lib/cache/reclaim.c, against mtpool_inline_pop and mtpool_inline_push. One list, its owner and a
 * reclaimer run for ever, and spin tries every interleaving. It checks that
 *
 *   - no block is handed out twice,
 *   - no block is lost, and
 *   - a seized list holds at most one block, which is its `next`, so the seizure itself may
 *     release the array.
 *
 * The owner's inline stores wait in store buffers, and reach memory in any order between places,
 * as on Arm. Only a release, a lock or the reclaimer's fence forces them out. The reclaimer needs
 * no buffer: to the owner, a late store of its is just a late close.
 *
 * -DWITHOUT=<step> removes one step, and spin must then find an error: see .ci/steps/model. */

#define CLOSING_BOTTOM 1
#define CLOSING_LIMIT 2
#define LOCK_TO_CLOSE 3
#define FENCE 4
#define LOCK_TO_SEIZE 5
#define CHECK_STILL_CLOSED 6
#define COUNTING_SEIZED 7
#define STORE_BEFORE_LOAD 8
#define UNDO 9
#define RELEASE_IN_PUSH 10
#define RELEASE_IN_POP 11
#define EMPTYING_ON_ENTRY 12
#define TAKING_FROM_NEXT 13
#define DRAIN_BEFORE_RELEASE 14
#define CLOSING_ONLY_UNSEIZED 15

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define with(step) (WITHOUT != step)

#define ROOM 3
#define BLOCKS 3 /* numbered from 1; a slot that is unwritten or released holds 0 */
#define CLOSED_BOTTOM (ROOM + 1)
#define CLOSED_LIMIT (-1)

/* ---- The list, in memory ---- */

mtype:cache = { IN_USE, WATCHED, CLOSED, SEIZED };

byte slot[ROOM], next;
short top, bottom = CLOSED_BOTTOM, limit = CLOSED_LIMIT;
byte seized;
mtype:cache state = IN_USE;
bool locked;

/* ---- Where each block really is. The protocol cannot see this. ---- */

mtype:where = { POOL, LIST, PROGRAM };
mtype:where place[BLOCKS + 1] = POOL;

inline move(moved, source, target) {
    d_step { assert(moved != 0 && place[moved] == source); place[moved] = target }
}

/* Picks any block in that place, and waits if there is none. */
inline pick(picked, source) {
    if
    :: place[1] == source -> picked = 1
    :: place[2] == source -> picked = 2
    :: place[3] == source -> picked = 3
    fi
}
#define any_in(here) (place[1] == here || place[2] == here || place[3] == here)

/* ---- The owner's store buffers ---- */

chan top_stores = [2] of { short };
chan next_stores = [2] of { byte };
byte slot_store[ROOM]; /* 0 if none waits */
short own_top;         /* top, as the owner reads it */
byte own_next;         /* next, likewise */
hidden byte each;

#define own_slot(i) (slot_store[i] -> slot_store[i] : slot[i])

inline land_slot(i) {
    slot[i] = own_slot(i);
    slot_store[i] = 0
}

inline land_queue(stores, target) {
    do :: nempty(stores) -> stores ? target :: empty(stores) -> break od;
    skip
}

inline land_slots_and_next() {
    for (each : 0 .. ROOM - 1) { land_slot(each) };
    land_queue(next_stores, next)
}

inline land_all() {
    d_step { land_slots_and_next(); land_queue(top_stores, top) }
}

inline store_top(value, release) {
    d_step {
        nfull(top_stores);
        if :: release -> land_slots_and_next() :: else fi;
        top_stores ! value;
        own_top = value
    }
}

/* The owner has put the value in own_next. */
inline store_next() {
    next_stores ! own_next
}

active proctype memory() {
end:
    do
    :: top_stores ? top
    :: next_stores ? next
    :: d_step { slot_store[0] -> land_slot(0) }
    :: d_step { slot_store[1] -> land_slot(1) }
    :: d_step { slot_store[2] -> land_slot(2) }
    od
}

/* ---- Under the cache's lock: lib/cache/cache.c and list.c ---- */

inline lock(really) {
    if :: atomic { really && !locked -> locked = true } :: !really fi
}

inline unlock(really) {
    if :: really -> locked = false :: else fi
}

/* mtp_list_drain. It is the first unless the cache is seized. */
inline drain() {
    d_step { first_left = seized; seen_top = top; assert(state != SEIZED || top - seized <= 1) };
    do
    :: d_step {
           first_left < seen_top;
           if
           :: state == SEIZED && with(TAKING_FROM_NEXT) -> move(next, LIST, POOL)
           :: else -> move(slot[first_left], LIST, POOL)
           fi;
           first_left++
       }
    :: else -> break
    od;
    atomic {
        if :: with(COUNTING_SEIZED) -> seized = first_left :: else fi;
        first_left = 0;
        seen_top = 0
    }
}

/* empty_lists */
inline empty_list() {
    drain();
    assert(!any_in(LIST));
    d_step { bottom = CLOSED_BOTTOM; limit = CLOSED_LIMIT; top = 0; seized = 0; state = IN_USE }
}

inline append(appended, source) {
    d_step { move(appended, source, LIST); slot[top] = appended; top++; appended = 0 }
}

inline begin_miss() {
    lock(true);
    land_all();
    if
    :: state == WATCHED -> state = IN_USE
    :: state != WATCHED && state != IN_USE && with(EMPTYING_ON_ENTRY) -> empty_list()
    :: else
    fi
}

inline end_miss() {
    d_step { own_top = top; next = (top > 0 -> slot[top - 1] : 0); own_next = next };
    unlock(true)
}

/* With the first step of end_miss, this is set_ends. */
inline open_ends() {
    limit = ROOM;
    bottom = 0
}

/* mtp_cache_alloc, with a refill of any length. */
inline cache_alloc() {
    begin_miss();
    do
    :: atomic { top < ROOM && any_in(POOL) -> pick(block, POOL); append(block, POOL) }
    :: break
    od;
    if :: top > 0 -> top--; move(slot[top], LIST, PROGRAM) :: else fi;
    open_ends();
    end_miss()
}

/* mtp_cache_free, with a flush of everything. */
inline cache_free() {
    begin_miss();
    if :: top == ROOM -> empty_list() :: else fi;
    append(block, PROGRAM);
    open_ends();
    end_miss()
}

/* ---- With no lock: include/mtpool_inline.h ---- */

inline pop() {
    at = own_top - 1;
    if
    :: with(STORE_BEFORE_LOAD) -> store_top(at, with(RELEASE_IN_POP)); missed = at < bottom
    :: else -> missed = at < bottom; store_top(at, true)
    fi;
    if
    :: !missed ->
        d_step { move(own_next, LIST, PROGRAM); own_next = (at > 0 -> own_slot(at - 1) : 0) };
        store_next()
    :: missed && with(UNDO) -> store_top(at + 1, with(RELEASE_IN_POP))
    :: else
    fi
}

inline push() {
    at = own_top;
    missed = at >= limit;
    if
    :: !missed ->
        d_step {
            move(block, PROGRAM, LIST);
            land_slot(at);
            slot_store[at] = block;
            own_next = block;
            block = 0
        };
        store_next();
        store_top(at + 1, with(RELEASE_IN_PUSH))
    :: else
    fi
}

/* ---- The two threads ---- */

active proctype owner() {
    short at, seen_top;
    byte block, first_left;
    bool missed;

    do
    :: pop();
       if :: d_step { missed; at = 0; missed = false }; cache_alloc() :: else -> at = 0 fi
    :: atomic { pick(block, PROGRAM) };
       push();
       if :: d_step { missed; at = 0; missed = false }; cache_free() :: else -> at = 0 fi
    :: begin_miss(); empty_list(); end_miss() /* mtpool_thread_flush, or the thread's exit */
    od
}

/* mtp_list_release_array, at a first seizure. A short array has no pages to give up. A store that
 * still waits in the owner's buffer lands afterwards, in a fresh page. */
inline release_array() {
    if
    :: d_step { state != SEIZED; for (each : 0 .. ROOM - 1) { slot[each] = 0 }; skip }
    :: skip
    fi
}

/* With mtp_cache_seize. */
inline seize_if(expected) {
    lock(with(LOCK_TO_SEIZE));
    if
    :: state == expected || !with(CHECK_STILL_CLOSED) ->
        if
        :: with(DRAIN_BEFORE_RELEASE) -> drain(); release_array()
        :: else -> release_array(); drain()
        fi;
        state = SEIZED
    :: else
    fi;
    unlock(with(LOCK_TO_SEIZE))
}

/* reclaim_from, which begins with close_if_victim; and the last pass of mtp_reclaim_all. */
active proctype reclaimer() {
    short seen_top;
    byte first_left;

    do
    :: state != SEIZED || !with(CLOSING_ONLY_UNSEIZED); /* a seized cache has no budget */
       lock(with(LOCK_TO_CLOSE));
       if :: with(CLOSING_BOTTOM) -> bottom = CLOSED_BOTTOM :: else fi;
       if :: with(CLOSING_LIMIT) -> limit = CLOSED_LIMIT :: else fi;
       state = CLOSED;
       unlock(with(LOCK_TO_CLOSE));
       if
       :: if :: with(FENCE) -> land_all() :: else fi;
          seize_if(CLOSED)
       :: skip /* membarrier was refused */
       fi
    :: atomic { !locked && state == IN_USE -> locked = true }; /* the background thread's look */
       bottom = CLOSED_BOTTOM;
       limit = CLOSED_LIMIT;
       state = WATCHED;
       unlock(true)
    :: seize_if(SEIZED) /* a later trim, with no new fence */
    od
}
