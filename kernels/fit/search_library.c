/* The search on cuFFT or FFTW, for any sides and either precision. */
#include "fit/search.h"

/* A library's bits depend on the batch, so a short batch is transformed at full length. */
static gp_fft transform_of(const SearchMethod *method, int volumes) {
    const int *side = method->search->grid.side;
    return (gp_fft){GP_FFT_INVERSE, method->search->dtype, 3, volumes, {side[2], side[1], side[0]}};
}

static int64_t bytes_of_fields(const Search *search) {
    return 2 * gp_dtype_size(search->dtype) * grid_voxels(search->grid) * FIELDS;
}

/* The library's work area follows the products. */
static int64_t work_area(const SearchMethod *method) {
    return round_up(method->tasks * bytes_of_fields(method->search), 256);
}

static void run_in_place(const SearchMethod *method, void *volumes, int count) {
    gp_fft fft = transform_of(method, count);
    gp_fft_run(method->stream, &fft, volumes, volumes, (char *)method->scratch + work_area(method));
}

static void transform(const SearchMethod *method, void *volumes, int count, const int *reach) {
    run_in_place(method, volumes, reach ? method->pairs * FIELDS : count);
}

static void correlate(const SearchMethod *method, const SearchBatch *batch) {
    LibraryArgs args = {method->search->grid, batch->frames[0]};
    multiply_spectra(method->stream, method->search->dtype, &args);
    run_in_place(method, args.batch.products, method->tasks * FIELDS);
    keep_best(method->stream, method->search->dtype, &args);
}

void search_with_library(SearchMethod *method) {
    const Search *search = method->search;
    int64_t room = (method->stream->backend == GP_CUDA ? 256 << 20 : 1 << 20) / bytes_of_fields(search);
    int per_pair = search_tasks_per_pair(search, 1);
    method->pairs = clamped(room / per_pair, 1, lesser(search->pair_count, 64));
    method->tasks = room < per_pair ? 1 : method->pairs * per_pair;
    method->transform = transform;
    method->correlate = correlate;
    const int batches[] = {2, method->pairs * FIELDS, method->tasks * FIELDS};
    for (int i = 0; i < 3; i++) {
        gp_fft fft = transform_of(method, batches[i]);
        method->scratch_bytes =
            greater(method->scratch_bytes, work_area(method) + gp_fft_workspace(method->stream, &fft));
    }
}
