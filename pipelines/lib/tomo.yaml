gradpipe: 1
description: Blocks for parallel-beam scans.

blocks:
  remove_stripes:
    help: >-
      Removes from a sinogram the stripes that would make rings, after Vo, Atwood and Drakopoulos (2018). 'sorting' sorts
      each pixel's views, and takes medians across the columns. 'all' first interpolates across pixels that do not
      respond or that fluctuate, and across wide stripes.
    example: remove_stripes(x=normal(size=[12, 2, 30]), method='all', window=5)
    args:
      x: {help: "[A, Z, U] attenuation", differentiable: false}
      method: {default: "'sorting'", help: "'sorting' or 'all'"}
      window: {default: 21, help: "of the median, in columns; odd. Stripes of under half its width go"}
      snr: {default: 3.0, help: "for 'all': by how much a wide stripe must stand out"}
    graph:
      thorough: require(method == 'all', method == 'all' or method == 'sorting', "method is 'sorting' or 'all'")
      views: shape(x)[0]
      wide: clip(shape(x)[2] // 6 * 2 + 1, window, 81)

      # Second differences over the views are mostly noise, which is alike in neighbouring pixels.
      noise: mean(abs(x[2:] - 2 * x[1:-1] + x[:-2]), axis=0) + 1e-4 * mean(abs(x), axis=[0, 2])[:, None]
      usual_noise: median_filter(noise, wide)
      faulty: noise < usual_noise / 3 or noise > usual_noise * 3
      mended: fill_gaps(where(faulty, nan, x)) if thorough and views > 2 else x

      ordered: sort(mended, axis=0)
      profile: mean(ordered[views // 20:views - views // 20], axis=0)
      offset: profile - median_filter(profile, wide)
      # A stripe stands out from the other columns, and has a sharp edge, as the sample's own bulges do not.
      stands_out: abs(offset) > 2 * (1 + snr) * median(abs(offset), axis=1)[:, None] + 1e-4 * abs(profile)
      jumps: abs(offset - roll(offset, 1, axis=1))
      reach: (arange(shape(x)[2])[:, None] + arange(-(wide // 2), wide // 2 + 1)) % shape(x)[2]
      striped: stands_out and max(jumps[:, reach], axis=2) > max(abs(offset)[:, reach], axis=2) / 3
      widened: striped or roll(striped, 1, axis=1) or roll(striped, -1, axis=1)
      levelled: fill_gaps(where(widened and not min(widened, axis=1)[:, None], nan, ordered)) if thorough else ordered
    result: unsort(median_filter(levelled, window), mended, axis=0)

  paganin_length:
    help: How far Paganin's filter blurs, in pixels. Its kernel falls by a factor e in this length.
    example: paganin_length(delta_beta=100.0, energy=20.0, distance=0.1, pixel_size=1e-6)
    args:
      delta_beta: {help: "the sample's ratio of refraction to absorption", differentiable: false}
      energy: {help: in keV, differentiable: false}
      distance: {help: "from the sample to the detector, in metres", differentiable: false}
      pixel_size: {help: in metres, differentiable: false}
    graph:
      wavelength: 1.239842e-9 / energy
    result: sqrt(wavelength * distance * delta_beta / (4 * pi)) / pixel_size

  paganin:
    help: >-
      Phase retrieval for a sample of one material, by Paganin and others (2002). Minus the logarithm of the result is
      the attenuation.
    example: paganin(transmission=uniform(size=[2, 5, 6]), delta_beta=2.0, energy=20.0, distance=0.1, pixel_size=1e-6)
    args:
      transmission: {help: "[A, Z, U]"}
      delta_beta: {help: as for paganin_length, differentiable: false}
      energy: {help: likewise, differentiable: false}
      distance: {help: likewise, differentiable: false}
      pixel_size: {help: likewise, differentiable: false}
      padding: {default: null, help: "[rows, columns]: the least repeats of each edge; 5 paganin_length by default"}
    graph:
      length: paganin_length(delta_beta, energy, distance, pixel_size)
      sides: shape(transmission)[1:]
      least: astype(ceil(5 * length * ones([2])), 'int64') if padding == null else padding
      padded_sides: stack([fast_length(sides[0] + 2 * least[0]), fast_length(sides[1] + 2 * least[1])])
      before: (padded_sides - sides) // 2
      after: padded_sides - sides - before
      padded: pad(transmission, [[0, 0], [before[0], after[0]], [before[1], after[1]]], mode='edge')
      frequency_squared: fftfreq(padded_sides[0])[:, None]^2 + rfftfreq(padded_sides[1])^2
      response: 1 / (1 + (2 * pi * length)^2 * frequency_squared)
      filtered: irfft(rfft(padded, axes=[1, 2]) * response, s=padded_sides, axes=[1, 2])
    result: filtered[:, before[0]:before[0] + sides[0], before[1]:before[1] + sides[1]]

  straighten_axis:
    help: >-
      Resamples views, bilinearly, so that a tilted rotation axis stands upright. Each row becomes the line at right
      angles to the axis that meets it in that row. Edges are repeated.
    example: straighten_axis(views=normal(size=[2, 5, 6]), tilt=0.1, centre=2.2, middle=2.0)
    args:
      views: {help: "[A, Z, U]"}
      tilt: {help: "in radians, as from find_axis", differentiable: false}
      centre: {help: "the axis's column: before, in the row `middle`; after, in all", differentiable: false}
      middle: {help: "a row, which may lie between or beyond these", differentiable: false}
    graph:
      height: shape(views)[1]
      width: shape(views)[2]
      across: arange(width) - centre
      upright: arange(height)[:, None]
      row: clip(upright - across * sin(tilt), 0, height - 1)
      column: clip(centre + (upright - middle) * tan(tilt) + across * cos(tilt), 0, width - 1)
      top: astype(floor(row), 'int64')
      left: astype(floor(column), 'int64')
      bottom: minimum(top + 1, height - 1)
      right: minimum(left + 1, width - 1)
      upper: views[:, top, left] + (views[:, top, right] - views[:, top, left]) * (column - floor(column))
      lower: views[:, bottom, left] + (views[:, bottom, right] - views[:, bottom, left]) * (column - floor(column))
    result: upper + (lower - upper) * (row - floor(row))

  find_air:
    help: >-
      Whether the left and the right edge of a scan see only air, and what attenuation they read. An edge is air if it
      is steady from view to view, and flat. The fields are `is_air` and `level`, of shape [2], and `contrast`.
    example: find_air(attenuation=pad(uniform(size=[6, 2, 9]), [[0, 0], [0, 0], [5, 5]]) + 0.1).level
    args:
      attenuation: {help: "[A, Z, U]; a few views are enough", differentiable: false}
    graph:
      width: shape(attenuation)[2]
      strip: maximum(width // 40, 2)
      inward: minimum(arange(2 * strip), width - 1)
      # [A, edge, outer or inner]. A stage may fill some rows from edge to edge.
      strips: median(mean(attenuation[:, :, reshape(stack([inward, width - 1 - inward]), [2, 2, -1])], axis=4), axis=1)
      found.level: mean(strips[..., 0], axis=0)
      found.contrast: max(mean(attenuation, axis=0)) - min(found.level)
      slopes: (strips[..., 1] - strips[..., 0]) / strip
      beam_slope: (found.level[1] - found.level[0]) / width * [1, -1]
      slope: minimum(abs(mean(slopes, axis=0)), abs(mean(slopes, axis=0) - beam_slope))
      slope_error: std(slopes, axis=0) / sqrt(shape(attenuation)[0])
      flat: slope < found.contrast / (4 * width) + 3 * slope_error
      steady: std(strips[..., 0], axis=0) < found.contrast / 10
      found.is_air: flat and steady and found.level < min(found.level) + found.contrast / 2
    result: found

  filtered_backprojection:
    help: >-
      Slices from a sinogram at any angles. Each view is weighted by its gap, and the edges are repeated for a quarter of
      the width, for a sample that is wider than the view.
    example: filtered_backprojection(sinogram=normal(size=[5, 2, 9]), angles=[0.0, 0.5, 2.0, 3.0, 4.0], centre=3.2)
    args:
      sinogram: {help: "[A, Z, U] attenuation"}
      angles: {help: "[A], in radians", differentiable: false}
      centre: {help: the axis's column, differentiable: false}
      window: {default: "'none'", help: as for ramp_filter}
      half_acquisition: {default: false, help: "a full turn about an axis near one edge, whose two halves are blended"}
      side: {default: null, help: "of a slice; by default U, or in a half acquisition twice the way to the far edge"}
    graph:
      last: shape(sinogram)[2] - 1
      to_edges: stack([sum(centre), last - sum(centre)])
      # What each edge lacks to be as far from the axis as the other.
      lacking: astype(ceil(max(to_edges) - to_edges), 'int64') if half_acquisition else [0, 0]
      outward: (arange(last + 1) - centre) * sign(to_edges[1] - to_edges[0])
      blend: 1 + sin(pi / 2 * clip(outward / maximum(min(to_edges), 0.5), -1, 1))
      weighted: sinogram * view_weights(angles, full_turn=half_acquisition)[:, None, None]
      whole: pad(weighted * blend, [[0, 0], [0, 0], lacking]) if half_acquisition else weighted
      filtered: ramp_filter(whole, window=window, padding=shape(whole)[2] // 4)
      length: shape(whole)[2] if side == null else side
    result: backproject(filtered, angles, centre=centre + lacking[0], height=length, width=length)
