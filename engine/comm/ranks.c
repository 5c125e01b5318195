#include "comm/ranks.h"

#include <stdlib.h>

/* How many processes the launcher says it started. Those that it gave no way to meet are each on their own. */
static int launched_count(void) {
    if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK") && !getenv("PMI_RANK"))
        return 1;
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 1;
}

Ranks ranks_alone(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"};
    Ranks alone = ONE_RANK;
    for (int i = COUNT_OF(variables) - 1; i >= 0; i--) {
        const char *place = getenv(variables[i]);
        if (place)
            alone.local_rank = (int)(strtoul(place, NULL, 10) % INT16_MAX);
    }
    return alone;
}

#ifdef MPI_LIBRARY
#include "core/hash.h"
#include "core/library.h"

#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#define MPI_FUNCTIONS(X)                                                                                               \
    X(MPI_Init_thread)                                                                                                 \
    X(MPI_Finalize)                                                                                                    \
    X(MPI_Abort)                                                                                                       \
    X(MPI_Comm_rank) X(MPI_Comm_size) X(MPI_Comm_split) X(MPI_Bcast) X(MPI_Allgather) X(MPI_Send) X(MPI_Recv)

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
    c->handle = dlsym(library, "ompi_mpi_comm_world"), c->byte = dlsym(library, "ompi_mpi_byte");
#else
    c->handle = MPI_COMM_WORLD, c->byte = MPI_BYTE;
#endif
}

static const int64_t *gather_numbers(const Ranks *ranks, int64_t own) {
    ranks->communicator->numbers[ranks->rank] = own;
    ranks_gather(ranks, ranks->communicator->numbers, sizeof own);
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

const char *ranks_start(Arena *arena, Ranks *world) {
    static const char *const functions[] = {MPI_FUNCTIONS(LIBRARY_NAME) NULL};
    const int launched = launched_count();
    if (launched <= 1)
        return NULL;
    *world = ONE_RANK;
    Communicator *c = NEW(arena, Communicator);
    const char *why = library_load(arena, MPI_LIBRARY, MPI_DIRECTORY, functions, c);
    if (why)
        return text_format(arena, "they need MPI: %s", why);
    find_handles(c);
    if (c->MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}) != MPI_SUCCESS)
        return "MPI did not start";
    c->MPI_Comm_rank(c->handle, &world->rank), c->MPI_Comm_size(c->handle, &world->count);
    c->numbers = NEW_ARRAY(arena, int64_t, world->count), world->communicator = c;
    count_neighbours(world);
    return world->count == launched
               ? NULL
               : text_format(arena, "%s sees %d of the %d; were they started by another MPI's launcher?", MPI_LIBRARY,
                             world->count, launched);
}

void ranks_finish(const Ranks *world) {
    if (world->communicator)
        world->communicator->MPI_Finalize();
}

void ranks_abort(const Ranks *world, int status) {
    if (world->communicator)
        world->communicator->MPI_Abort(world->communicator->handle, status);
}

const char *ranks_library(void) {
    return MPI_LIBRARY;
}

Ranks ranks_split(Arena *arena, const Ranks *world, int group) {
    Ranks part = *world;
    if (world->count == 1)
        return part;
    Communicator *c = part.communicator = arena_copy(arena, world->communicator, sizeof *c);
    c->MPI_Comm_split(world->communicator->handle, group, world->rank, &c->handle);
    c->MPI_Comm_rank(c->handle, &part.rank), c->MPI_Comm_size(c->handle, &part.count);
    return part;
}

static int message_length(int64_t bytes, int64_t done) {
    return bytes - done < LONGEST_MESSAGE ? (int)(bytes - done) : LONGEST_MESSAGE;
}

void ranks_broadcast(const Ranks *ranks, void *data, int64_t bytes, int from) {
    const Communicator *c = ranks->communicator;
    for (int64_t done = 0; ranks->count > 1 && done < bytes; done += LONGEST_MESSAGE)
        c->MPI_Bcast((char *)data + done, message_length(bytes, done), c->byte, from, c->handle);
}

void ranks_gather(const Ranks *ranks, void *all, int64_t bytes) {
    const Communicator *c = ranks->communicator;
    const bool at_once = bytes <= LONGEST_MESSAGE / ranks->count;
    if (ranks->count > 1 && at_once)
        c->MPI_Allgather(MPI_IN_PLACE, 0, c->byte, all, (int)bytes, c->byte, c->handle);
    for (int rank = 0; !at_once && rank < ranks->count; rank++)
        ranks_broadcast(ranks, (char *)all + rank * bytes, bytes, rank);
}

void ranks_send(const Ranks *ranks, const void *data, int64_t bytes, int to) {
    const Communicator *c = ranks->communicator;
    for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
        c->MPI_Send((const char *)data + done, message_length(bytes, done), c->byte, to, 0, c->handle);
}

void ranks_receive(const Ranks *ranks, void *data, int64_t bytes, int from) {
    const Communicator *c = ranks->communicator;
    for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
        c->MPI_Recv((char *)data + done, message_length(bytes, done), c->byte, from, 0, c->handle, MPI_STATUS_IGNORE);
}
#else
const char *ranks_start(Arena *arena, Ranks *world) {
    return launched_count() > 1 ? "this build has no MPI; install it and build again" : NULL;
}

const char *ranks_library(void) {
    return NULL;
}

/* There is only ever one rank. */
static const int64_t *gather_numbers(const Ranks *ranks, int64_t own) {
    abort();
}

Ranks ranks_split(Arena *arena, const Ranks *world, int group) {
    return *world;
}

void ranks_finish(const Ranks *world) {}
void ranks_abort(const Ranks *world, int status) {}
void ranks_broadcast(const Ranks *ranks, void *data, int64_t bytes, int from) {}
void ranks_gather(const Ranks *ranks, void *all, int64_t bytes) {}
void ranks_send(const Ranks *ranks, const void *data, int64_t bytes, int to) {}
void ranks_receive(const Ranks *ranks, void *data, int64_t bytes, int from) {}
#endif

int64_t ranks_max(const Ranks *ranks, int64_t own) {
    const int64_t *all = ranks->count > 1 ? gather_numbers(ranks, own) : NULL;
    for (int rank = 0; all && rank < ranks->count; rank++)
        own = all[rank] > own ? all[rank] : own;
    return own;
}

int64_t ranks_sum(const Ranks *ranks, int64_t own) {
    const int64_t *all = ranks->count > 1 ? gather_numbers(ranks, own) : NULL;
    for (int rank = 0; all && rank < ranks->count; rank++)
        own += rank == ranks->rank ? 0 : all[rank];
    return own;
}
