gradpipe: 1
description: Reconstruct a parallel-beam X-ray scan by filtered back-projection, a few rows at a time.

params:
  scan: {type: path, help: a Data Exchange or NXtomo file}
  entry: {type: string, default: null, help: "the scan's group, in an NXtomo file of several"}
  pixel_units: {type: string, default: null, help: "of the file's pixel size, such as um, if it gives none or unknown ones"}
  rows: {type: slice, default: ":", help: "the detector rows to reconstruct, such as 100:164"}
  centre: {type: float, default: null, help: the detector column of the rotation axis; found if not given}
  window: {default: none, choices: [none, shepp_logan], help: on the ramp filter}
  slab: {default: 16, min: 1, help: rows at a time; memory grows with it}
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  compressed: {default: false, help: gzip the volume in HDF5 files}

inputs:
  tomo: {file: "${scan}", entry: entry, pixel_units: pixel_units}

blocks:
  sinogram:
    args: [chosen]
    result: flat_field(tomo.data[:, chosen], tomo.flats[:, chosen], tomo.darks[:, chosen])

graph:
  all_rows: arange(shape(tomo.data)[1])[rows]
  wanted: require(all_rows, size(all_rows) > 0, 'rows selects no row of the detector')
  middle: wanted[size(wanted) // 2]
  axis: find_centre(sinogram([middle]), tomo.angles) if centre == null else [centre]
  slices: backproject(ramp_filter(sinogram(item), window=window), tomo.angles, centre=axis)

outputs:
  volume:
    value: collect(slices, items=wanted, batch=slab)
    file: "${volume_file}"
    compressed: compressed
    spacing: tomo.pixel_size
  centre: axis[0]
