gradpipe: 1
description: "Part of tomo_tv: the overlapping slabs in which a parallel-beam volume of any height is fitted."

graph:
  # The prior ties a slice to its neighbours, and its pull has faded after so many.
  slabbed.overlap: 8
  # By default a slab takes some 12 GB: five volumes and three sinograms.
  slabbed.side: prep.side * (1.5 if prep.is_cut and not prep.is_half_acquisition else 1)
  slabbed.fitting: astype(3e9 / (5.0 * slabbed.side^2 + 3.0 * prep.views * prep.width), 'int64')
  slabbed.thickness: maximum(slabbed.fitting - 2 * slabbed.overlap, 16) if slab == null else slab
  slabbed.window: minimum(slabbed.thickness + 2 * slabbed.overlap, prep.slices)
  slabbed.are_used: >-
    slabbed.window < prep.slices and shape(sinogram)[1] == slabbed.window if setup.is_surveyed and not cone_beam.is_used
    else false

  # All windows are of one size, so those at the ends overlap more. Outside the stage, this is the middle one.
  slabbed.chosen: arange(prep.slices)
  slabbed.first: clip(slabbed.chosen[size(slabbed.chosen) // 2] - slabbed.window // 2, 0, prep.slices - slabbed.window)
  slabbed.starts: prep.starts[slabbed.first + arange(slabbed.window)]
  slabbed.own: slabbed.chosen - slabbed.first
  slabbed.sample: prep_sinograms(prep.starts[::(prep.slices + 15) // 16], 1)

  slabbed.whole: >-
    volume if not slabbed.are_used else volume if shape(volume)[0] == prep.slices else
    require(volume, false, 'this recipe has replaced the stages that fit the slabs; set slab to the number of rows')
  # [Z, 2]
  slabbed.own_errors: >-
    stack([sum((setup.held_out_views - held_out)^2, axis=[0, 2]), sum(held_out^2, axis=[0, 2])], axis=1)[slabbed.own]
  slabbed.held_out_error: sqrt(sum(slabbed.errors[:, 0]) / sum(slabbed.errors[:, 1]))
