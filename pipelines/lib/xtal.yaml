gradpipe: 1
description: Blocks for atomic models.

blocks:
  rms_bond_error:
    help: The r.m.s. distance of bond lengths from their ideals, in angstroms.
    example: rms_bond_error(xyz=normal(size=[3, 3]), bond=[[0, 1], [1, 2]], bond_param=[[1.5, 0.02], [1.3, 0.02]])
    args:
      xyz: {help: "[N, 3]"}
      bond: {help: as for geometry_restraints}
      bond_param: {help: likewise}
    graph:
      lengths: norm(xyz[bond[:, 0]] - xyz[bond[:, 1]], axis=1)
    result: norm(lengths - bond_param[:, 0]) / sqrt(maximum(1, size(lengths)))

  rms_angle_error:
    help: The r.m.s. distance of bond angles from their ideals, in degrees.
    example: rms_angle_error(xyz=normal(size=[3, 3]), angle=[[0, 1, 2]], angle_param=[[109.5, 2]])
    args:
      xyz: {help: "[N, 3]"}
      angle: {help: as for geometry_restraints}
      angle_param: {help: likewise}
    result: norm(bond_angles(xyz[angle]) - angle_param[:, 0]) / sqrt(maximum(1, shape(angle)[0]))

  ride:
    help: The places of riding hydrogens, [K, 3], from the tables of riding_hydrogens.
    example: ride(xyz=normal(size=[4, 3]), frame=[[0, 1, 2, 3]], mix=[[1, 1, 0]], arm=[[-0.6, 0, 0.8]])
    args:
      xyz: {help: "[N, 3]"}
      frame: {help: "[K, 4]"}
      mix: {help: "[K, 3]"}
      arm: {help: "[K, 3]"}
    graph:
      bonds: unit_vectors(xyz[frame[:, 1:]] - xyz[frame[:, :1]])
      first: unit_vectors(sum(mix[:, :, None] * bonds, axis=1))
      third: unit_vectors(cross(first, bonds[:, 1]))
    result: xyz[frame[:, 0]] + arm[:, :1] * first + arm[:, 1:2] * cross(third, first) + arm[:, 2:] * third

  unit_vectors:
    help: Vectors along the last axis, scaled to a length of 1. One of length 0 stays so.
    example: unit_vectors(x=normal(size=[4, 3]))
    args:
      x: {help: "[..., D]"}
    result: x / sqrt(sum(x^2, axis=-1, keepdims=true) + 1e-8)

  cross:
    help: The cross product along the last axis.
    example: cross(a=normal(size=[4, 3]), b=normal(size=[4, 3]))
    args:
      a: {help: "[..., 3]"}
      b: {help: "[..., 3]"}
    result: roll(a, -1, axis=-1) * roll(b, 1, axis=-1) - roll(a, 1, axis=-1) * roll(b, -1, axis=-1)

  bond_angles:
    help: The angles at the middle of three points, in degrees.
    example: bond_angles(points=normal(size=[2, 3, 3]))
    args:
      points: {help: "[K, 3, 3]"}
    graph:
      arms: unit_vectors(points[:, ::2] - points[:, 1:2])
    result: arccos(clip(sum(arms[:, 0] * arms[:, 1], axis=1), -1, 1)) * 180 / pi

  torsion_angles:
    help: The dihedral angles of four points, in degrees.
    example: torsion_angles(points=normal(size=[2, 4, 3]))
    args:
      points: {help: "[K, 4, 3]"}
    graph:
      steps_between: points[:, 1:] - points[:, :-1]
      normals: cross(steps_between[:, :2], steps_between[:, 1:])
      sine: norm(steps_between[:, 1], axis=1) * sum(steps_between[:, 0] * normals[:, 1], axis=1)
    result: arctan2(sine, sum(normals[:, 0] * normals[:, 1], axis=1)) * 180 / pi

  equal_shells:
    help: Numbers each element's shell from 0, so that the shells hold about as many.
    example: equal_shells(s=uniform(size=[9]), count=3)
    args:
      s: {help: "[H]: what they are ordered by, such as 1 / d", differentiable: false}
      count: {help: of the shells}
    result: searchsorted(sort(s)[arange(1, count) * size(s) // count], s)

  shell_sums:
    help: The sums over shells along the last axis, as [..., count].
    example: shell_sums(x=normal(size=[2, 5]), shell=[1, 0, 2, 1, 0], count=3)
    args:
      x: {help: "[..., H]"}
      shell: {help: "[H]: constant integers, from 0"}
      count: {help: of the shells}
    graph:
      ends: searchsorted(sort(shell), arange(count + 1))
      running: cumsum(astype(x, 'float64')[..., argsort(shell)], axis=-1)
      totals: where(ends > 0, running[..., maximum(ends - 1, 0)], 0)
    result: astype(totals[..., 1:] - totals[..., :-1])
