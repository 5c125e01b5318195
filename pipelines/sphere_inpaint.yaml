gradpipe: 1
description: >-
  Train a small spherical network to fill the gaps in global fields, or apply trained weights. It trains on the even
  levels and is tested on the odd ones.

params:
  fields: {type: path, help: "a netCDF file of global fields, [..., latitudes, longitudes]; any earlier axes count as levels"}
  names: {type: list, default: null, help: "the variables to fill, all of one shape; by default those that u, v and t name"}
  u: {default: U, help: "the first of three variables; `names` lists any number instead"}
  v: {default: V, help: "the second of three variables; `names` lists any number instead"}
  t: {default: T, help: "the third of three variables; `names` lists any number instead"}
  latitude: {default: lat, help: "the variable that holds the latitudes, in degrees"}
  longitude: {default: lon, help: "the variable that holds the longitudes, in degrees"}
  job:
    type: path
    default: null
    help: to repeat another program's training, an HDF5 file with its /masks, /mean, /std and initial weights (/init)
  weights: {type: path, default: null, help: "trained weights to apply: an earlier result.h5, or any HDF5 file"}
  weights_group: {default: /outputs/weights, help: the HDF5 group that holds the weights}
  iterations: {type: int, default: null, min: 0, help: "training steps; by default 600, or 0 if `weights` is given"}
  rate: {default: 0.01, min: 0, help: "Adam's initial learning rate, which falls linearly to 0"}
  seen: {default: 0.25, min: 0, max: 1, help: the fraction of the points that the network is shown}
  width: {default: 16, min: 2, help: "the channels in each hidden layer of a new network, an even number"}
  reach:
    type: float
    default: null
    min: 0.01
    help: >-
      scales the radius of every filter; by default the value that the weights were trained with, or else the larger of
      1 and 64 / rows

inputs:
  stored_named: {file: "${fields}", dataset: "${names}"}
  stored_u: {file: "${fields}", dataset: "${u}"}
  stored_v: {file: "${fields}", dataset: "${v}"}
  stored_t: {file: "${fields}", dataset: "${t}"}
  latitudes: {file: "${fields}", dataset: "${latitude}"}
  longitudes: {file: "${fields}", dataset: "${longitude}"}
  given: {file: "${job}"}
  trained: {file: "${weights}", dataset: "${weights_group}"}
  earlier: {file: "${weights}"}

variables:
  net:
    init: drawn if weights == null and job == null else stored_net if suits_fields else null

