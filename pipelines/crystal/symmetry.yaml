gradpipe: 1
description: "Part of the crystallographic recipes: the data's indexing, the screw axes, and twinning."

params:
  twinning: {default: true, help: "test for twinning where the lattice allows it, and model any that is found"}

blocks:
  # Intensities over the mean of their shell.
  normalised:
    args: [intensity, seen]
    graph:
      count: clip(size(seen.d) // 100, 1, 50)
      shell: equal_shells(seen.d, count)
      means: >-
        shell_sums(intensity / seen.epsilon, shell, count) / maximum(shell_sums(ones(shape(shell)), shell, count), 1)
    result: intensity / seen.epsilon / (means[..., shell] + 1e-30) - 1

  # Regresses the observed intensities on those of each domain, [L, H]. A poor model lowers all the weights alike. A fit
  # of amplitudes would make it a twin, as the mean of wrong ones is less wrong.
  domain_fit:
    args: [calculated, amplitudes, seen]
    graph:
      x: normalised(calculated, seen)
      y: normalised(amplitudes^2, seen)
      basis: eigh(mean(x[:, None] * x, axis=2))
      inverse: sum(basis.eigenvectors[:, None] * basis.eigenvectors / maximum(basis.eigenvalues, 1e-5), axis=2)
      fit.weight: sum(inverse * mean(x * y, axis=1), axis=1)
      left: mean((y - sum(fit.weight[:, None] * x, axis=0))^2)
      fit.error: sqrt(left / size(y) * sum(basis.eigenvectors^2 / maximum(basis.eigenvalues, 1e-5), axis=1))
      fit.explained: 1 - left / (mean(y^2) + 1e-30)
    result: fit

  # Of the model's own atoms, taken as round, and with no solvent.
  rough_factors:
    args: [at, indices, symops, cell, d]
    graph:
      widths: clip(given_b_eq, 1, 500)
      added: maximum(0, 8 * d^2 - min(widths))
      drawn: splat(at, widths, occ=atoms.occ, **ff, cell=cell, grid=fft_grid(cell, d / 3), blur=added, cutoff=3.5)
    result: structure_factors(drawn, hkl=indices, symops=symops, cell=cell, blur=added)

  surveyed:
    args: [symops]
    graph:
      seen: reflection_info(survey.hkl, symops, cell=survey.crystal.cell)
      mates: reshape(turned_indices(survey.hkl, survey.laws), [-1, 3])
      f: rough_factors(survey.crystal.xyz, mates, symops, survey.crystal.cell, min(seen.d))
    result: domain_fit(reshape(abs2(f), [-1, size(seen.d)]), mtz.f[survey.chosen], seen)

  operator_keys:
    args: [symops]
    result: sort(sum(reshape(symops % 24, [-1, 12]) * 24^arange(12, dtype='int64'), axis=1))

graph:
  # The model, as it is given, chooses among the indexings and the two files' groups.
  survey.crystal: match_crystal(atoms, mtz, group='model')
  survey.laws: twin_laws(survey.crystal.cell, survey.crystal.symops)
  survey.symops: field(mtz, 'symops')
  survey.has_groups: >-
    false if survey.symops == null else max(operator_keys(survey.symops) != operator_keys(survey.crystal.symops))
  survey.listed: reflection_info(mtz.hkl, survey.crystal.symops, cell=survey.crystal.cell)
  survey.usable: isfinite(mtz.f) and mtz.free == 0 and survey.listed.absent == 0 and in_range(survey.listed.d)
  survey.middle: survey.usable and survey.listed.d > 3 and survey.listed.d < 10
  survey.chosen: survey.middle if sum(survey.middle) > 1000 else survey.usable
  survey.hkl: mtz.hkl[survey.chosen]
  survey.is_needed: >-
    false if data == null else (survey.has_groups or shape(survey.laws)[0] > 1) and sum(survey.chosen) >= 20
  survey.own: surveyed(survey.crystal.symops)
  survey.other: surveyed(survey.symops if survey.has_groups else survey.crystal.symops)
  found_symmetry.takes_datas: survey.other.explained > 1.2 * survey.own.explained + 0.01
  survey.weight: where(found_symmetry.takes_datas, survey.other.weight, survey.own.weight)
  survey.error: where(found_symmetry.takes_datas, survey.other.error, survey.own.error)
  found_symmetry.law: >-
    argmax(survey.weight) * (max(survey.weight - 4 * survey.error) > 1.5 * maximum(survey.weight[0], 0))
  symmetry: assume(found_symmetry, 0)

  survey.law: survey.laws[astype(symmetry.law, 'int64')]
  indexing: >-
    null if not survey.is_needed else null if symmetry.law == 0
    else note(survey.law, 'the data have another indexing than the model, and are reindexed. They are written so')
  survey.group: >-
    'model' if not (survey.has_groups if survey.is_needed else false)
    else note('data', "the groups differ in their screw axes; the data's fits better, and is used")
    if symmetry.takes_datas else note('model',
    "the groups differ in their screw axes; the model's is used, as the data's fits no better")
  crystal: match_crystal(atoms, mtz, law=indexing, group=survey.group)

  # Each stage finds the fractions anew.
  twin.laws: twin_laws(crystal.cell, crystal.symops)
  twin.mates: reshape(turned_indices(hkl, twin.laws[1:]), [-1, 3])
  twin.f_calc: factors_at(twin.mates)
  twin.rows: work and info.d < maximum(6, 3 * resolution)
  twin.fit: >-
    domain_fit(at_start(abs2(reshape(concatenate([f_calc, twin.f_calc]), [-1, size(f_obs)])))[:, twin.rows],
    f_obs[twin.rows], reflection_info(hkl[twin.rows], crystal.symops, cell=crystal.cell))
  twin.is_real: twin.fit.weight > maximum(5 * twin.fit.error, 0.06 * sum(maximum(twin.fit.weight, 0)))
  twin.weight: where(arange(size(twin.is_real)) == 0, maximum(twin.fit.weight, 1e-6), twin.fit.weight * twin.is_real)
  twin.fractions: twin.weight / sum(twin.weight)
  twin.is_possible: false if mtz == null or not twinning else shape(twin.laws)[0] > 1 and sum(twin.rows) >= 100
  is_twinned: assume(twin.is_real[0] and twin.fractions[0] < 1, false) if twin.is_possible else false
  twin.kept: twin.fractions > 0
  twin.f_model: scale_model(twin.f_calc, mask_factors_at(twin.mates), twin.mates, scale, cell=crystal.cell)
  twin.intensities: abs2(reshape(concatenate([f_single, twin.f_model]), [-1, size(f_obs)]))
  twin.amplitude: sqrt(sum(twin.fractions[:, None] * twin.intensities, axis=0) + 1e-20)
