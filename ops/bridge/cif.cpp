/* The CIF parser, alone in its file as it is slow to compile. */
#include "bridge/internal.hpp"

#ifdef GEMMI_HEADERS_ONLY
#include <gemmi/cif.hpp>
#else
#include <gemmi/read_cif.hpp>
#endif

gemmi::cif::Document bridge::parse_cif(FileBytes file) {
#ifdef GEMMI_HEADERS_ONLY
    return gemmi::cif::read_memory(file.bytes, size_t(file.size), file.name);
#else
    return gemmi::read_cif_from_memory(file.bytes, size_t(file.size), file.name);
#endif
}
