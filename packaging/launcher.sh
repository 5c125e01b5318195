#!/bin/sh
# bin/gradpipe of the folder that scripts/bundle makes. It starts the program with the folder's own loader and C
# library, as the host's may be older. The GPU's driver and MPI are found on the host.
GRADPIPE_LAUNCHER=$(readlink -f "$0")
export GRADPIPE_LAUNCHER
bundle=${GRADPIPE_LAUNCHER%/bin/*}
exec "$bundle/lib/ld.so" --library-path "$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$bundle/libexec/gradpipe" "$@"
