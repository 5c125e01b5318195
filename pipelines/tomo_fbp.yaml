gradpipe: 1
description: Reconstruct an X-ray scan with a parallel or a cone beam by filtered back-projection, a few rows at a time.

include: tomo_scan

params:
  window:
    default: none
    choices: [none, shepp_logan, hann]
    help: "the ramp filter's window; hann suppresses the most noise"
  projector:
    default: auto
    choices: [auto, direct, fourier]
    help: "for a parallel beam; auto takes the faster Fourier one for large scans"
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  slab: {type: int, default: null, min: 1, help: "slices at a time; by default 16, or more in a cone beam"}
  compressed: {default: false, help: gzip the volume in HDF5 files}

memory_advice: choose a thinner slab, a larger bin or fewer columns

variables:
  slabbed.volume: {init: slabbed.slices}

graph:
  axis: "[prep.axis]"
  slices: >-
    filtered_backprojection(sinogram(item), prep.angles, axis, window, prep.is_half_acquisition, prep.side,
    projector=projector, truncated=prep.is_truncated)

  # In a cone beam a slice needs many rows. By default a slab is a third as thick, so a row is read at most four times.
  slabbed.chosen: arange(prep.slices)
  slabbed.reach: cone_rows(arange(prep.slices), arange(prep.slices), prep.side / 2)
  slabbed.thickness: >-
    minimum(prep_either(slab, maximum(max(slabbed.reach[1] - slabbed.reach[0]) // 3, 16)), prep.slices)
  slabbed.starts: arange(0, prep.slices, slabbed.thickness)
  slabbed.rows: cone_rows(slabbed.starts, minimum(slabbed.starts + slabbed.thickness, prep.slices) - 1, prep.side / 2)
  slabbed.first_row: slabbed.rows[0, slabbed.chosen[0] // slabbed.thickness]
  slabbed.seen: cone_window(slabbed.first_row, max(slabbed.rows[1] - slabbed.rows[0]) + 1)
  slabbed.middle: cone_height(prep.starts[0]) + mean(slabbed.chosen)
  slabbed.least_span: pi + 2 * arctan2(prep.width / 2, cone_beam.source)
  slabbed.noted_height: >-
    slabbed.middle if prep.is_full_turn or fan_beam.span + 2 * pi / prep.views >= slabbed.least_span else
    note(slabbed.middle, 'this fan needs {} degrees, so some rays are missing; tomo_tv makes up for part of them',
    [ceil(slabbed.least_span * 180 / pi)])
  slabbed.height: >-
    slabbed.noted_height if prep.is_full_turn or abs(lamino_angle) <= 1 else
    require(0.0, false, 'with lamino_angle, back-projection needs a full turn; check the angles, or use tomo_tv')
  slabbed.slices: cone_fdk(slabbed.seen, 1, cone_size(size(slabbed.chosen), prep.side), slabbed.height, window)
  slabbed.whole: >-
    slabbed.volume if shape(slabbed.volume)[0] == prep.slices else
    require(0.0, false, 'a cone beam needs the stage of tomo_fbp, which this recipe has replaced')

  slabbed.is_complete: >-
    require(true, not displaced.lacks_rays, 'the detector is displaced and the sample leaves its near edge, so less than
    a full turn lacks rays. Check the angles; or use tomo_tv; or, for a region of interest, centre columns on the axis')

stages:
  - name: slabs
    when: slabbed.is_complete and cone_beam.is_used
    split: slabbed.chosen
    batch: slabbed.thickness if slabbed.thickness < prep.slices else null
    keep: {slabbed.volume: slabbed.volume}

outputs:
  volume:
    value: slabbed.whole if cone_beam.is_used else collect(slices, items=prep.rows, batch=prep.batch)
    file: "${volume_file}"
    compressed: compressed
    spacing: prep.spacing
  sinograms: {value: prep.sinograms, show: images, headings: "['before', 'after']"}
