#include "xtal/splat.h"
#include "xtal/atom_ports.h"

enum {
    CELL = ATOM_PORT_COUNT,
    GRID,
    BLUR,
    CUTOFF,
    SAVED_BLOBS,
    DIRECTION,
    SECOND_DIRECTION = DIRECTION + ATOM_DIRECTIONS
};
enum { DENSITY, BLOBS };

static SplatArgs describe(const gp_call *call, Atoms atoms) {
    SplatArgs splat = {atoms, .blur = gp_real_setting(call, BLUR), .cutoff = gp_real_setting(call, CUTOFF)};
    const Cell cell = cell_make(gp_reals_setting(call, CELL));
    for (int i = 0; i < 3; i++) {
        splat.grid[i] = (int32_t)gp_integers_setting(call, GRID)[i];
        splat.tiles[i] = (int32_t)divide_up(splat.grid[i], TILE);
        for (int j = 0; j < 3; j++)
            splat.to_voxels[i][j] = splat.grid[i] * cell.to_fractional[i][j];
        splat.aspect[i] = (float)pow(splat.to_voxels[0][0] / splat.to_voxels[i][i], 2);
    }
    return splat;
}

/* ---- Its derivatives along one direction, and along two. The variant is their number. ---- */

static void build_tangent(gp_call *call) {
    const gp_type density = atom_ports_check(call, 3, gp_integers_setting(call, GRID));
    gp_set_type(call, DENSITY, &density);
}

/* Going forward the atoms are filed anew, which makes their blobs again. */
static int64_t lay_out_tangent(const gp_call *call, SplatSecondArgs *args, char *memory) {
    const gp_dtype dtype = port_type(call, ATOM_XYZ)->dtype;
    const int64_t count = args->first.atoms.count;
    int64_t used = 0;
    if (!gp_is_backward(call)) {
        used = splat_lay_out(&args->first, memory);
        args->first.blobs = carve_from(memory, &used, count * blob_bytes(dtype));
    }
    args->first.motions = carve_from(memory, &used, count * motion_bytes(dtype));
    if (gp_op_of(call)->variant == 2) {
        args->motions = carve_from(memory, &used, count * motion_bytes(dtype));
        args->mixed = carve_from(memory, &used, count * motion_bytes(dtype));
    }
    return used;
}

static int64_t tangent_workspace(gp_call *call) {
    SplatSecondArgs args = {describe(call, atom_ports_sizes(call))};
    return lay_out_tangent(call, &args, NULL);
}

static SplatSecondArgs tangent_arguments(const gp_call *call) {
    SplatSecondArgs args = {describe(call, atom_ports_data(call))};
    lay_out_tangent(call, &args, gp_workspace(call));
    args.first.direction = atom_ports_parameters(call, DIRECTION);
    args.first.reporter = gp_stream_of(call)->reporter;
    return args;
}

static void tangent_forward(gp_call *call) {
    const gp_stream *stream = gp_stream_of(call);
    const gp_dtype dtype = port_type(call, ATOM_XYZ)->dtype;
    SplatSecondArgs args = tangent_arguments(call);
    args.first.density = gp_output_data(call, DENSITY);
    splat_file_atoms(stream, dtype, &args.first);
    splat_motions(stream, dtype, &args.first);
    if (gp_op_of(call)->variant == 1) {
        splat_tiles(stream, dtype, &args.first);
        return;
    }
    SplatArgs second = args.first;
    second.direction = atom_ports_parameters(call, SECOND_DIRECTION);
    second.motions = args.motions;
    splat_motions(stream, dtype, &second);
    splat_second_tangent(stream, dtype, &args);
}

static void tangent_backward(gp_call *call) {
    SplatArgs splat = tangent_arguments(call).first;
    splat.density = (void *)gp_cotangent_data(call, DENSITY);
    splat.blobs = gp_port_data(call, SAVED_BLOBS, 0);
    splat_motions(gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype, &splat);
    splat_gradients(gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype, &splat);
}

#define BAD_ATOM                                                                                                       \
    "atom {} cannot be drawn: with its B and U, a term's covariance is not positive definite or reaches "              \
    "beyond 512 voxels; or one of its numbers is not finite"

static const gp_parameter TANGENT_PARAMETERS[] = {ATOM_PORTS,
                                                  [CELL] = CELL_SETTING,
                                                  [GRID] = GRID_SETTING,
                                                  [BLUR] = {"blur", "", GP_REAL},
                                                  [CUTOFF] = {"cutoff", "", GP_REAL},
                                                  [SAVED_BLOBS] = {"blobs", ""},
                                                  ATOM_DIRECTION_PORTS,
                                                  {0}};

