gradpipe: 1
description: "Part of the recipes for atomic models: the dictionaries, and the atoms with their riding hydrogens."

params:
  monomers:
    type: path
    default: null
    env: CLIBD_MON
    help: the folder of the CCP4 monomer library; standard residues, water and ions do not need it
  ligands:
    type: paths
    default: null
    help: restraint dictionaries (CIF) that add to the library or override it, separated by commas
  hydrogens:
    default: riding
    choices: [riding, input, none]
    help: riding adds missing hydrogens, input keeps only the model's, and none drops all

inputs:
  library: {file: "${monomers}"}
  dictionary: {file: "${ligands}"}

blocks:
  # Of a value for each of the model's atoms: that for each site, with a hydrogen taking its parent's.
  at_sites:
    args: [x]
    result: x[riders.parent] if rides else x

  # The same, where the model's own hydrogens keep theirs.
  at_own_sites:
    args: [x]
    result: x[riders.source] if rides else x

  # As it is written: the model's own hydrogens are there, and no others.
  at_atoms:
    args: [x]
    result: x[riders.place] if rides else x

graph:
  # The recipe gives `model_xyz`, the atoms' coordinates, and `beam`, the radiation. Only X-rays miss the nuclei.
  nuclei: beam != 'xray'
  rides: hydrogens == 'riding'
  tables: restraint_tables(atoms, library, dictionary, hydrogens=not rides, nuclei=nuclei)
  riders: riding_hydrogens(atoms, library, dictionary, bond=tables.bond, nuclei=nuclei)
  ridden: ride(model_xyz, riders.frame, riders.mix, riders.arm) + riders.offset

  # The sites scatter and repel.
  sites.xyz: concatenate([model_xyz, ridden])[riders.order] if (size(riders.arm) > 0 if rides else false) else model_xyz
  sites.element: riders.element if rides else atoms.element
  sites.bond: riders.bond if rides else tables.bond
  sites.offsets: riders.offsets if rides else atoms.offsets
  sites.is_added: (sites.element != at_own_sites(atoms.element))[:, None]
  sites.ff_a: where(sites.is_added, hydrogen_ff.ff_a, at_own_sites(ff.ff_a))
  sites.ff_b: where(sites.is_added, hydrogen_ff.ff_b, at_own_sites(ff.ff_b))
  ff: form_factors(atoms.element, atoms.deuterium, radiation=beam)
  hydrogen_ff: form_factors([1], radiation=beam)
