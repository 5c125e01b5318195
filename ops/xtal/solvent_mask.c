#include "xtal/solvent_mask.h"
#include "xtal/arguments.h"

enum { XYZ, RADIUS, SYMOPS, CELL, GRID, R_PROBE, R_SHRINK };

static void build(gp_call *call) {
    expect_rows(call, RADIUS, expect_rows(call, XYZ, ANY_LENGTH, 3), 0);
    expect_symops(call, SYMOPS);
    expect_cell(call, CELL);
    const int64_t *grid = expect_grid(call, GRID);
    gp_set_type(call, 0, &(gp_type){port_type(call, XYZ)->dtype, 3, {grid[0], grid[1], grid[2]}});
}

static int64_t workspace(gp_call *call) {
    return gp_size(gp_type_of(gp_result(call, 0)));
}

static void forward(gp_call *call) {
    const int64_t *grid = gp_integers_setting(call, GRID);
    const SolventMaskArgs args = {.cell = cell_make(gp_reals_setting(call, CELL)),
                                  .grid = {grid[0], grid[1], grid[2]},
                                  .atoms = port_type(call, XYZ)->shape[0],
                                  .operators = port_type(call, SYMOPS)->shape[0],
                                  .probe = gp_real_setting(call, R_PROBE),
                                  .shrink = gp_real_setting(call, R_SHRINK),
                                  .xyz = gp_port_data(call, XYZ, 0),
                                  .radius = gp_port_data(call, RADIUS, 0),
                                  .symops = gp_port_data(call, SYMOPS, 0),
                                  .covered = gp_workspace(call),
                                  .mask = gp_output_data(call, 0),
                                  .reporter = gp_stream_of(call)->reporter};
    solvent_mask(gp_stream_of(call), port_type(call, XYZ)->dtype, &args);
}

const gp_op SOLVENT_MASK = {
    .name = "solvent_mask",
    .help =
        "The bulk solvent of a whole cell, as 1. Voxels within radius + r_probe of any copy of an atom are 0, "
        "unless they are within r_shrink of a voxel that is not. Take its structure factors with the identity alone.",
    .examples = {"solvent_mask(xyz=[[1, 2, 3]], radius=[1.5], " EXAMPLE_SYMOPS ", " EXAMPLE_CELL
                 ", grid=[12, 14, 10])"},
    .parameters = (const gp_parameter[]){[XYZ] = {"xyz", "[N, 3]", .accepts = GP_FLOATS},
                                         [RADIUS] = {"radius", "[N]; 0 leaves the atom out", .accepts = GP_FLOATS},
                                         [SYMOPS] = SYMOPS_PORT,
                                         [CELL] = CELL_SETTING,
                                         [GRID] = GRID_SETTING,
                                         [R_PROBE] = {"r_probe", "in angstroms", GP_REAL, .preset = "1.1", .max = 20},
                                         [R_SHRINK] = {"r_shrink", "in angstroms", GP_REAL, .preset = "0.9", .max = 20},
                                         {0}},
    .outputs = (const gp_output[]){{"mask", "[nx, ny, nz]"}, {0}},
    .build = build,
    .workspace = workspace,
    .forward = forward,
    .fault = "atom {} has a position that is not finite, or a radius outside 0 to 20",
};