static const gp_op TANGENT = {"splat",
                              .parameters = TANGENT_PARAMETERS,
                              .variant = 1,
                              .build = build_tangent,
                              .workspace = tangent_workspace,
                              .forward = tangent_forward,
                              .backward = tangent_backward,
                              .fault = BAD_ATOM};
static const gp_op SECOND_TANGENT = {"splat",
                                     .parameters = TANGENT_PARAMETERS,
                                     .variant = 2,
                                     .build = build_tangent,
                                     .workspace = tangent_workspace,
                                     .forward = tangent_forward,
                                     .fault = BAD_ATOM};

static void tangent(gp_call *call) {
    gp_set_result(call, DENSITY, apply_along(call, &TANGENT, 1, gp_result(call, BLOBS)));
}

static void second_tangent(gp_call *call) {
    gp_set_result(call, DENSITY, apply_along(call, &SECOND_TANGENT, 2, gp_result(call, BLOBS)));
}

/* ---- The op ---- */

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    expect_cell(call, CELL);
    const gp_type density = atom_ports_check(call, 3, expect_grid(call, GRID));
    const SplatArgs splat = describe(call, atom_ports_sizes(call));
    if (splat.atoms.members > INT32_MAX || splat_tile_count(&splat) > INT32_MAX)
        gp_fail(graph, "the batch is beyond the limit of 2^31 tiles of %d^3 voxels", TILE);
    const gp_type blobs = {GP_INT32, 2, {splat.atoms.count, blob_bytes(density.dtype) / 4}};
    if (splat.atoms.count == 0) {
        gp_set_result(call, DENSITY, gp_full(graph, &density, 0));
        gp_set_result(call, BLOBS, gp_full(graph, &blobs, 0));
        return;
    }
    gp_set_type(call, DENSITY, &density);
    gp_set_type(call, BLOBS, &blobs);
    gp_set_tangent(call, tangent);
    gp_set_second_tangent(call, second_tangent);
}

static int64_t workspace(gp_call *call) {
    SplatArgs splat = describe(call, atom_ports_sizes(call));
    return gp_is_backward(call) ? 0 : splat_lay_out(&splat, NULL);
}

static void forward(gp_call *call) {
    SplatArgs splat = describe(call, atom_ports_data(call));
    splat.density = gp_output_data(call, DENSITY);
    splat.blobs = gp_output_data(call, BLOBS);
    splat.reporter = gp_stream_of(call)->reporter;
    splat_lay_out(&splat, gp_workspace(call));
    splat_file_atoms(gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype, &splat);
    splat_tiles(gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype, &splat);
}

static void backward(gp_call *call) {
    SplatArgs splat = describe(call, atom_ports_data(call));
    splat.density = (void *)gp_cotangent_data(call, DENSITY);
    splat.blobs = gp_output_data(call, BLOBS);
    splat_gradients(gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype, &splat);
}

const gp_op SPLAT = {
    .name = "splat",
    .help = "The density of atoms on a periodic grid, without symmetry. Term k of an atom is a Gaussian of mass "
            "occ ff_a[k] and covariance U + (ff_b[k] + b + blur) / (8 pi^2). Voxel (i, j, k) is at the fractional "
            "coordinates (i / nx, j / ny, k / nz). Each Gaussian is drawn at least out to the cutoff. The density and "
            "its gradient leave out different parts of the tail beyond it, so jvp and vjp are each other's transpose "
            "only to that accuracy.",
    .examples = {"splat(" EXAMPLE_ATOMS ", " EXAMPLE_CELL ", grid=[9, 10, 7], blur=5, cutoff=8)",
                 "splat(xyz=uniform(0, 9, [2, 1, 3]), b=uniform(30, 50, [2, 1]), occ=uniform(size=[2, 1]), "
                 "ff_a=[[1, 2, 3, 2, 1]], ff_b=[[9, 4, 2, 1, 0]], cell=[7, 7, 9, 90, 90, 120], grid=[8, 8, 12], "
                 "cutoff=8)"},
    .parameters =
        (const gp_parameter[]){
            ATOM_PORTS,
            [CELL] = CELL_SETTING,
            [GRID] = GRID_SETTING,
            [BLUR] = {"blur", "is added to every B, so that a coarser grid will do", GP_REAL, .preset = "0"},
            [CUTOFF] = {"cutoff", "in standard deviations; larger is slower and more accurate", GP_REAL,
                        .preset = "4.5", .min = 1, .max = 40},
            {0}},
    .outputs = (const gp_output[]){[DENSITY] = {"density", "[nx, ny, nz], or [M, nx, ny, nz]"},
                                   [BLOBS] = {"blobs", "", .hidden = true, .saved = true},
                                   {0}},
    .build = build,
    .workspace = workspace,
    .forward = forward,
    .backward = backward,
    .fault = BAD_ATOM,
};
