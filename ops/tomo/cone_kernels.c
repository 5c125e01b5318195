#include "tomo/cone_kernels.h"

#include "common/ports.h"

enum { DATA, GEOMETRY, SIZES };

gp_value *cone_sizes_setting(gp_graph *graph, const ConeArgs *sizes) {
    const int64_t numbers[] = {sizes->sides[0], sizes->sides[1], sizes->sides[2],   sizes->views,
                               sizes->rows,     sizes->columns,  sizes->derivative, sizes->power};
    return gp_integers(graph, numbers, sizeof numbers / sizeof *numbers);
}

ConeArgs cone_sizes_of(const gp_call *call, int setting) {
    const int64_t *n = gp_integers_setting(call, setting);
    return (ConeArgs){{n[0], n[1], n[2]}, n[3], n[4], n[5], (int)n[6], (int)n[7]};
}

static bool gives_volume(const gp_call *call) {
    return gp_op_of(call)->variant == CONE_BACKPROJECT || gp_op_of(call)->variant == CONE_FDK;
}

static void build(gp_call *call) {
    const ConeArgs s = cone_sizes_of(call, SIZES);
    const gp_dtype dtype = gp_op_of(call)->variant == CONE_MAIN_AXES ? GP_INT32 : port_type(call, GEOMETRY)->dtype;
    gp_set_type(call, 0,
                gives_volume(call) ? &(gp_type){dtype, 3, {s.sides[0], s.sides[1], s.sides[2]}}
                                   : &(gp_type){dtype, 3, {s.views, s.rows, s.columns}});
}

static int64_t workspace(gp_call *call) {
    const ConeArgs sizes = cone_sizes_of(call, SIZES);
    const int64_t real_bytes = gp_dtype_size(port_type(call, GEOMETRY)->dtype);
    if (gives_volume(call))
        return cone_view_layout(&sizes, real_bytes).bytes;
    return cone_views_bytes(&sizes) + (gp_given(call, DATA) ? cone_packed_voxels(&sizes) * real_bytes : 0);
}

static void forward(gp_call *call) {
    static void (*const kernels[])(const gp_stream *, gp_dtype,
                                   const ConeArgs *) = {[CONE_PROJECT] = cone_project,
                                                        [CONE_BACKPROJECT] = cone_backproject,
                                                        [CONE_FDK] = cone_backproject_fdk,
                                                        [CONE_MAIN_AXES] = cone_main_axes};
    ConeArgs args = cone_sizes_of(call, SIZES);
    args.geometry = gp_port_data(call, GEOMETRY, 0);
    args.volume = gives_volume(call) ? gp_output_data(call, 0) : gp_port_data(call, DATA, 0);
    args.projections = gives_volume(call) ? gp_port_data(call, DATA, 0) : gp_output_data(call, 0);
    args.workspace = gp_workspace(call);
    kernels[gp_op_of(call)->variant](gp_stream_of(call), port_type(call, GEOMETRY)->dtype, &args);
}

static const gp_parameter PARAMETERS[] = {[DATA] = OPTIONAL_FLOATS("projections"),
                                          [GEOMETRY] = {"geometry", "", .accepts = GP_FLOATS},
                                          [SIZES] = {"sizes", "", GP_INTEGERS},
                                          {0}};

#define KERNEL(which, label)                                                                                           \
    [which] = {label,                                                                                                  \
               .parameters = PARAMETERS,                                                                               \
               .variant = (which),                                                                                     \
               .build = build,                                                                                         \
               .workspace = workspace,                                                                                 \
               .forward = forward,                                                                                     \
               .fault = "row {} of 'geometry' has its source inside the volume or beside it, or its detector behind "  \
                        "the source, or steps that span no plane, or is not finite"}

static const gp_op KERNELS[] = {KERNEL(CONE_PROJECT, "project_cone"), KERNEL(CONE_BACKPROJECT, "backproject_cone"),
                                KERNEL(CONE_FDK, "backproject_fdk"), KERNEL(CONE_MAIN_AXES, "cone_main_axes")};

gp_value *cone_kernel(ConeKernel kernel, const ConeArgs *sizes, gp_value *data, gp_value *geometry) {
    gp_graph *graph = gp_owner(geometry);
    return GP_APPLY(graph, &KERNELS[kernel], data, geometry, cone_sizes_setting(graph, sizes));
}
