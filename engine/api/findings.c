#include "api/findings.h"

#include "exec/launch_run.h"

bool findings_exist(const gp_program *program, const Findings *findings) {
    bool found = findings->flags.fault.site != 0;
    for (int i = 0; i < program->launch->plan->notices.count; i++)
        found |= findings->counts[i] != 0;
    return found;
}

/* A GPU may be adding more. */
void findings_report(const gp_program *program, Findings *findings, Arena *arena) {
    const Plan *plan = program->launch->plan;
    const int32_t site = __atomic_exchange_n(&findings->flags.fault.site, 0, __ATOMIC_ACQUIRE);
    if (site)
        session_report_fault(program->family->session, (gp_fault){site, findings->flags.fault.element});
    for (int i = 0; i < plan->notices.count; i++)
        notice_report(arena, plan->notices.items[i], __atomic_exchange_n(&findings->counts[i], 0, __ATOMIC_RELAXED));
}

bool findings_report_posted(Family *family, Arena *arena) {
    FOR_EACH (const gp_program *program, family->programs)
        if (program->posting.mailbox && findings_exist(program, program->posting.mailbox))
            findings_report(program, program->posting.mailbox, arena);
    if (family->diagnostics.errors)
        report_context(&family->diagnostics, NOWHERE, "the GPU found this in an earlier call, whose results are NaN");
    return family->diagnostics.errors == 0;
}

static void finish(void *context, Arena *arena) {
    Family *family = context;
    Device *device = family->session->device;
    if (device->ops->finish_all)
        device->ops->finish_all(device);
    if (session_check_device(family->session))
        findings_report_posted(family, arena);
}

gp_status gp_program_finish(const gp_program *program, const gp_listener *listener) {
    return family_work(program->family, listener, finish, program->family);
}
