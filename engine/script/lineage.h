/* What a script's tensors were computed from. A flush leaves only their contents, so a derivative that went back
 * through one would silently lack a term. The links that are noted here let it be refused instead. They last for a
 * step: what an earlier step left is a constant. */
#ifndef SCRIPT_LINEAGE_H
#define SCRIPT_LINEAGE_H

#include "script/internal.h"

void lineage_begin_step(Script *script);
/* A node that equals `value` and is no other tensor's in this trace, so that equal tensors have their own derivatives.
 */
gp_value *lineage_distinct(Script *script, gp_value *value);
/* The same for a constant of an earlier trace. It becomes a leaf, as its nodes may now be other tensors'. */
gp_value *lineage_renew(Script *script, gp_value *constant);
void lineage_enter(Script *script, Tensor *tensor, gp_value *leaf); /* the leaf stands for it in this trace */
void lineage_derive(Script *script, gp_value *leaf, Origin source); /* the engine computed the leaf from that */
Origin lineage_origin(Script *script, Tensor *tensor);

/* Inside graph_try. Refuses each grad, vjp or jvp that the latest call has made, unless it is whole. */
void lineage_check_derivatives(Script *script, const Term *result);

#endif
