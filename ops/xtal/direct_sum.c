#include "xtal/direct_sum.h"
#include "xtal/atom_ports.h"

enum { F_IMAG = ATOM_PORT_COUNT, HKL, SYMOPS, CELL, DIRECTION, SECOND_DIRECTION = DIRECTION + ATOM_DIRECTIONS };

/* The variant of each op here is the order of its derivative. */
static const gp_op TANGENT, SECOND_TANGENT;

static void tangent(gp_call *call) {
    gp_set_result(call, 0, apply_along(call, &TANGENT, 1, NULL));
}

static void second_tangent(gp_call *call) {
    gp_set_result(call, 0, apply_along(call, &SECOND_TANGENT, 2, NULL));
}

static void build(gp_call *call) {
    expect_cell(call, CELL);
    expect_symops(call, SYMOPS);
    gp_type f = atom_ports_check(call, 1, (int64_t[]){expect_hkl(call, HKL)});
    expect_rows(call, F_IMAG, atom_ports_sizes(call).kinds, 0);
    f.dtype = gp_complex_dtype(f.dtype);
    gp_set_type(call, 0, &f);
    if (gp_op_of(call)->variant == 0) {
        gp_set_tangent(call, tangent);
        gp_set_second_tangent(call, second_tangent);
    }
}

static void run(gp_call *call) {
    DirectSumArgs args = {atom_ports_data(call),
                          gp_port_data(call, F_IMAG, 0),
                          cell_make(gp_reals_setting(call, CELL)),
                          port_type(call, HKL)->shape[0],
                          port_type(call, SYMOPS)->shape[0],
                          gp_port_data(call, HKL, 0),
                          gp_port_data(call, SYMOPS, 0),
                          gp_is_backward(call) ? (void *)gp_cotangent_data(call, 0) : gp_output_data(call, 0)};
    const int order = gp_op_of(call)->variant;
    if (order > 0) {
        args.direction = atom_ports_parameters(call, DIRECTION);
        args.second_direction = atom_ports_parameters(call, SECOND_DIRECTION);
    }
    static void (*const KERNELS[][2])(const gp_stream *, gp_dtype, const DirectSumArgs *) = {
        {direct_sum, direct_sum_gradients}, {direct_sum_tangent, direct_sum_curvature}, {direct_sum_second_tangent}};
    KERNELS[order][gp_is_backward(call)](gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype, &args);
}

#define SUM_PARAMETERS                                                                                                 \
    ATOM_PORTS, [F_IMAG] = {"f_imag", "[N]: f''", .optional = true, .accepts = GP_FLOATS}, [HKL] = HKL_PORT,           \
                [SYMOPS] = SYMOPS_PORT, [CELL] = CELL_SETTING

static const gp_parameter TANGENT_PARAMETERS[] = {SUM_PARAMETERS, ATOM_DIRECTION_PORTS, {0}};
static const gp_op TANGENT = {
    "direct_sum", .parameters = TANGENT_PARAMETERS, .variant = 1, .build = build, .forward = run, .backward = run};
static const gp_op SECOND_TANGENT = {"direct_sum", .parameters = TANGENT_PARAMETERS, .variant = 2, .build = build,
                                     .forward = run};

const gp_op DIRECT_SUM = {
    .name = "direct_sum",
    .help = "Structure factors by the exact sum over atoms and operators. Its time grows as atoms times "
            "reflections; splat and structure_factors give the same much sooner.",
    .examples = {"direct_sum(" EXAMPLE_ATOMS ", offsets=[0, 1, 1, 3], f_imag=[0, 0, 0.6], " EXAMPLE_HKL
                 ", " EXAMPLE_SYMOPS ", " EXAMPLE_CELL ")"},
    .parameters = (const gp_parameter[]){SUM_PARAMETERS, {0}},
    .outputs = (const gp_output[]){{"f", "[H] or [M, H], complex"}, {0}},
    .build = build,
    .forward = run,
    .backward = run,
};
