gradpipe: 1
description: Align and reconstruct an electron tilt series in one optimisation, as a tilted K-Planes model.

include: series/contrast

params:
  series: {type: path, default: null, help: "an MRC or TIFF stack, or an HDF5 file with /tilt_series and /tilt_angles"}
  series_dataset:
    {type: string, default: null, help: "the dataset of the images, [views, rows, columns], in any other HDF5 file"}
  angles_dataset: {type: string, default: null, help: "the dataset of the tilt angles, in degrees, in that file"}
  angles_file: {type: path, default: null, help: "a .tlt file, which an MRC or TIFF stack needs"}
  tilt_axis:
    {default: auto, choices: [auto, horizontal, vertical], help: "the tilt axis's rough direction in the images"}
  imaging: {default: auto, choices: [auto, bright_field, dark_field], help: whether the sample is dark or bright}
  background: {type: float, default: null, help: the counts of empty space; found for each view if not given}
  scale:
    type: float
    default: null
    help: "the sample's counts above the background, negative in bright field; found by default"
  pixel_size: {type: float, default: null, min: 0, help: "the images' pixel size, in metres; by default from the file"}
  side: {type: int, default: null, min: 8, help: voxels across the volume; the images' longer side by default}
  rotations: {default: 4, min: 1, help: "the number of rotated sets of three feature planes"}
  channels: {default: 8, min: 1, help: "the features in each plane"}
  decoder:
    {default: linear, choices: [linear, mlp], help: "what turns features into density; mlp has two hidden layers of 64"}
  tv_weight: {default: 0.0, min: 0, help: "the weight of a smoothness penalty on the planes"}
  growths: {default: 0, min: 0, max: 4, help: "how many times the planes double in size, from coarse to fine"}
  iterations: {default: 2000, min: 0, help: "the number of Adam steps, over all sizes of the planes"}
  rays: {default: 4096, min: 1, help: "the batch size: random rays in each step"}
  shards:
    {default: 1, min: 1, help: "parts of a batch, which ranks share; the result depends on this, not on the ranks"}
  hold_out: {default: 0, min: 0, help: "leave out one view in n, and score those; 0 for none"}

inputs:
  images: {file: "${series}", dataset: "${series_dataset}", gaps: true}  # each image must have an angle
  stored_angles: {file: "${series}", dataset: "${angles_dataset}"}
  listed: {file: "${angles_file}"}

variables:
  planes.coarse: {init: "uniform(0.1, 0.5, plane_shape(4))"}
  planes.middle: {init: "uniform(0.1, 0.5, plane_shape(2))"}
  planes.fine: {init: "uniform(0.1, 0.5, plane_shape(1))"}
  q: {init: "0.1 * normal(size=[rotations, 4]) + [0, 0, 0, 1]"}
  linear.weight_0: {init: "0.01 * normal(size=[1, feature_count])"}
  linear.bias_0: {init: 0, shape: [1]}
  mlp.weight_0: {init: "normal(size=[64, feature_count]) * sqrt(2 / feature_count)"}
  mlp.bias_0: {init: 0, shape: [64]}
  mlp.weight_1: {init: "normal(size=[64, 64]) * sqrt(2 / 64)"}
  mlp.bias_1: {init: 0, shape: [64]}
  mlp.weight_2: {init: "0.01 * normal(size=[1, 64])"}
  mlp.bias_2: {init: -2, shape: [1]}
  shifts: {init: 0, shape: "[views, 2]"}
  z3_shared: {init: "90 if is_vertical else 0", shape: [1]}
  baseline: {init: 0, shape: "[views]"} # of a slab: what lies beyond the model
  z3_view: {init: 0, shape: "[views]"}

blocks:
  plane_shape:
    args: [divisor]
    graph:
      nodes: maximum(voxels // (divisor * 2^growths), 2)
    result: "[3 * rotations, nodes, nodes, channels]"

  # Twice the nodes along axis 1, which then becomes axis 2.
  stretched:
    args: [x]
    graph:
      places: linspace(0, shape(x)[1] - 1, 2 * shape(x)[1])
      below: minimum(astype(places, 'int64'), shape(x)[1] - 2)
      share: (places - below)[:, None, None]
    result: transpose(x[:, below] * (1 - share) + x[:, below + 1] * share, [0, 2, 1, 3])

  roughness:
    args: [x]
    result: mean((x[:, 1:] - x[:, :-1])^2) + mean((x[:, :, 1:] - x[:, :, :-1])^2)

  density:
    args: [at]
    graph:
      features: kplanes(at, quaternion(q), planes.coarse, planes.middle, planes.fine)
    result: decode(features, **linear) if decoder == 'linear' else decode(features, **mlp)

  # `chosen` counts the pixels of the listed views.
  observed:
    args: [among, chosen]
    graph:
      seen: among[chosen // (h * w)]
      read: signal_of(reshape(mended, [-1])[seen * (h * w) + chosen % (h * w)])
    result: (read - (contrast.floor[seen] if background == null else background)) / contrast.scale

  residual:
    args: [among, chosen]
    graph:
      pixels: stack([among[chosen // (h * w)], chosen // w % h, chosen % w], axis=1)
      points: reach * rays(pixels, tilt, 0 * tilt, z3_shared + z3_view, shifts - margins, size=n, samples=voxels)
      difference: ray_sum(density(points), points, samples=voxels) - observed(among, chosen)
    result: difference + baseline[pixels[:, 0]] if contrast_survey.is_slab else difference

  neighbours:
    args: [x]
    result: (x[abs(view - 1)] + x[views - 1 - abs(views - 2 - view)]) / 2

graph:
  counts: >-
    zeros([require(1, false, 'param series needs a value: --set series=...'), 1, 1]) if images == null
    else images.data if series_dataset == null else images
  views: shape(counts)[0]
  h: shape(counts)[1]
  w: shape(counts)[2]
  n: maximum(h, w)
  margins: (n - stack([w, h])) / 2
  # The model extends beyond the images, so that it covers what a shifted or turned view sees at its edges.
  reach: 0.8
  voxels: n if side == null else side
  feature_count: 3 * rotations * channels

  degrees: >-
    listed.angles * (180 / pi) if listed != null
    else stored_angles if angles_dataset != null else images.angles * (180 / pi)
  tilt: >-
    require(require(degrees[minimum(view, size(degrees) - 1)], size(degrees) == views,
    'the number of angles differs from the number of images'), max(degrees) - min(degrees) > 2 * pi,
    'the tilt angles are all equal, or span so little that they are radians; give degrees in angles_file')

  # Readers give 1 angstrom where the file has no size. The volume spans the images' longer side.
  stored_spacing: >-
    field(images, 'spacings') if field(images, 'spacings') != null
    else field(images, 'spacing') if field(images, 'spacing') != null else 1
  image_spacing: pixel_size * 1e10 if pixel_size != null else reshape(stored_spacing, [-1])[0]

  view: arange(views)
  left_out: view % hold_out == hold_out // 2 if hold_out > 0 else view < 0
  fitted: compress(not left_out, view)
  scored: compress(left_out, view)
  scored_rays: arange(size(scored) * h * w)
  # A view that is left out starts between its neighbours, and may have as far to go as views jump.
  widest_jump: max(abs(shifts[fitted] - roll(shifts[fitted], 1, axis=0)))

  misfit: mean(residual(fitted, item)^2)
  prior: roughness(planes.coarse) + roughness(planes.middle) + roughness(planes.fine)
  decay: cosine_decay(step, steps)

  along: linspace(-reach, reach, voxels)
  # The model turns about its x axis. Its directions of the volume's x, y and z keep the images' axes, and IMOD's hand.
  volume_axes: "[[0, -1, 0], [1, 0, 0], [0, 0, -1]] if is_vertical else [[1, 0, 0], [0, 1, 0], [0, 0, 1]]"
  sections: >-
    along[:, None] * volume_axes[0] + along[:, None, None] * volume_axes[1] + along[item][:, None, None, None] *
    volume_axes[2]

stages:
  - repeat: growths + 1
    stages:
      - name: fit
        minimize: misfit + tv_weight * prior if tv_weight > 0 else misfit
        optimizer: adam
        items: arange(size(fitted) * h * w)
        batch: rays
        shards: shards
        shuffle: true
        steps: iterations // (growths + 1)
        options: {lr: 0.02 * decay}
        variables:
          planes: {}
          linear: {when: decoder == 'linear'}
          mlp: {when: decoder == 'mlp', lr: 0.001 * decay}
          q: {lr: 0.001 * decay}
          shifts: {lr: 0.1 * decay}
          z3_shared: {lr: 0.25 * decay}
          z3_view: {lr: 0.01 * decay}
          baseline: {when: contrast_survey.is_slab}
      - when: 2 * shape(planes.fine)[1] <= voxels
        assign:
          planes.coarse: stretched(stretched(planes.coarse))
          planes.middle: stretched(stretched(planes.middle))
          planes.fine: stretched(stretched(planes.fine))

  - when: hold_out > 0
    assign:
      shifts: where(left_out[:, None], neighbours(shifts), shifts)
      baseline: where(left_out, neighbours(baseline), baseline)
      z3_view: where(left_out, neighbours(z3_view), z3_view)
  - name: held_out_poses
    when: hold_out > 0
    minimize: mean(residual(scored, item)^2)
    optimizer: adam
    variables:
      shifts: {lr: "maximum(0.02, at_start(widest_jump) / 25) * decay"}
      z3_view: {}
    items: scored_rays
    batch: rays
    shards: shards
    shuffle: true
    steps: 200
    options: {lr: 0.02 * decay}

outputs:
  volume:
    value: >-
      collect(reshape(density(reshape(sections, [-1, 3])), [-1, voxels, voxels]), arange(voxels),
      batch=maximum(2^18 // voxels^2, 1))
    file: volume.mrc
    spacing: image_spacing * (n - 1) / (voxels - 1)
  shifts: shifts
  axis_angles: z3_shared + z3_view
  axis_angle: mean(z3_shared + z3_view)
  held_out_error:
    when: hold_out > 0
    value: >-
      sqrt(collect(sum(residual(scored, item)^2), scored_rays, batch=rays, reduce='sum')
      / collect(sum(observed(scored, item)^2), scored_rays, batch=rays, reduce='sum'))
