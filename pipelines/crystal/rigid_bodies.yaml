gradpipe: 1
description: "Part of xtal_refine: moves each chain as a whole, from low resolution up."

variables:
  # A turn and a shift for each body, both in angstroms that a typical atom moves.
  moves: {init: 0, shape: "[max(parts.body) + 1, 6]"}

blocks:
  # One less the correlation of the amplitudes, which needs no scale and little solvent.
  rigid_misfit:
    args: [at, d]
    graph:
      rows: rigid_rows(d)
      seen: reflection_info(hkl[rows], crystal.symops, cell=crystal.cell)
      x: normalised(sqrt(abs2(rough_factors(at, hkl[rows], crystal.symops, crystal.cell, min(seen.d))) + 1e-12), seen)
      y: normalised(f_obs[rows], seen)
    result: 1 - sum(x * y) / (norm(x) * norm(y) + 1e-30)

  rigid_rows:
    args: [d]
    result: work and info.d >= d and info.d < 15

  has_rigid_rows:
    args: [d]
    result: sum(rigid_rows(d)) >= 10 * size(moves) if rigid.is_tried else false

graph:
  rigid.count: max(parts.body) + 1
  rigid.sizes: shell_sums(ones(shape(atoms.b)), parts.body, rigid.count)
  rigid.centres: transpose(shell_sums(transpose(first_xyz), parts.body, rigid.count) / rigid.sizes)
  rigid.arms: first_xyz - rigid.centres[parts.body]
  rigid.radii: sqrt(shell_sums(sum(rigid.arms^2, axis=1), parts.body, rigid.count) / rigid.sizes + 1)
  rigid.turns: quaternion(pad(moves[:, :3] / (2 * rigid.radii[:, None]), [[0, 0], [0, 1]], constant_values=1))
  rigid.xyz: sum(rigid.turns[parts.body] * rigid.arms[:, None], axis=2) + (rigid.centres + moves[:, 3:])[parts.body]
  rigid.is_tried: rigid_bodies and cycle_count > 0 and models == 1
  # Any model gains a little from fitting noise.
  rigid.helps: assume(at_start(rigid_misfit(rigid.xyz, 3.5)) < 0.85 * rigid_misfit(first_xyz, 3.5), false)
  rigid.shift: at_start(sqrt(mean(sum((rigid.xyz - first_xyz)^2, axis=1))))
  rigid.placed: >-
    note(rigid.xyz, 'as rigid bodies, the chains moved by {} angstroms r.m.s.', [round(100 * rigid.shift) / 100])
