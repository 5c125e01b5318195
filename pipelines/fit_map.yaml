gradpipe: 1
description: Dock a model into a cryo-EM map by an exhaustive search, with PowerFit's score and files.

params:
  map: {type: path, help: "the map, as an MRC or CCP4 file"}
  model: {type: path, each: true, help: "the atomic model, as a PDB or mmCIF file; or several, separated by commas"}
  resolution: {type: float, min: 0.1, help: "the resolution of the map, in angstroms"}
  angle: {default: 10.0, min: 0.1, help: "the step between the rotations that are tried, in degrees"}
  laplace: {default: true, help: "apply a Laplace filter to the map and the model, which sharpens the score"}
  core_weighted: {default: true, help: give the model's core more weight than its surface}
  models_out: {default: 10, min: 0, help: the number of best fits to write as models}
  chains: {type: list, default: null, help: the chains of the model to use; all by default}
  polish: {default: false, help: "optimise the best poses continuously, and merge those that coincide"}
  polished: {default: 50, min: 1, help: the number of poses to polish; at least models_out are polished}
  resample: {default: true, help: "resample the map on a coarser grid, if its resolution allows"}
  resampling_rate: {default: 2.0, min: 0.1, help: "the sampling of that grid, as a multiple of the Nyquist rate"}
  trim: {default: true, help: crop the map to the box that holds its density}
  trim_cutoff:
    type: float
    default: null
    help: the map value above which trim keeps a voxel; a tenth of the maximum by default
  centre_in_density:
    type: bool
    default: null
    help: >-
      consider only places where the model's centre lies in density, as PowerFit does; by default, if the model's own
      density is high there
  delimiter:
    type: string
    default: null
    help: the text between the columns of solutions.out; aligned columns by default

inputs:
  density: {file: "${map}"}
  atoms: {file: "${model}", chains: chains, tls: false}

variables:
  # A turn and a shift from each pose found, both in voxels that a typical atom moves.
  moves: {init: 0, shape: "[shape(rough)[0], 6]"}

blocks:
  filtered:
    args: [x]
    graph:
      neighbours: roll(x, 1, 0) + roll(x, -1, 0) + roll(x, 1, 1) + roll(x, -1, 1) + roll(x, 1, 2) + roll(x, -1, 2)
    result: neighbours - 6 * x if laplace else x

graph:
  searched_map: density.data
  searched_resolution: resolution
  prepared:
    op: map_prepare
    map: searched_map
    spacing: density.spacing
    origin: density.origin
    resolution: searched_resolution
    resample: resample
    resampling_rate: resampling_rate
    trim: trim
    trim_cutoff: trim_cutoff

  # The model and its mask, which reaches 5 angstroms further, must have room to turn.
  centred: atoms.xyz - mean(atoms.xyz, axis=0)
  grid: >-
    map_prepare(**prepared, resolution=searched_resolution, resample=false, trim=false,
    radius=max(norm(centred, axis=1)) + 5)
  sides: shape(grid.map)
  probe:
    op: model_template
    coords: atoms.xyz
    weights: atoms.element
    radii: atoms.radius
    shape: sides
    spacing: grid.spacing[0]
    resolution: searched_resolution
  mask: core_weights(probe.mask) if core_weighted else probe.mask
  rotations: rotation_set(angle=angle)
  has_dense_centre: >-
    probe.template[0, 0, 0] > 0.4 * max(probe.template) if centre_in_density == null else centre_in_density
  best: >-
    lcc_search(grid.map, probe.template, mask, rotations, laplace=laplace,
    threshold=0.05 if has_dense_centre else -1.0e30)

  # A centre that lies in a cavity, or between helices, need only be near density: within the mask's reach of the atom
  # nearest to it.
  sought.dense: grid.map > 0.05 * max(grid.map)
  sought.offsets: >-
    (fftfreq(sides[0])[:, None, None] * sides[0])^2 + (fftfreq(sides[1])[:, None] * sides[1])^2 +
    (fftfreq(sides[2]) * sides[2])^2
  sought.ball: sought.offsets <= ((min(norm(centred, axis=1)) + 5) / grid.spacing)^2
  sought.near: irfft(rfft(astype(sought.dense, 'float64')) * rfft(astype(sought.ball, 'float64')), s=sides) > 0.5
  scores: best.score if has_dense_centre else where(sought.near, best.score, 0)
  found: peak_list(scores, best.index, rotations, grid.spacing, grid.origin, probe.z_sigma)

  # Polishing maximises the same score, with the template left as it is and the map read under it. The map is first
  # made twice as fine, so that reading between voxels favours no place.
  polishes: shape(found)[0] > 0 if polish else false
  rough: found[:maximum(polished, models_out)]
  inside: arange(size(mask))[reshape(mask, [-1]) > 0]
  voxels: stack([inside % sides[2], inside // sides[2] % sides[1], inside // (sides[1] * sides[2])], axis=1)
  arms: astype((voxels + flip(sides) // 2) % flip(sides) - flip(sides) // 2, 'float32')
  weights: take(mask, inside)
  weighted: take(filtered(probe.template), inside) * weights
  pattern: weights * (weighted - mean(weighted)) / std(weighted)
  fine: real(ifft(ifftshift(pad(fftshift(fft(filtered(grid.map))), stack([sides - sides // 2, sides // 2], axis=1)))))
  half_turns: moves[:, :3] / (2 * sqrt(mean(sum(arms^2, axis=1))))
  turns: quaternion(pad(half_turns, [[0, 0], [0, 1]], constant_values=1)) @ reshape(rough[:, 6:], [-1, 3, 3])
  places: (rough[:, 3:6] - grid.origin) / grid.spacing + moves[:, 3:]
  under: interpolate(fine / max(abs(fine)), 2 * (places[:, None] + arms @ transpose(turns, [0, 2, 1])))
  cc: sum(pattern * under, axis=1) / size(inside) / maximum(std(weights * under, axis=1), 1.0e-12)
  fisher: log((1 + cc) / maximum(1 - cc, 1.0e-7)) / 2
  smooth: >-
    concatenate([stack([cc, fisher, fisher / probe.z_sigma], axis=1), grid.origin + grid.spacing * places,
    reshape(turns, [-1, 9])], axis=1)
  ranked: smooth[argsort(-cc)]
  coincide: >-
    norm(ranked[:, None, 3:6] - ranked[:, 3:6], axis=2) < grid.spacing / 2 and
    ranked[:, 6:] @ transpose(ranked[:, 6:]) > 2.99
  distinct: at_start(argmax(coincide, axis=1) == arange(shape(rough)[0]))

  solutions: concatenate([ranked[distinct], found[shape(rough)[0]:]]) if polishes else found
  written: solutions[:models_out]
  placed: centred @ transpose(reshape(written[:, 6:], [-1, 3, 3]), [0, 2, 1]) + written[:, None, 3:6]

stages:
  - {name: polish, when: polishes, minimize: -sum(cc), variables: [moves], optimizer: lbfgs, steps: 60,
     options: {tolerance_change: 1.0e-6}}

outputs:
  score: {value: scores, file: lcc.mrc, spacing: grid.spacing, origin: grid.origin}
  solutions:
    value: solutions
    file: solutions.out
    delimiter: delimiter
    show: table
    headings: "['cc', 'Fish-z', 'rel-z', 'x', 'y', 'z', 'a11', 'a12', 'a13', 'a21', 'a22', 'a23', 'a31', 'a32', 'a33']"
  fits: &fits
    value: placed
    # U would point the wrong way in a model that has turned.
    b: atoms.b + 8 * pi^2 * mean(atoms.u[:, :3], axis=1)
    u: 0 * atoms.u
    file: "fit_#.pdb"
    like: atoms
    when: atoms.fits_pdb
    show: none
  fits_as_cif: {<<: *fits, file: "fit_#.cif", when: not atoms.fits_pdb}
  count: shape(solutions)[0]
  best_cc: {value: "solutions[0, 0]", when: "shape(solutions)[0] > 0"}
