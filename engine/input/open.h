/* Opens an input's files, and finds their formats by content. All of it runs inside graph_try. */
#ifndef INPUT_OPEN_H
#define INPUT_OPEN_H

#include "input/input_log.h"

gp_file *file_open(InputLog *inputs, const char *root, const char *path, gp_dtype dtype, bool converts);
const gp_format *file_recognise(gp_file *file); /* the first reader that knows it, or NULL */
_Noreturn void file_refuse_format(gp_file *file);
/* What a reader keeps depends on its settings, so each choice of them has a handle of its own. */
gp_file *file_with_settings(gp_file *file, const gp_call *call);
gp_value *file_read_npz_member(gp_file *archive, const char *path);

#endif
