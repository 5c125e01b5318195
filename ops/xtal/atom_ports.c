#include "xtal/atom_ports.h"

static bool is_dense_batch(const gp_call *call) {
    return port_type(call, ATOM_XYZ)->rank == 3;
}

Atoms atom_ports_sizes(const gp_call *call) {
    const int64_t *shape = port_type(call, ATOM_XYZ)->shape;
    if (is_dense_batch(call))
        return (Atoms){shape[0] * shape[1], shape[0], shape[1]};
    return (Atoms){shape[0], gp_given(call, ATOM_OFFSETS) ? port_type(call, ATOM_OFFSETS)->shape[0] - 1 : 1, shape[0]};
}

gp_type atom_ports_check(const gp_call *call, int rank, const int64_t *shape) {
    const int dense = is_dense_batch(call);
    expect_shape(call, ATOM_XYZ, 2 + dense, (int64_t[]){ANY_LENGTH, ANY_LENGTH, 3} + !dense);
    if (dense && gp_given(call, ATOM_OFFSETS))
        gp_fail(gp_graph_of(call), "a batch has either 'offsets' or a leading axis on 'xyz', not both");
    expect_offsets(call, ATOM_OFFSETS, port_type(call, ATOM_XYZ)->shape[0]);
    const Atoms atoms = atom_ports_sizes(call);
    const int64_t *each = (int64_t[]){atoms.members, atoms.kinds, 6} + !dense;
    expect_shape(call, ATOM_B, 1 + dense, each);
    expect_shape(call, ATOM_U, 2 + dense, each);
    expect_shape(call, ATOM_OCC, 1 + dense, each);
    expect_rows(call, ATOM_FF_A, atoms.kinds, TERMS);
    expect_rows(call, ATOM_FF_B, atoms.kinds, TERMS);
    if (atoms.count >= INT32_MAX)
        gp_fail(gp_graph_of(call), "%" PRId64 " atoms are beyond the limit of 2^31", atoms.count);

    gp_type type = {port_type(call, ATOM_XYZ)->dtype, dense || gp_given(call, ATOM_OFFSETS), {atoms.members}};
    for (int axis = 0; axis < rank; axis++)
        type.shape[type.rank++] = shape[axis];
    return type;
}

AtomParameters atom_ports_parameters(const gp_call *call, int xyz) {
    return (AtomParameters){gp_port_data(call, xyz, 0), gp_port_data(call, xyz + ATOM_B, 0),
                            gp_port_data(call, xyz + ATOM_U, 0), gp_port_data(call, xyz + ATOM_OCC, 0)};
}

Atoms atom_ports_data(const gp_call *call) {
    Atoms atoms = atom_ports_sizes(call);
    atoms.offsets = gp_port_data(call, ATOM_OFFSETS, 0);
    atoms.ff_a = gp_port_data(call, ATOM_FF_A, 0);
    atoms.ff_b = gp_port_data(call, ATOM_FF_B, 0);
    atoms.values = atom_ports_parameters(call, ATOM_XYZ);
    atoms.gradients = (AtomParameters){gp_gradient_data(call, ATOM_XYZ, 0), gp_gradient_data(call, ATOM_B, 0),
                                       gp_gradient_data(call, ATOM_U, 0), gp_gradient_data(call, ATOM_OCC, 0)};
    return atoms;
}
