gradpipe: 1
description: Simulate noisy diffraction from a short helix, shake the model, and refine it back.

include: xtal_refine

params:
  model: helix.pdb
  hydrogens: none # as the simulation has none
  shake: {default: 0.25, min: 0, help: "of each coordinate, in angstroms"}
  cycles: 2

graph:
  crystal: match_crystal(atoms)
  first_xyz: crystal.xyz + normal(0, shake, shape(crystal.xyz))
  first_b_eq: full(shape(atoms.b), 20.0)

  # These take the place of the file that xtal_refine would read.
  mtz.hkl: unique_reflections(crystal.cell, crystal.symops, d_min=1.8)
  mtz.sigma: 0.03 * true_f + 0.2
  mtz.f: abs(normal(true_f, mtz.sigma))
  mtz.free: uniform(size=shape(true_f)) < 0.1
  true_f: abs(direct_sum(crystal.xyz, atoms.b, occ=atoms.occ, **ff, hkl=mtz.hkl, symops=crystal.symops, cell=crystal.cell))

  distance: sqrt(mean(sum((xyz - crystal.xyz - drift)^2, axis=1)))
  drift: "[0, 1, 0] * mean(xyz - crystal.xyz, axis=0)" # the origin is free along the screw axis

outputs:
  coefficients: {value: coefficients, file: refined.mtz, hkl: hkl, cell: crystal.cell, symops: crystal.symops, labels: [FWT, DELFWT, FMODEL]}
  distance: distance
  passed: distance < 0.05 and r.r_free < 0.06
