gradpipe: 1
description: Reconstruct a parallel-beam X-ray scan, from few views if need be, under a total-variation prior.

include: tomo_scan

params:
  kind: {default: iso, choices: [iso, sq, l1], help: "the prior's norm"}
  weight: {type: float, default: null, min: 0, help: "of the prior; larger is smoother. By default it follows the noise"}
  iterations: {default: 300, min: 0}
  lr: {type: float, default: null, min: 0, help: "Adam's first step size, in attenuation per voxel; by default a fifth of it"}
  every: {default: 1, min: 1, help: "fit views 0, n, 2n, ... and score the rest"}
  refine_centre: {default: false, help: fit the axis's column too}
  refine_shifts: {default: false, help: "fit each view's displacement too, in rows and columns"}
  shift_lr: {default: 0.05, min: 0, help: "Adam's first step size for both, in pixels"}
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  preview: {default: false, help: draw the volume to preview.png while it runs}

variables:
  volume: {init: relu(plan.first_volume), min: 0}
  refined_axis: {init: first_axis}
  shifts: {init: 0, shape: "[size(plan.angles), 2]"}

graph:
  sinogram: transpose(collect(transpose(sinogram(item), [1, 0, 2]), items=prep.rows, batch=prep.batch), [1, 0, 2])
  width: shape(sinogram)[2]
  # A recipe that includes this one may bring a sinogram of its own, which the survey then says nothing about.
  plan.surveyed: width == prep.width if prep.has_frames else false
  plan.angles: prep.angles if plan.surveyed else tomo.angles
  first_axis: "[prep.axis] if plan.surveyed else find_centre(sinogram, tomo.angles) if centre == null else [centre]"
  plan.halves: prep.is_half_acquisition if plan.surveyed else false
  plan.side: prep.side if plan.surveyed else width
  axis: refined_axis if refine_centre else first_axis
  fitted: arange(size(plan.angles)) % every == 0

  # What lies outside the view needs voxels too, or it would brighten those inside.
  plan.margin: (width // 4 if prep.is_cut and not plan.halves else 0) if plan.surveyed else 0
  plan.first_slices: >-
    filtered_backprojection(sinogram[fitted][:, item], plan.angles[fitted], first_axis, 'hann', plan.halves,
    plan.side + 2 * plan.margin)
  plan.first_volume: collect(plan.first_slices, items=arange(shape(sinogram)[1]), batch=slab)
  plan.border: plan.margin * (shape(volume)[2] == plan.side + 2 * plan.margin)

  # The noise is a median of second differences, which edges hardly raise.
  plan.lines: sinogram[::(size(fitted) + 15) // 16, ::(shape(sinogram)[1] + 15) // 16]
  plan.bends: plan.lines[..., 2:] - 2 * plan.lines[..., 1:-1] + plan.lines[..., :-2]
  plan.roughness: median(abs(plan.bends)) / (0.6745 * sqrt(6))
  estimates.noise: maximum(plan.roughness, 0.003 * sqrt(mean(plan.lines^2))) + 1e-12
  estimates.density: sum(relu(plan.first_volume)^2) / (sum(relu(plan.first_volume)) + 1e-30) + 1e-12
  scales: assume(estimates, usual_scales)
  usual_scales.noise: 0.01
  usual_scales.density: 0.01
  # The misfit's gradient from noise grows as its deviation times the root of the views.
  plan.iso_weight: 3 * scales.noise * shape(plan.first_volume)[1]^2 / (width * sqrt(sum(fitted)))
  plan.suited_weight: plan.iso_weight * (1 if kind == 'iso' else 0.7 if kind == 'l1' else 0.5 / scales.density)
  plan.weight: >-
    weight if weight != null else
    note(plan.suited_weight, 'the noise in the attenuation is {}, for which weight is {}',
    [significant(scales.noise), significant(plan.suited_weight)])
  plan.lr: lr if lr != null else note(scales.density / 5, 'lr is {}', [significant(scales.density / 5)])

  predicted: project(volume, plan.angles[fitted], shifts[fitted] if refine_shifts else null, centre=axis, detector=width)
  misfit: mean((predicted - sinogram[fitted])^2)
  # 'iso' leaves out the last slice, which has none after it to differ from; a copy of it makes up for that.
  plan.depth: shape(volume)[0]
  plan.smoothing: (scales.density / 100)^2
  plan.last_variation: tv(stack([volume[-1], volume[-1]]), eps=plan.smoothing)
  variation: >-
    tv(volume, kind=kind) if kind != 'iso' else plan.last_variation if plan.depth == 1
    else (tv(volume, eps=plan.smoothing) * (plan.depth - 1) + plan.last_variation) / plan.depth
  prior: variation if kind == 'iso' else sum(variation) / size(volume)
  loss: misfit + plan.weight * prior

  # Poses wait until there is something to align with.
  pose_lr: shift_lr * cosine_decay(step, steps) * (step >= steps // 10)

  held_out: sinogram[not fitted]

blocks:
  significant:
    args: [x]
    graph:
      unit: 10.0^(floor(log(x) / log(10)) - 2)
    result: round(x / unit) * unit

stages:
  - name: reconstruct
    minimize: loss
    optimizer: adam
    options:
      lr: plan.lr * cosine_decay(step, steps)
      eps: 1e-3 * plan.iso_weight / size(volume)
    variables:
      volume: {}
      refined_axis: {when: refine_centre, lr: pose_lr}
      shifts: {when: refine_shifts, lr: pose_lr}
    steps: iterations
    log: [misfit, prior]
    preview: volume if preview else null

outputs:
  volume:
    value: volume[:, plan.border:-plan.border, plan.border:-plan.border] if plan.border else volume
    file: "${volume_file}"
    spacing: prep.spacing
  centre: prep.centre + (axis[0] - prep.axis) * bin if plan.surveyed else axis[0]
  axis_tilt: {when: prep.tilt != 0 if plan.surveyed else false, value: prep.tilt * 180 / pi}
  sinograms: {when: plan.surveyed, value: prep.sinograms, show: images, headings: "['before', 'after']"}
  shifts: {when: refine_shifts, value: shifts}
  held_out_error:
    when: every > 1
    value: relative_error(project(volume, plan.angles[not fitted], centre=axis, detector=width), held_out)
