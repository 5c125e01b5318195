#include "autodiff/solution.h"

#include "autodiff/gradient.h"
#include "ir/leaves.h"
#include "ir/linear_solve.h"

void solution_gradients(const Node *node, gp_value *cotangent, const bool *active, gp_value **gradients) {
    Graph *graph = node->graph;
    LinearSystem *system = arena_copy(graph->scratch, node->detail, sizeof *system);
    system->is_adjoint = true;
    const Lambda a = lambda_of(system->placeholder, system->result);
    gp_value *adjoint = gradients[SOLUTION_RIGHT_SIDE] = graph_linear_solve(system, cotangent, NULL);
    gp_value **captured = NEW_ARRAY(graph->scratch, gp_value *, a.captured.count);
    gp_value **wanted = NEW_ARRAY(graph->scratch, gp_value *, a.captured.count);
    for (int i = 0; i < a.captured.count; i++) {
        captured[i] = node->inputs[SOLUTION_CAPTURED + i];
        if (active[SOLUTION_CAPTURED + i])
            captured[i] = wanted[i] = graph_distinct(captured[i], adjoint->id, i);
    }
    gp_value *image = lambda_apply(&a, node->outputs, captured);
    gp_value *pull = gp_unary(GP_NEGATIVE, adjoint);
    graph_vjp(&image, &pull, 1, wanted, a.captured.count, gradients + SOLUTION_CAPTURED);
}
