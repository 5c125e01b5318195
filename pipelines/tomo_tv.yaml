gradpipe: 1
description: Reconstruct an X-ray scan, from few views if need be, under a total-variation prior.

include: [tomo_scan, scan/tv_slabs, scan/tv_cone]
memory_advice: choose a larger bin or fewer rows; or, with a parallel beam, a thinner slab

params:
  kind: {default: iso, choices: [iso, sq, l1], help: "the norm of the total variation: isotropic, squared or L1"}
  weight:
    type: float
    default: null
    min: 0
    help: "the weight of the total variation; larger is smoother. By default set from the noise"
  iterations: {default: 300, min: 0, help: "the number of Adam steps"}
  lr:
    type: float
    default: null
    min: 0
    help: "Adam's initial learning rate; by default a fifth of the sample's attenuation per voxel"
  every: {default: 1, min: 1, help: "fit only every nth view, and compute held_out_error on the rest"}
  refine_centre: {default: false, help: fit the axis's column too}
  refine_shifts: {default: false, help: "fit each view's displacement too, in rows and columns"}
  shift_lr: {default: 0.05, min: 0, help: "the initial learning rate of the centre and the shifts, in pixels"}
  projector:
    default: auto
    choices: [auto, direct, fourier]
    help: "for a parallel beam; auto takes the faster Fourier one for large scans"
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  slab:
    type: int
    default: null
    min: 1
    help: "slices to fit at a time, with a parallel beam; by default about 12 GB's worth"
  preview: {default: false, help: draw the volume to preview.png while it runs}

variables:
  volume: {init: relu(setup.first_volume), min: 0}
  refined_axis: {init: first_axis}
  shifts: {init: 0, shape: "[size(setup.angles), 2]"}
  slabbed.errors: {init: 0}

graph:
  sinogram: >-
    prep_sinograms(tv_cone.seen.starts, tv_cone.seen.group) if cone_beam.is_used
    else prep_sinograms(slabbed.starts, prep.group)
  prep.slab: 16 if slab == null else minimum(slab, 16)
  width: shape(sinogram)[2]
  # A recipe that includes this one may bring a sinogram of its own, which the survey then says nothing about.
  setup.is_surveyed: width == prep.width if prep.has_frames else false
  setup.angles: cone_beam.angles if cone_beam.is_used else prep.angles if setup.is_surveyed else tomo.angles
  first_axis: "[prep.axis] if setup.is_surveyed else find_centre(sinogram, tomo.angles) if centre == null else [centre]"
  setup.halves: prep.is_half_acquisition if setup.is_surveyed else false
  setup.side: prep.side if setup.is_surveyed else width
  axis: refined_axis if refine_centre else first_axis
  fitted: arange(size(setup.angles)) % every == 0

  # What lies outside the view needs voxels too, or it would brighten those inside.
  setup.margin: (width // 4 if prep.is_cut and not setup.halves else 0) if setup.is_surveyed else 0
  setup.wide_side: setup.side + 2 * setup.margin
  setup.first_volume: tv_cone.first_volume if cone_beam.is_used else tv_first_slices(sinogram)
  setup.border: setup.margin * (shape(volume)[2] == setup.wide_side)
  setup.wanted: tv_cone.wanted if cone_beam.is_used else slabbed.whole

  # All slabs must have the same weight, so they take it from the same few rows.
  setup.sample: slabbed.sample if slabbed.are_used else sinogram[:, ::(shape(sinogram)[1] + 15) // 16]
  setup.sample_volume: relu(tv_first_slices(slabbed.sample) if slabbed.are_used else setup.first_volume)

  # The noise is a median of second differences, which edges hardly raise.
  setup.lines: setup.sample[::(size(fitted) + 15) // 16]
  setup.bends: setup.lines[..., 2:] - 2 * setup.lines[..., 1:-1] + setup.lines[..., :-2]
  setup.roughness: median(abs(setup.bends)) / (0.6745 * sqrt(6))
  tv_estimates.noise: maximum(setup.roughness, 0.003 * sqrt(mean(setup.lines^2))) + 1e-12
  tv_estimates.density: sum(setup.sample_volume^2) / (sum(setup.sample_volume) + 1e-30) + 1e-12
  tv_scales: assume(tv_estimates, tv_presumed)
  tv_presumed.noise: 0.01
  tv_presumed.density: 0.01
  # The misfit's gradient from noise grows as its deviation times the root of the views.
  setup.slices_per_row: shape(setup.first_volume)[0] / shape(sinogram)[1] if cone_beam.is_used else 1
  setup.iso_weight: 3 * tv_scales.noise * setup.wide_side^2 * setup.slices_per_row / (width * sqrt(sum(fitted)))
  setup.suited_weight: setup.iso_weight * (1 if kind == 'iso' else 0.7 if kind == 'l1' else 0.5 / tv_scales.density)
  setup.weight: >-
    weight if weight != null else
    note(setup.suited_weight, 'the noise in the attenuation is {}, for which weight is {}',
    [significant(tv_scales.noise), significant(setup.suited_weight)])
  setup.lr: lr if lr != null else note(tv_scales.density / 5, 'lr is {}', [significant(tv_scales.density / 5)])

  setup.is_fourier: >-
    require(false, projector != 'fourier', 'refine_centre and refine_shifts need the direct projector')
    if refine_centre or refine_shifts else prefers_fourier(sum(fitted), setup.wide_side, projector)
  predicted: tv_views(volume, setup.angles[fitted], shifts[fitted] if refine_shifts else null)
  misfit: mean((predicted - sinogram[fitted])^2)
  # 'iso' leaves out the last slice, which has none after it to differ from; a copy of it makes up for that.
  setup.depth: shape(volume)[0]
  setup.smoothing: (tv_scales.density / 100)^2
  setup.last_variation: tv(stack([volume[-1], volume[-1]]), eps=setup.smoothing)
  variation: >-
    tv(volume, kind=kind) if kind != 'iso' else setup.last_variation if setup.depth == 1
    else (tv(volume, eps=setup.smoothing) * (setup.depth - 1) + setup.last_variation) / setup.depth
  prior: variation if kind == 'iso' else sum(variation) / size(volume)
  loss: misfit + setup.weight * prior

  # Poses wait until there is something to align with.
  pose_lr: shift_lr * cosine_decay(step, steps) * (step >= steps // 10)
  setup.step_size: setup.lr * cosine_decay(step, steps)
  setup.eps: 1e-3 * setup.iso_weight / size(volume)

  held_out: sinogram[not fitted]
  setup.held_out_views: tv_views(volume, setup.angles[not fitted], null)

blocks:
  tv_views:
    args: [voxels, angles, moves]
    result: >-
      tv_cone_views(voxels, angles, moves) if cone_beam.is_used
      else project_fourier(voxels, angles, axis, detector=width) if setup.is_fourier and moves == null
      else project(voxels, angles, moves, centre=axis, detector=width)

  tv_first_slices:
    args: [views]
    graph:
      seen: views[fitted][:, item]
      # The fit hardly moves mass between the margin and the middle, so the margin must start near the truth.
      wide: extrapolate_views(seen) if setup.margin > 0 else seen
      is_truncated: prep.is_truncated if setup.is_surveyed and setup.margin == 0 else false
      slices: >-
        filtered_backprojection(wide, setup.angles[fitted], first_axis + width * (setup.margin > 0), 'hann',
        setup.halves, setup.wide_side, projector=projector, truncated=is_truncated)
    result: collect(slices, items=arange(shape(views)[1]), batch=prep.slab)

  significant:
    args: [x]
    graph:
      unit: 10.0^(floor(log(x) / log(10)) - 2)
    result: round(x / unit) * unit

stages:
  # Slabs must share their poses, so those are fitted first, on the middle one.
  - name: align
    when: slabbed.are_used and (refine_centre or refine_shifts)
    minimize: loss
    optimizer: adam
    options: {lr: setup.step_size, eps: setup.eps}
    variables:
      volume: {}
      refined_axis: {when: refine_centre, lr: pose_lr}
      shifts: {when: refine_shifts, lr: pose_lr}
    steps: iterations

  - name: slabs
    split: slabbed.chosen
    batch: slabbed.thickness if slabbed.are_used else null
    stages:
      - name: reconstruct
        minimize: loss
        optimizer: adam
        options: {lr: setup.step_size, eps: setup.eps}
        variables:
          volume: {}
          refined_axis: {when: refine_centre and not slabbed.are_used, lr: pose_lr}
          shifts: {when: refine_shifts and not slabbed.are_used, lr: pose_lr}
        steps: iterations
        log: [misfit, prior]
        preview: volume if preview else null
    keep:
      volume: volume[slabbed.own]
      slabbed.errors: slabbed.own_errors if every > 1 else [0.0]

outputs:
  volume:
    value: setup.wanted[:, setup.border:-setup.border, setup.border:-setup.border] if setup.border else setup.wanted
    file: "${volume_file}"
    spacing: prep.spacing
  centre: prep.centre + (axis[0] - prep.axis) * bin if setup.is_surveyed else axis[0]
  axis_tilt: {when: prep.tilt != 0 if setup.is_surveyed else false, value: prep.tilt * 180 / pi}
  sinograms: {when: setup.is_surveyed, value: prep.sinograms, show: images, headings: "['before', 'after']"}
  shifts: {when: refine_shifts, value: shifts}
  held_out_error:
    when: every > 1
    value: slabbed.held_out_error if slabbed.are_used else relative_error(setup.held_out_views, held_out)
