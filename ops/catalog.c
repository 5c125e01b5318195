/* Every op and file format that ships. */
#include "array/array.h"

extern const gp_op *const TOMO_OPS[];
extern const gp_op *const XTAL_OPS[], *const FIT_OPS[], *const PTYCHO_OPS[], *const KPLANES_OPS[], *const SPHERE_OPS[];
extern const gp_op QUATERNION, REQUIRE, TALLY, UNIT_LENGTH;
extern const gp_format PDB_READER, PDB_WRITER, MMCIF_READER, MMCIF_WRITER;
extern const gp_format MTZ_READER, MTZ_WRITER, REFLECTION_CIF_READER, MONOMER_LIBRARY, MONOMER_DICTIONARY;
extern const gp_format MRC_READER, MRC_WRITER, POWERFIT_WRITER;
extern const gp_format DATA_EXCHANGE, NXTOMO, CXI, DECTRIS, TILT_SERIES, ANGLE_LIST, TIFF_READER, TIFF_WRITER,
    NPY_READER;

static const gp_op *const LINEAR_OPS[] = {&CONV, &DIFF, &SOLVE, NULL};
static const gp_op *const COMMON_OPS[] = {&QUATERNION, &REQUIRE, &TALLY, &UNIT_LENGTH, NULL};

static const gp_op *const *const FAMILIES[] = {
    ARITHMETIC_OPS, ELEMENTWISE_OPS, REDUCTION_OPS, LAYOUT_OPS,  JOINING_OPS, PADDING_OPS, INDEXING_OPS, SORTING_OPS,
    FILTER_OPS,     CREATION_OPS,    RANDOM_OPS,    FOURIER_OPS, MATRIX_OPS,  LINEAR_OPS,  GRADIENT_OPS, COMMON_OPS,
    TOMO_OPS,       XTAL_OPS,        FIT_OPS,       PTYCHO_OPS,  KPLANES_OPS, SPHERE_OPS,  NULL};

/* A file goes to the first reader that knows it. */
static const gp_format *const FORMATS[] = {&DATA_EXCHANGE,
                                           &NXTOMO,
                                           &CXI,
                                           &DECTRIS,
                                           &TILT_SERIES,
                                           &TIFF_READER,
                                           &NPY_READER,
                                           &MTZ_READER,
                                           &MTZ_WRITER,
                                           &MMCIF_READER,
                                           &MMCIF_WRITER,
                                           &REFLECTION_CIF_READER,
                                           &MONOMER_LIBRARY,
                                           &MONOMER_DICTIONARY,
                                           &MRC_READER,
                                           &MRC_WRITER,
                                           &POWERFIT_WRITER,
                                           &TIFF_WRITER,
                                           &PDB_READER,
                                           &PDB_WRITER,
                                           &ANGLE_LIST,
                                           NULL};

const gp_catalog *gp_shipped_catalog(void) {
    static const gp_catalog catalog = {FAMILIES, FORMATS};
    return &catalog;
}
