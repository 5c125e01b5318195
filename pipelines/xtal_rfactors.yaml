gradpipe: 1
description: R factors of a crystal structure, with a flat bulk solvent and anisotropic scaling.

params:
  model: {type: path, help: a PDB or mmCIF file}
  data:
    type: path
    default: null
    help: an MTZ or structure-factor mmCIF file. Without one, f_model is the atoms' bare structure factors out to d_min
  d_min: {type: float, default: null, min: 0.1, help: the resolution limit in angstroms; that of the data by default}
  d_max: {type: float, default: null, min: 0.1, help: leaves out the reflections of lower resolution}
  labels: {type: list, default: null, help: "the columns of amplitudes, sigmas and free flags; guessed by default"}
  free_value: {type: int, default: null, help: the flag of the free set; guessed by default}
  radiation: {default: xray, choices: [xray, electron]}

inputs:
  atoms: {file: "${model}"}
  mtz: {file: "${data}", labels: labels, free_value: free_value}

variables:
  # The nine numbers of scale_model, each in units that move the amplitudes about equally.
  scaling: {init: first_scale / scale_units, min: least_scale / scale_units, max: most_scale / scale_units}

blocks:
  in_range:
    args: [d]
    result: d >= (0 if d_min == null else d_min) and d <= (1.0e9 if d_max == null else d_max)

  # The slope of the straight line through y against x.
  slope:
    args: [y, x]
    result: mean((x - mean(x)) * y) / maximum(std(x)^2, 1.0e-12)

graph:
  crystal: match_crystal(atoms, mtz)

  # The reflections.
  used: isfinite(mtz.f) and in_range(listed.d) and listed.absent == 0
  listed: reflection_info(mtz.hkl, crystal.symops, cell=crystal.cell)
  hkl: >-
    unique_reflections(crystal.cell, crystal.symops, d_min=2 if d_min == null else d_min) if mtz == null
    else mtz.hkl[used]
  f_obs: require(mtz.f[used], sum(mtz.f[used] > 0) > 0, 'no reflection in the resolution range has an amplitude above 0')
  free: mtz.free[used] != 0
  work: not free
  info: reflection_info(hkl, crystal.symops, cell=crystal.cell)
  resolution: min(info.d)

  # The atoms. Recipes that include this one replace these four with what they refine.
  xyz: crystal.xyz
  b: atoms.b
  u: atoms.u
  occ: atoms.occ

  # Several models are one ensemble, whether or not the file has divided their occupancies.
  models: size(atoms.offsets) - 1
  share: >-
    require(1 if models == 1 else 1 / (models * max(atoms.occ)), max(atoms.occ) > 0,
    'every atom of the model has an occupancy of 0')
  per_model: atoms.offsets[1]
  models_match: max(abs(atoms.offsets - per_model * arange(models + 1))) == 0

  # Blurring the sharpest atom to 8 d^2 lets three voxels span the resolution d.
  tensor_places: [[0, 3, 4], [3, 1, 5], [4, 5, 2]]
  least_u: eigh(u[:, tensor_places]).eigenvalues[:, 0]
  blur: maximum(0, 8 * resolution^2 - min(at_start(b + 8 * pi^2 * least_u)))
  ff: form_factors(atoms.element, radiation=radiation)
  grid: fft_grid(crystal.cell, resolution / 3)
  density: splat(xyz, b, u, share * occ, **ff, cell=crystal.cell, grid=grid, blur=blur)
  f_calc: structure_factors(density, hkl=hkl, symops=crystal.symops, cell=crystal.cell, blur=blur)

  mask:
    op: solvent_mask
    xyz: at_start(mean(reshape(xyz, [models, -1, 3]), axis=0) if models_match else xyz[:per_model])
    radius: atoms.mask_radius[:per_model]
    symops: crystal.symops
    cell: crystal.cell
    grid: fft_grid(crystal.cell, minimum(0.6, resolution / 2.5), symops=crystal.symops)
  f_mask: structure_factors(mask, hkl=hkl, symops=crystal.symops[:1], cell=crystal.cell)

  # Scaling starts from a straight line through ln(Fo / F) against s^2 / 4, over the work set.
  s2: 1 / (4 * info.d^2)
  unscaled: abs(f_calc + 0.35 * exp(-46 * s2) * f_mask)
  log_ratio: log(maximum(f_obs, 1.0e-3 * mean(f_obs[work])) / maximum(unscaled, 1.0e-3 * mean(unscaled)))[work]
  first_b: -slope(log_ratio, s2[work])
  first_scale: "[mean(log_ratio) + first_b * mean(s2[work]), first_b, first_b, first_b, 0, 0, 0, 0.35, 46]"
  least_scale: [-inf, -inf, -inf, -inf, -inf, -inf, -inf, 0, 0]
  most_scale: [inf, inf, inf, inf, inf, inf, inf, 1, 300]
  b_unit: 12 * resolution^2
  scale_units: "[1, b_unit, b_unit, b_unit, b_unit, b_unit, b_unit, 1, 600]"
  scale: scaling * scale_units
  f_model: f_calc if mtz == null else scale_model(f_calc, f_mask, hkl, scale, cell=crystal.cell)
  scale_misfit: amplitude_ls(f_model, f_obs, work) / sum(f_obs[work]^2)

  r: r_factors(f_model, f_obs, free)
  has_free: sum(free) > 0

stages:
  - {name: scale, when: mtz != null, minimize: scale_misfit, optimizer: lbfgs, steps: 100}

outputs:
  r_work: {value: r.r_work, when: mtz != null}
  r_free: {value: r.r_free, when: false if mtz == null else has_free}
  k_sol: {value: "scale[7]", when: mtz != null}
  b_sol: {value: "scale[8]", when: mtz != null}
  scale:
    value: scale
    when: mtz != null
    headings: "['ln k', 'B11', 'B22', 'B33', 'B12', 'B13', 'B23', 'k_sol', 'B_sol']"
  hkl: {value: hkl, show: none}
  f_model:
    value: f_model
    file: f_model.mtz
    like: mtz
    hkl: hkl
    cell: crystal.cell
    symops: crystal.symops
    labels: [FMODEL]
