#include "sphere/filter_mix.h"

CPU_KERNEL(filter_and_mix, FilterMixArgs) {
    filter_and_mix_in_turn(stream, REAL_BITS == 32 ? GP_FLOAT32 : GP_FLOAT64, args);
}
