gradpipe: 1
description: "Part of map_refine: the likelihood and the correlations, shell by shell, with any half maps."

params:
  half_maps: {type: paths, default: null, help: "the two half maps, separated by a comma. Their mean replaces `map`"}

inputs:
  half_files: {file: "${half_maps}"}

blocks:
  shell_means:
    args: [first, second]
    result: shell_sums(real(first * conj(second)), shell, shell_count) / maximum(shell_sizes, 1)

  fsc_of:
    args: [first, second]
    result: shell_means(first, second) / (sqrt(shell_means(first, first)) * sqrt(shell_means(second, second)) + 1e-30)

  # Each shell of the data is the model's, scaled, plus Gaussian errors. The model may explain no more of it than
  # `ceiling`, the correlation of the data with the truth; so a shell of noise has no weight, however it was sharpened.
  map_likelihood:
    args: [data, ceiling]
    graph:
      model_then: at_start(f_calc)
      explained: clip(minimum(fsc_of(data, model_then), ceiling), 0, 1)
      gain: explained / sqrt(shell_means(model_then, model_then) + 1e-30)
      normalised: data / sqrt(shell_means(data, data) + 1e-30)[shell]
    result: map_weight * mean(abs2(normalised - gain[shell] * f_calc) / (1.001 - explained^2)[shell])

graph:
  # Of equal widths in 1 / d^2.
  shell_count: astype(clip(sqrt(size(atoms.b) * (3 / resolution)^3) / 2, 5, 24), 'int64')
  shell: astype(minimum(take(s2, band) * resolution^2 * shell_count, shell_count - 1), 'int64')
  shell_sizes: shell_sums(ones(shape(shell)), shell, shell_count)
  shell_limits: resolution * sqrt(shell_count / arange(1, shell_count + 1))
  f_obs: spectrum_of(observed)
  f_calc: spectrum_of(calculated)

  has_halves: >-
    require(false, map != null, 'param map needs a value: --set map=...') if half_maps == null
    else require(true, len(half_maps) == 2, 'half_maps takes two files, with a comma between')
  halves.first: half_files[0]
  halves.second: half_files[1]
  halves.match: >-
    min(shape(halves.first.data) == shape(halves.second.data)) and
    max(abs(halves.first.spacing / halves.second.spacing - 1)) < 1e-3 and
    max(abs(halves.first.origin - halves.second.origin)) < 0.01
  halves.other: >-
    halves.second.data if require(true, halves.match, 'the half maps differ in their shape, voxel size or origin')
    else null
  halves.mean: >-
    require((halves.first.data + halves.other) / 2, max(halves.first.data != halves.other),
    'the half maps are the same map')
  halves.f_work: spectrum_of(part_of(halves.first.data))
  halves.f_free: spectrum_of(part_of(halves.other))
  halves.fsc: fsc_of(halves.f_work, halves.f_free)
  halves.signal: maximum(halves.fsc, 0)

  # A coarse map moves whole domains, which the restraints would resist as if each distance changed by chance.
  map_weight: independent / 2 * clip((resolution / 3.3)^2, 1, 8)
  # Rosenthal and Henderson (2003).
  best_fsc: sqrt(2 * halves.signal / (1 + halves.signal)) if has_halves else 1
  likelihood: map_likelihood(f_obs, best_fsc)
  half_likelihood: map_likelihood(halves.f_work, sqrt(halves.signal))
  model_fsc: fsc_of(f_obs, f_calc)
  fsc_average: sum(model_fsc * shell_sizes) / sum(shell_sizes)
  explained_share: sum(model_fsc * best_fsc * shell_sizes) / sum(best_fsc^2 * shell_sizes)
