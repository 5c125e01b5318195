#ifndef OPS_BRIDGE_REFLECTIONS_HPP
#define OPS_BRIDGE_REFLECTIONS_HPP

#include "bridge/internal.hpp"

#include <gemmi/mtz.hpp>

namespace bridge {

struct OwnedReflections : ReflectionTable {
    gemmi::Mtz mtz;
    std::vector<std::string> names;
    std::vector<const char *> label_list;
    std::string type_list;
    std::vector<float> wavelength_list;
    std::vector<int32_t> uniques, mates;
};

} // namespace bridge

#endif
