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
    graph:
      arms: xyz[angle[:, ::2]] - xyz[angle[:, 1:2]]
      directions: arms / norm(arms, axis=2, keepdims=true)
      degrees: arccos(clip(sum(directions[:, 0] * directions[:, 1], axis=1), -1, 1)) * 180 / pi
    result: norm(degrees - angle_param[:, 0]) / sqrt(maximum(1, size(degrees)))
