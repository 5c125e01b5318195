#include "sphere/parity.h"

GP_SHARED void move_tile(const ParityArgs *a, bool joining, Place corner) {
    Parities tile[PARITY_TILE][PARITY_TILE]; /* [pairs, orders] */
    const int64_t pairs = lesser(PARITY_TILE, pair_count(a) - corner.pair);
    const int64_t orders = lesser(PARITY_TILE, (joining ? a->width : a->triangle.orders) - corner.order);
    for (int64_t i = 0; !joining && i < pairs; i++)
        for (int64_t m = 0; m < orders; m++)
            tile[i][m] = load_plain(a, (Place){corner.plane, corner.pair + i, corner.order + m});
    for (int64_t m = 0; m < orders; m++)
        for (int64_t i = 0; i < pairs; i++) {
            const Place at = {corner.plane, corner.pair + i, corner.order + m};
            if (joining)
                tile[i][m] = load_packed(a, at);
            else
                store_packed(a, at, tile[i][m]);
        }
    for (int64_t i = 0; joining && i < pairs; i++)
        for (int64_t m = 0; m < orders; m++)
            store_plain(a, (Place){corner.plane, corner.pair + i, corner.order + m}, tile[i][m]);
}

CPU_KERNEL(split_by_parity, ParityArgs) {
    const int64_t tiles = tile_count(args, false);
#pragma omp parallel for if (tiles > 16)
    for (int64_t tile = 0; tile < tiles; tile++)
        move_tile(args, false, tile_corner(args, false, (uint32_t)tile));
}

CPU_KERNEL(join_parities, ParityArgs) {
    const int64_t tiles = tile_count(args, true);
#pragma omp parallel for if (tiles > 16)
    for (int64_t tile = 0; tile < tiles; tile++)
        move_tile(args, true, tile_corner(args, true, (uint32_t)tile));
}
