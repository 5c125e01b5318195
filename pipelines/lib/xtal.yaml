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
      unweighted: where([true, false], bond_param, 1)
    result: sqrt(2 * geometry_restraints(xyz, bond=bond, bond_param=unweighted).loss / maximum(1, shape(bond)[0]))

  rms_angle_error:
    help: The r.m.s. distance of bond angles from their ideals, in degrees.
    example: rms_angle_error(xyz=normal(size=[3, 3]), angle=[[0, 1, 2]], angle_param=[[109.5, 2]])
    args:
      xyz: {help: "[N, 3]"}
      angle: {help: as for geometry_restraints}
      angle_param: {help: likewise}
    graph:
      unweighted: where([true, false], angle_param, 1)
    result: sqrt(2 * geometry_restraints(xyz, angle=angle, angle_param=unweighted).loss / maximum(1, shape(angle)[0]))
