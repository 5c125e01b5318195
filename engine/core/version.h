/* Which build this is. gp_version is declared in gradpipe.h. */
#ifndef CORE_VERSION_H
#define CORE_VERSION_H

extern const char BUILD_COMMIT[]; /* written by cmake/commit.cmake */

#endif
