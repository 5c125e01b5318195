#include "xtal/direct_sum.h"
#include "xtal/atom_ports.h"

enum { F_IMAG = ATOM_PORT_COUNT, HKL, SYMOPS, CELL };

static void build(gp_call *call) {
    expect_cell(call, CELL);
    expect_symops(call, SYMOPS);
    gp_type f = atom_ports_check(call, 1, (int64_t[]){expect_hkl(call, HKL)});
    expect_rows(call, F_IMAG, atom_ports_sizes(call).kinds, 0);
    f.dtype = gp_complex_dtype(f.dtype);
    gp_set_type(call, 0, &f);
}

static void run(gp_call *call) {
    const DirectSumArgs args = {atom_ports_data(call),
                                gp_port_data(call, F_IMAG, 0),
                                cell_make(gp_reals_setting(call, CELL)),
                                port_type(call, HKL)->shape[0],
                                port_type(call, SYMOPS)->shape[0],
                                gp_port_data(call, HKL, 0),
                                gp_port_data(call, SYMOPS, 0),
                                gp_is_backward(call) ? (void *)gp_cotangent_data(call, 0) : gp_output_data(call, 0)};
    (gp_is_backward(call) ? direct_sum_gradients : direct_sum)(gp_stream_of(call), port_type(call, ATOM_XYZ)->dtype,
                                                               &args);
}

const gp_op DIRECT_SUM = {
    .name = "direct_sum",
    .help = "Structure factors by the exact sum over atoms and operators. Its time grows as atoms times "
            "reflections; splat and structure_factors give the same much sooner.",
    .examples = {"direct_sum(" EXAMPLE_ATOMS ", offsets=[0, 1, 1, 3], f_imag=[0, 0, 0.6], " EXAMPLE_HKL
                 ", " EXAMPLE_SYMOPS ", " EXAMPLE_CELL ")"},
    .parameters = (const gp_parameter[]){ATOM_PORTS,
                                         [F_IMAG] = {"f_imag", "[N]: f''", .optional = true, .accepts = GP_FLOATS},
                                         [HKL] = HKL_PORT,
                                         [SYMOPS] = SYMOPS_PORT,
                                         [CELL] = CELL_SETTING,
                                         {0}},
    .outputs = (const gp_output[]){{"f", "[H] or [M, H], complex"}, {0}},
    .build = build,
    .forward = run,
    .backward = run,
};
