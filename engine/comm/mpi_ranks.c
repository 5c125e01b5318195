#include "comm/mpi_ranks.h"

#include "comm/one_rank.h"
#include "core/hash.h"
#include "core/library.h"
#include "core/text.h"

#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#define MPI_FUNCTIONS(X)                                                                                               \
    X(MPI_Init_thread)                                                                                                 \
    X(MPI_Finalize)                                                                                                    \
    X(MPI_Abort)                                                                                                       \
    X(MPI_Comm_rank) X(MPI_Comm_size) X(MPI_Comm_split) X(MPI_Bcast) X(MPI_Allgather) X(MPI_Alltoall) X(MPI_Sendrecv)

enum { LONGEST_MESSAGE = 1 << 30 }; /* MPI counts in int */

typedef struct Communicator {
    MPI_FUNCTIONS(LIBRARY_POINTER)
    MPI_Comm handle;
    MPI_Datatype byte;
    int64_t *numbers; /* one for each rank */
} Communicator;

/* Open MPI's handles are addresses within its library. MPICH's are numbers. */
static void find_handles(Communicator *c) {
#ifdef OPEN_MPI
    void *library = dlopen(MPI_LIBRARY, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    c->handle = dlsym(library, "ompi_mpi_comm_world");
    c->byte = dlsym(library, "ompi_mpi_byte");
#else
    c->handle = MPI_COMM_WORLD;
    c->byte = MPI_BYTE;
#endif
}

static int message_length(int64_t bytes, int64_t done) {
    return bytes - done < LONGEST_MESSAGE ? (int)(bytes - done) : LONGEST_MESSAGE;
}

static void broadcast(const Ranks *ranks, void *data, int64_t bytes, int from) {
    assert(from >= 0 && from < ranks->count);
    const Communicator *c = ranks->communicator;
    for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
        c->MPI_Bcast((char *)data + done, message_length(bytes, done), c->byte, from, c->handle);
}

static void gather(const Ranks *ranks, void *all, int64_t bytes) {
    const Communicator *c = ranks->communicator;
    const bool at_once = bytes <= LONGEST_MESSAGE / ranks->count;
    if (at_once)
        c->MPI_Allgather(MPI_IN_PLACE, 0, c->byte, all, (int)bytes, c->byte, c->handle);
    for (int rank = 0; !at_once && rank < ranks->count; rank++)
        broadcast(ranks, (char *)all + rank * bytes, bytes, rank);
}

static void all_to_all(const Ranks *ranks, const void *outgoing, void *incoming, int64_t bytes) {
    const Communicator *c = ranks->communicator;
    const bool at_once = bytes <= LONGEST_MESSAGE / ranks->count;
    if (at_once)
        c->MPI_Alltoall(outgoing, (int)bytes, c->byte, incoming, (int)bytes, c->byte, c->handle);
    for (int shift = 0; !at_once && shift < ranks->count; shift++) {
        const int to = (ranks->rank + shift) % ranks->count;
        const int from = (ranks->rank + ranks->count - shift) % ranks->count;
        for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
            c->MPI_Sendrecv((const char *)outgoing + to * bytes + done, message_length(bytes, done), c->byte, to, 0,
                            (char *)incoming + from * bytes + done, message_length(bytes, done), c->byte, from, 0,
                            c->handle, MPI_STATUS_IGNORE);
    }
}

static const int64_t *gather_numbers(const Ranks *ranks, int64_t own) {
    ranks->communicator->numbers[ranks->rank] = own;
    gather(ranks, ranks->communicator->numbers, sizeof own);
    return ranks->communicator->numbers;
}

static void count_neighbours(Ranks *world) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const int64_t *hosts = gather_numbers(world, (int64_t)hash_text(0, host));
    world->local_count = 0;
    for (int rank = 0; rank < world->count; rank++) {
        world->local_count += hosts[rank] == hosts[world->rank];
        world->local_rank += hosts[rank] == hosts[world->rank] && rank < world->rank;
    }
}

static int64_t reduce(const Ranks *ranks, int64_t own, gp_reduction reduction) {
    assert(reduction == GP_SUM || reduction == GP_MAX);
    const int64_t *all = gather_numbers(ranks, own);
    int64_t result = all[0];
    for (int rank = 1; rank < ranks->count; rank++)
        result = reduction == GP_SUM ? result + all[rank] : MAX(all[rank], result);
    return result;
}

static Ranks split(Arena *arena, const Ranks *world, int group) {
    Ranks part = *world;
    Communicator *c = arena_copy(arena, world->communicator, sizeof *c);
    c->MPI_Comm_split(world->communicator->handle, group, world->rank, &c->handle);
    c->MPI_Comm_rank(c->handle, &part.rank);
    c->MPI_Comm_size(c->handle, &part.count);
    part.communicator = c;
    return part.count > 1 ? part : ONE_RANK;
}

static void end(const Ranks *world, int status) {
    if (status == 0)
        world->communicator->MPI_Finalize();
    else
        world->communicator->MPI_Abort(world->communicator->handle, status);
}

static const Collectives THROUGH_MPI = {broadcast, gather, all_to_all, reduce, split, end};

const char *mpi_start(Arena *arena, Ranks *world, int launched) {
    static const char *const functions[] = {MPI_FUNCTIONS(LIBRARY_NAME) NULL};
    *world = ONE_RANK;
    Communicator *c = NEW(arena, Communicator);
    const char *why = library_load(arena, MPI_LIBRARY, MPI_DIRECTORY, functions, c);
    if (why)
        return text_format(arena, "they need MPI: %s", why);
    find_handles(c);
    if (c->MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}) != MPI_SUCCESS)
        return "MPI did not start";
    c->MPI_Comm_rank(c->handle, &world->rank);
    c->MPI_Comm_size(c->handle, &world->count);
    c->numbers = NEW_ARRAY(arena, int64_t, world->count);
    world->communicator = c;
    world->ops = &THROUGH_MPI;
    count_neighbours(world);
    return world->count == launched
               ? NULL
               : text_format(arena, "%s sees %d of the %d; were they started by another MPI's launcher?", MPI_LIBRARY,
                             world->count, launched);
}