blocks:
  draw:
    args: [dims]
    result: normal(size=dims) / sqrt(dims[1] * dims[2])
  blur:
    args: [x]
    result: disco(x, kernel_shape=[1, 1], theta_cutoff=0.15 * used_reach, **grids)[:, :, 0]
  # x and m are [samples, fields, H, W]; m is 1 where x is seen.
  local_mean:
    args: [x, m]
    result: blur(m * x) / (blur(m) + 1.0e-4)
  predict:
    args: [x, m]
    graph:
      smooth: local_mean(x, m)
      features: concatenate([smooth, 10 * m * (x - smooth), mean(m, axis=1, keepdims=true)], axis=1)
      h1: gelu(disco_conv(features, **net.enc, kernel_shape=[5, 4], theta_cutoff=0.15 * used_reach, **grids))
      h2: >-
        gelu(disco_conv(h1, **net.down, out_shape=coarse, basis='harmonic', kernel_shape=[3, 3], norm='mean',
        theta_cutoff=0.2 * used_reach, **halving))
      h3: h2 + sphere_attention_layer(h2, **net.att, heads=2, theta_cutoff=0.25 * used_reach, **coarse_grids)
      up: disco_conv_transpose(h3, **net.up, out_shape=fine, kernel_shape=[3, 4], theta_cutoff=0.2 * used_reach, **doubling)
    result: smooth + 0.1 * disco_conv(h1 + gelu(up), **net.dec, kernel_shape=[3, 4], theta_cutoff=0.075 * used_reach, **grids)
  # Of each sample, over its hidden points, by area.
  mean_square:
    args: [x, hidden]
    result: sum(area * hidden * x^2, axis=[1, 2, 3]) / maximum(sum(area * hidden, axis=[1, 2, 3]), 1.0e-30)
  error:
    args: [x, known, shown]
    result: mean_square(predict(x, known * shown) - x, known * (1 - shown))
  # Given more points than it was trained with, the network does worse than a local mean. So each draw thins the batch's
  # points to the density of training, and the predictions are averaged.
  add_draw:
    args: [total, draw]
    graph:
      kept: uniform(size=fine, key=draw) * cover < density
    result: total + predict(samples[item], valid[item] * kept)
  # A smooth field [..., H, W]: the mean of x's known values, weighted by the inverse fourth power of their distance.
  distant_mean:
    args: [x, known]
    graph:
      cells: regrid(where(known, x, nan), globe.lat, globe.lon, shape=[24, 48], grid='legendre_gauss')
      rings: sphere_grid(grid='legendre_gauss', nlat=24, nlon=48)
      radius: sin(rings.colat)[:, None]
      height: cos(rings.colat)[:, None] * ones([48])
      places: reshape(stack([radius * cos(rings.lon), radius * sin(rings.lon), height]), [3, -1])
      closeness: (1.02 - matmul(transpose(places), places))^-2
      amounts: reshape(cells.cover * rings.weight[:, None], [-1, 24 * 48])
      sums: matmul(amounts * reshape(cells.field, shape(amounts)), closeness)
      means: reshape(sums / maximum(matmul(amounts, closeness), 1.0e-30), shape(cells.field))
    result: isht(sht(means, grid='legendre_gauss', lmax=minimum(24, min(fine) // 2)), shape=fine, grid=grid)
  by_area:
    args: [x, known]
    result: sum(area * known * x, axis=[2, 3], keepdims=true) / maximum(sum(area * known, axis=[2, 3], keepdims=true), 1.0e-30)

graph:
  drawn.enc.weight: draw([width, 2 * field_count + 1, 9])
  drawn.enc.bias: zeros([width])
  drawn.down.weight: draw([width, width, 9])
  drawn.down.bias: zeros([width])
  drawn.att.q_weights: draw([width, width, 1, 1])
  drawn.att.k_weights: draw([width, width, 1, 1])
  drawn.att.v_weights: draw([width, width, 1, 1])
  drawn.att.proj_weights: draw([width, width, 1, 1])
  drawn.att.q_bias: zeros([width])
  drawn.att.k_bias: zeros([width])
  drawn.att.v_bias: zeros([width])
  drawn.att.proj_bias: zeros([width])
  drawn.up.weight: draw([width, width, 5])
  drawn.up.bias: zeros([width])
  drawn.dec.weight: draw([field_count, width, 5])
  drawn.dec.bias: zeros([field_count])

  stored_net: trained if weights != null else given.init
  stored_count: shape(stored_net.dec.weight)[0]
  # The message takes its number from the count of failures.
  suits_fields: >-
    require(true, full([stored_count], stored_count == field_count),
    'the weights are for {} field(s); list as many in names, in the order of their training')

  earlier_outputs: null if weights == null else field(earlier, 'outputs')
  trained_reach: null if earlier_outputs == null else field(earlier_outputs, 'reach')
  new_reach: maximum(1.0, 64 / fine[0]) if weights == null and job == null else 1.0
  used_reach: reach if reach != null else trained_reach if trained_reach != null else new_reach

  stored: stack([stored_u, stored_v, stored_t] if names == null else stored_named, axis=-3)
  by_level: reshape(stored, [-1, shape(stored)[-3], shape(stored)[-2], shape(stored)[-1]])
  globe: sphere_field(by_level, latitudes, longitudes)
  field_count: shape(globe.field)[1]
  valid: 1.0 * globe.valid
  levels: shape(globe.field)[0]
  fine: shape(globe.field)[2:]
  coarse: "[(fine[0] + 1) // 2, fine[1] // 2 if fine[1] % 2 == 0 else fine[1]]"
  grid: globe.grid
  area: sphere_grid(grid=grid, nlat=fine[0], nlon=fine[1]).weight[:, None]

  # Whatever the fields' grid, the network's coarse one is Gaussian, whose rows are evenly spread.
  grids.grid_in: grid
  grids.grid_out: grid
  halving.grid_in: grid
  halving.grid_out: "'legendre_gauss'"
  coarse_grids.grid_in: halving.grid_out
  coarse_grids.grid_out: halving.grid_out
  doubling.grid_in: halving.grid_out
  doubling.grid_out: grid

  centre: by_area(globe.field, valid) if job == null else given.mean[:, :, None, None]
  spread: sqrt(by_area((globe.field - centre)^2, valid)) if job == null else given.std[:, :, None, None]
  samples: valid * (globe.field - centre) / where(spread > 0, spread, 1)

  # The first 32 masks are for training, and the rest for the test.
  masks: 1.0 * (uniform(size=[39, 1, fine[0], fine[1]]) < seen if job == null else given.masks)
  length: iterations if iterations != null else 600 if weights == null else 0
  level: 2 * (step % ((levels + 1) // 2))
  loss: error(samples[level][None], valid[level][None], masks[step % 32][None])[0]

  tested: arange(1, levels, 2) if levels > 1 else arange(1)
  batch_mask: masks[32 + item // 2 % (shape(masks)[0] - 32)]
  test_shown: valid[item] * batch_mask
  test_errors: collect(error(samples[item], valid[item], batch_mask), tested, 8)
  baseline_errors: >-
    collect(mean_square(local_mean(samples[item], test_shown) - samples[item], valid[item] - test_shown), tested, 8)

  # The fraction of each point's neighbourhood that has values, and the fraction that training showed.
  cover: blur(valid[item])
  density: seen * (by_area(cover, valid[item]) if length > 0 else 1)
  draws: 8
  # Deep inside a gap the network sees next to nothing, and what it gives there is meaningless.
  too_far: not globe.valid[item] and cover <= density / 8
  network_guess: fold(add_draw, zeros_like(cover), arange(draws)) / draws
  guess: >-
    tally(where(too_far, distant_mean(samples[item], globe.valid[item]), network_guess), too_far,
    '{} missing values are beyond the reach of the network, and take a mean of the data weighted by nearness')
  # At the edge of a wide gap the network extrapolates, so it is kept within the range of each level's data.
  lowest: min(samples[item], axis=[2, 3], keepdims=true)
  highest: max(samples[item], axis=[2, 3], keepdims=true)
  gaps_filled: where(globe.valid[item], globe.field[item], clip(guess, lowest, highest) * spread[item] + centre[item])
  # A file without gaps shows what the network makes of the test's masks.
  test_filled: where(test_shown > 0, globe.field[item], predict(samples[item], test_shown) * spread[item] + centre[item])
  filled: collect(gaps_filled if min(valid) == 0 else test_filled, arange(levels), 8)

  # Named fields that have no levels are written with none, and one field has no axis that counts the fields.
  has_levels: true if names == null else len(shape(stored)) > 3
  by_field: transpose(filled, [1, 0, 2, 3]) if has_levels else filled[0]

stages:
  - name: train
    when: length > 0
    minimize: loss
    optimizer: adam
    options:
      lr: rate * (1 - step / steps)
    steps: length

outputs:
  reach: >-
    used_reach if trained_reach == null else require(used_reach, abs(trained_reach / used_reach - 1) < 1e-6,
    'the weights were trained with another reach; leave reach unset')
  held_out_error: sqrt(mean(test_errors))
  local_mean_error: sqrt(mean(baseline_errors))
  weights: {value: net, show: none}
  filled:
    value: by_field if field_count > 1 else by_field[0]
    show: map
    file: filled.nc
    like: globe
    variables: "['U', 'V', 'T'] if names == null else names"
    dimensions: "['level'] if has_levels else null"
