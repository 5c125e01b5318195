#include "sphere/mix_filter.h"

CPU_KERNEL(mix_and_filter, MixFilterArgs) {
    mix_and_filter_in_turn(stream, REAL_BITS == 32 ? GP_FLOAT32 : GP_FLOAT64, args);
}
