/* A program: values of its family's graph, planned to be computed from memory that each run brings. */
#ifndef API_PROGRAM_H
#define API_PROGRAM_H

#include "api/family.h"
#include "api/placements.h"
#include "exec/launch.h"

/* The inputs or the outputs. */
typedef struct {
    Values values;
    VECTOR(gp_operand) described;
} Operands;

struct gp_program {
    Family *family;
    Operands inputs; /* each is the SLOT_ARGUMENT of its place */
    Operands outputs;
    /* From a value to the input that brings it from an earlier program. Only plans use this. Derivatives go through
     * the value itself, so they have no need of one by that input. */
    Table shortcuts;
    VECTOR(gp_value *) cut_short; /* those values */

    gp_interface interface;
    Launch *launch;
    int64_t *output_bytes;
    /* The workspace has the plan's scratch memory, and then these, each padded to WORKSPACE_ALIGNMENT. */
    int64_t findings_bytes; /* 0 if a GPU can find nothing */
    int64_t device_bytes;
    Posting posting;        /* of a GPU that can; a run adds its own memory */
    Placements *placements; /* NULL unless it can be recorded */
};

enum { WORKSPACE_ALIGNMENT = 256 };

/* These three are called inside graph_try. */
gp_program *program_begin(Family *family);
gp_value *program_add_input(gp_program *program, const gp_type *type, gp_operand described);
void program_add_output(gp_program *program, gp_value *value, gp_operand described);
/* NULL after reporting an error. */
gp_program *program_plan(gp_program *program);

static inline int64_t workspace_padded(int64_t bytes) {
    return (bytes + WORKSPACE_ALIGNMENT - 1) / WORKSPACE_ALIGNMENT * WORKSPACE_ALIGNMENT;
}

#endif
