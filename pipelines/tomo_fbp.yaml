gradpipe: 1
description: Reconstruct a parallel-beam X-ray scan by filtered back-projection, a few rows at a time.

include: tomo_scan

params:
  window: {default: none, choices: [none, shepp_logan, hann], help: on the ramp filter}
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  compressed: {default: false, help: gzip the volume in HDF5 files}

graph:
  axis: "[prep.axis]"
  slices: filtered_backprojection(sinogram(item), prep.angles, axis, window, prep.is_half_acquisition, prep.side)

outputs:
  volume:
    value: collect(slices, items=prep.rows, batch=prep.batch)
    file: "${volume_file}"
    compressed: compressed
    spacing: prep.spacing
  sinograms: {value: prep.sinograms, show: images, headings: "['before', 'after']"}
