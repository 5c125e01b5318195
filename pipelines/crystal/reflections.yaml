gradpipe: 1
description: "Part of the crystallographic recipes: the reflections that are used, their free set, and the radiation."

params:
  d_min:
    type: float
    default: null
    min: 0.1
    help: the high-resolution limit in angstroms; that of the data by default
  d_max:
    type: float
    default: null
    min: 0.1
    help: the low-resolution limit in angstroms; that of the data by default
  labels:
    type: list
    default: null
    help: the column labels of the amplitudes or intensities, their sigmas and the free flags; detected by default
  free_value: {type: int, default: null, help: the flag value that marks the free set; detected by default}
  radiation:
    default: auto
    choices: [auto, xray, electron, neutron]
    help: chooses the scattering factors; auto takes what the files say, or else xray
  anomalous: {default: false, help: "treat F(+) and F(-) as separate observations, and include f' and f''"}
  wavelength:
    type: float
    default: null
    min: 0.1
    max: 10
    help: the X-ray wavelength in angstroms, for `anomalous`; that of the data by default

inputs:
  mtz: {file: "${data}", labels: labels, free_value: free_value, anomalous: anomalous}

blocks:
  in_range:
    args: [d]
    result: d >= (0 if d_min == null else d_min) and d <= (1.0e9 if d_max == null else d_max)

  # [L, H, 3]
  turned_indices:
    args: [indices, laws]
    result: astype(round(sum(indices[:, :, None] * laws[:, None], axis=2)), 'int64')

  # [H]: one number for all of a reflection's equivalents, among which its Friedel mate may count.
  unique_keys:
    args: [indices, friedel]
    graph:
      keys: sum(turned_indices(indices, crystal.symops[:, :, :3]) * [2^40, 2^20, 1], axis=2)
    result: max(abs(keys) if friedel else keys, axis=0)

  # Of a value for each row: [2, used], for the reflection and for its Friedel mate; 0 where that was not measured.
  by_side:
    args: [x]
    result: where(sides.kept, x[reshape(maximum(cumsum(reshape(sides.kept, [-1])) - 1, 0), [2, -1])], 0)[:, used]

  # One complex value for each reflection that is used.
  friedel_mean:
    args: [x]
    result: (by_side(x)[0] + conj(by_side(x)[1])) / sum(sides.kept, axis=0)[used] if anomalous else x

graph:
  # A recipe that simulates `mtz` need give only its hkl, f, sigma and free.
  named.in_data: null if data == null else field(mtz, 'radiations')
  named.by_data: false if named.in_data == null else sum(named.in_data) == 1
  named.kinds: >-
    named.in_data if named.by_data else require(atoms.radiations, sum(atoms.radiations) < 2 or not atoms.radiations[2],
    'the model was refined against neutrons and another radiation; say with radiation which these data are')
  beam: >-
    radiation if radiation != 'auto' else note('neutron', 'the files say that the data are of neutrons')
    if named.kinds[2] else note('electron', 'the files say that the data are of electrons')
    if named.kinds[1] and not named.kinds[0] else 'xray'
  named.wavelength: wavelength if wavelength != null else field(mtz, 'wavelength')
  beam_wavelength: >-
    require(1.0, false, 'the data give no wavelength, which anomalous needs; set wavelength')
    if named.wavelength == null else require(named.wavelength, beam == 'xray', 'anomalous is for X-rays')

  listed_hkl: mtz.hkl if indexing == null else turned_indices(mtz.hkl, indexing[None])[0]
  listed: reflection_info(listed_hkl, crystal.symops, cell=crystal.cell)
  used: isfinite(mtz.f) and in_range(listed.d) and listed.absent == 0

  # Reflections that the lattice's symmetry relates draw one number, whether or not the crystal is twinned.
  drawn.images: reshape(turned_indices(listed_hkl, twin_laws(crystal.cell, crystal.symops)), [-1, 3])
  drawn.key: max(reshape(unique_keys(drawn.images, true), [-1, size(mtz.f)]), axis=0)
  drawn.number: uniform(size=shape(mtz.f))[searchsorted(sort(drawn.key), drawn.key)]
  drawn.free: drawn.number < sort(drawn.number[used])[astype(free_fraction * sum(used), 'int64')]
  free_fraction: 0
  draws_free: free_fraction > 0 and not max(mtz.free != 0 and isfinite(mtz.f))
  listed_free: >-
    note(drawn.free, 'drew a free set of {} reflections. Use the MTZ file that this run writes from now on',
    [sum(drawn.free[used])]) if draws_free else mtz.free != 0

  # The rows: each reflection, or with `anomalous` each Friedel mate.
  sides.f: where(listed.centric != 0, mtz.f * [[1], [nan]], field(mtz, 'f_pair'))
  sides.sigma: where(listed.centric != 0, mtz.sigma, field(mtz, 'sigma_pair'))
  sides.kept: isfinite(sides.f) and used
  sides.row: arange(2 * size(used))[reshape(sides.kept, [-1])]
  hkl: >-
    unique_reflections(crystal.cell, crystal.symops, d_min=2 if d_min == null else d_min) if mtz == null
    else concatenate([listed_hkl, -listed_hkl])[sides.row] if anomalous else listed_hkl[used]
  merged_hkl: listed_hkl[used] if anomalous else hkl
  f_obs: >-
    require(take(sides.f, sides.row) if anomalous else mtz.f[used], sum(mtz.f[used] > 0) > 0,
    'no reflection in the resolution range has an amplitude above 0')
  sigma: take(sides.sigma, sides.row) if anomalous else mtz.sigma[used]
  free: listed_free[sides.row % size(used)] if anomalous else listed_free[used]
  work: not free
  info: reflection_info(hkl, crystal.symops, cell=crystal.cell)
  resolution: min(info.d)
  s2: 1 / (4 * info.d^2)
