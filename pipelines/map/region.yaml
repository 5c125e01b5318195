gradpipe: 1
description: "Part of map_refine: the map about the model, the model's density there, and their spectra."

blocks:
  # Of each element of a volume's half spectrum, in inverse square angstroms.
  square_frequency:
    args: [n]
    result: (fftfreq(n[0])[:, None, None]^2 + fftfreq(n[1])[:, None]^2 + rfftfreq(n[2])^2) / density.spacing^2

  filtered_by:
    args: [volume, gain]
    result: irfft(rfft(volume) * gain, s=flip(lengths))

  # A map's part about the model, cut off at the resolution.
  part_of:
    args: [volume]
    graph:
      cut: in_map * take(volume, (z % whole[2] * whole[1] + y % whole[1]) * whole[0] + x % whole[0])
    result: filtered_by(require(cut, isfinite(cut), 'the map has {} voxel(s) that are NaN or infinite'), passed_band)

  deviation:
    args: [volume]
    result: region * (volume - sum(region * volume) / sum(region))

  # The soft mask keeps one shell from leaking into the next.
  spectrum_of:
    args: [volume]
    result: take(rfft(soft_region * (volume - sum(soft_region * volume) / sum(soft_region))), band)

graph:
  # The box, as (x, y, z). Its size is fixed before the cycles, and it may pass the map's edge.
  margin: 3 * resolution + 4
  corner: astype(floor((at_start(min(docked, axis=0)) - margin - density.origin) / density.spacing), 'int64')
  extent: at_start(max(docked, axis=0) - min(docked, axis=0)) + 2 * margin
  lengths: fft_grid(concatenate([extent, [90, 90, 90]]), density.spacing[0])
  box: concatenate([lengths * astype(density.spacing, 'float64'), [90, 90, 90]])
  box_origin: density.origin + corner * density.spacing
  whole: flip(shape(density.data))
  x: corner[0] + arange(lengths[0])
  y: corner[1] + arange(lengths[1])[:, None]
  z: corner[2] + arange(lengths[2])[:, None, None]
  in_map: x >= 0 and x < whole[0] and y >= 0 and y < whole[1] and z >= 0 and z < whole[2]

  s2: square_frequency(flip(lengths))
  passed_band: s2 <= 1 / resolution^2
  band: arange(size(s2))[reshape(passed_band and s2 > 0, [-1])]
  observed: part_of(density.data)

  blur: maximum(0, minimum(50 * density.spacing[0]^2, 12 * resolution^2) - at_start(min(b)))
  drawn: >-
    splat(sites.xyz - box_origin, at_sites(b), occ=at_own_sites(atoms.occ), ff_a=sites.ff_a, ff_b=sites.ff_b,
    cell=box, grid=lengths, blur=blur, cutoff=4)
  calculated: filtered_by(transpose(drawn), where(passed_band, exp(blur * s2 / 4), 0))

  solvent:
    op: solvent_mask
    xyz: at_start(model_xyz) - box_origin
    radius: full(shape(atoms.b), clip(resolution, 2.5, 15))
    symops: [[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]]
    cell: box
    grid: lengths
    r_probe: 0
    r_shrink: 0
  around: transpose(1 - solvent)
  region: >-
    require(around * in_map, sum(around * in_map) > sum(around) / 2,
    'the model lies outside the map; dock it with search=true')
  soft_region: in_map * clip(2 * filtered_by(around, exp(-5 * resolution^2 * s2)), 0, 1)
  # How many independent numbers the region holds.
  independent: sum(region) * 4 * pi / 3 * (density.spacing[0] / resolution)^3

  signal: require(norm(deviation(observed)), norm(deviation(observed)) > 0, 'the map is empty where the model lies')
  agreement: sum(deviation(observed) * deviation(calculated)) / (signal * norm(deviation(calculated)))
