gradpipe: 1
description: R factors of a crystal structure, with a flat bulk solvent, anisotropic scaling and any twinning.

include: [model/hydrogens, crystal/reflections, crystal/symmetry, crystal/scale]

params:
  model: {type: path, help: "the atomic model, as a PDB or mmCIF file"}
  data:
    type: path
    default: null
    help: >-
      the merged reflections, as an MTZ or structure-factor mmCIF file. Without them, f_model holds the structure
      factors of the atoms alone, to d_min or 2 angstroms
  hydrogens: input
  tls: {default: true, help: "apply the TLS groups in the model's header, if its B values are residuals"}

inputs:
  atoms: {file: "${model}", keep_hydrogens: hydrogens != 'none', tls: tls}

blocks:
  drawn_with:
    args: [heights, widths]
    result: >-
      splat(sites.xyz, site_b, site_u if any_u else null, share * at_own_sites(occ), heights, widths,
      cell=crystal.cell, grid=grid, blur=blur, cutoff=4)

  factors_at:
    args: [indices]
    result: structure_factors(density, absorption, hkl=indices, symops=crystal.symops, cell=crystal.cell, blur=blur)

graph:
  # The atoms. Recipes that include this one replace the first four with what they refine.
  xyz: crystal.xyz
  b: atoms.b
  u: atoms.u
  occ: given_occ
  any_u: max(abs(at_start(u))) > 0
  model_xyz: xyz
  given_b_eq: atoms.b + 8 * pi^2 * mean(atoms.u[:, :3], axis=1)

  # Files give an atom on a symmetry element either its share or the whole site's occupancy.
  special: special_positions(crystal.xyz, crystal.symops, cell=crystal.cell)
  is_repeated: special.order > 1 and atoms.occ * special.order > 1.05
  given_occ: >-
    note(where(is_repeated, atoms.occ / special.order, atoms.occ),
    'the occupancy of {} atom(s) on special positions is shared among their copies', [sum(is_repeated)])
    if max(is_repeated) else atoms.occ

  # Neutrons see a model's hydrogens well, and tell their isotopes apart, so those that it has are left as they are.
  rides: hydrogens == 'riding' and not (beam == 'neutron' and min(atoms.element) == 1)

  # Several models are one ensemble, whether or not the file has divided their occupancies.
  models: size(atoms.offsets) - 1
  share: >-
    require(1 if models == 1 else 1 / (models * max(atoms.occ)), max(atoms.occ) > 0,
    'every atom of the model has an occupancy of 0')
  per_model: atoms.offsets[1]
  models_match: max(abs(atoms.offsets - per_model * arange(models + 1))) == 0

  scattering.dispersion: dispersion(sites.element, wavelength=beam_wavelength)
  scattering.f_prime: scattering.dispersion.f_prime[:, None] * [0, 0, 0, 0, 1] if anomalous else 0

  # A riding hydrogen is round, with its parent's equivalent B.
  is_rider: rides and sites.element == 1
  site_b: at_sites(b) + is_rider * at_sites(8 * pi^2 * mean(u[:, :3], axis=1)) if any_u else at_sites(b)
  site_u: where(is_rider[:, None], 0, at_sites(u))

  # Blurring the sharpest atom to 8 d^2 lets three voxels span the resolution d.
  tensor_places: [[0, 3, 4], [3, 1, 5], [4, 5, 2]]
  least_u: eigh(u[:, tensor_places]).eigenvalues[:, 0] if any_u else 0
  blur: maximum(0, 8 * resolution^2 - min(at_start(at_sites(b + 8 * pi^2 * least_u))))
  grid: fft_grid(crystal.cell, resolution / 3)
  density: drawn_with(sites.ff_a + scattering.f_prime, sites.ff_b)
  absorption: >-
    drawn_with(scattering.dispersion.f_double_prime[:, None] * [0, 0, 0, 0, 1], sites.ff_b) if anomalous else null
  f_calc: factors_at(hkl)

  # A twin has the amplitude of all its domains, and is given the phase of the first.
  f_single: scale_model(f_calc, f_mask, hkl, scale, cell=crystal.cell)
  f_model: f_calc if mtz == null else twin.amplitude * expi(detach(angle(f_single))) if is_twinned else f_single

  r: r_factors(f_model, f_obs, free)
  has_free: sum(free) > 0

  table.count: clip(size(f_obs) // 200, 4, 20)
  table.shell: equal_shells(s2, table.count)
  table.sums: >-
    shell_sums(stack([1.0 * work, 1.0 * free])[:, None] * stack([ones(shape(s2)), abs(f_obs - abs(f_model)), f_obs]),
    table.shell, table.count)
  table.edges: flip(sort(info.d))[minimum(arange(table.count + 1) * size(s2) // table.count, size(s2) - 1)]

stages:
  - name: scale
    when: mtz != null
    minimize: scale_misfit
    optimizer: lbfgs
    options: {tolerance_change: 1.0e-6}
    steps: 100

outputs:
  r_work: {value: r.r_work, when: mtz != null}
  r_free: {value: r.r_free, when: false if mtz == null else has_free}
  k_sol: {value: "scale[7]", when: mtz != null}
  b_sol: {value: "scale[8]", when: mtz != null}
  twin_fractions:
    value: >-
      note(twin.fractions[twin.kept], 'the crystal is twinned; its first domain has the fraction {}',
      [round(1e3 * twin.fractions[0]) / 1e3])
    when: is_twinned
  twin_laws: {value: "twin.laws[twin.kept]", when: is_twinned, show: none}
  shells:
    value: >-
      stack([table.edges[:-1], table.edges[1:], table.sums[0, 0], table.sums[1, 0], table.sums[0, 1] / table.sums[0, 2],
      table.sums[1, 1] / table.sums[1, 2]], axis=1)
    when: mtz != null
    show: table
    headings: "['from (Å)', 'to (Å)', 'work', 'free', 'R-work', 'R-free']"
  scale:
    value: scale
    when: mtz != null
    headings: "['ln k', 'B11', 'B22', 'B33', 'B12', 'B13', 'B23', 'k_sol', 'B_sol']"
  hkl: {value: merged_hkl, show: none}
  f_model:
    value: friedel_mean(f_model)
    file: f_model.mtz
    like: mtz
    law: indexing
    hkl: merged_hkl
    cell: crystal.cell
    symops: crystal.symops
    labels: [FMODEL]
