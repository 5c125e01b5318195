gradpipe: 1
description: Blocks for parallel-beam scans.

blocks:
  remove_stripes:
    help: >-
      Removes from a sinogram the stripes that would make rings, after Vo, Atwood and Drakopoulos (2018). 'sorting'
      sorts each pixel's views, and takes medians across the columns. 'all' first interpolates across pixels that do
      not respond or that fluctuate, and levels stripes of up to 40 columns.
    example: remove_stripes(x=normal(size=[12, 2, 30]), method='all', window=5)
    args:
      x: {help: "[A, Z, U] attenuation", differentiable: false}
      method: {default: "'sorting'", help: "'sorting' or 'all'"}
      window: {default: null, help: "of the median, twice the widest stripe; by default U / 12, from 11 to 21"}
      snr: {default: 3.0, help: "for 'all': by how much a wide stripe's edges must stand out"}
    graph:
      thorough: require(method == 'all', method == 'all' or method == 'sorting', "method is 'sorting' or 'all'")
      views: shape(x)[0]
      narrow: clip(shape(x)[2] // 24 * 2 + 1, 11, 21) if window == null else window // 2 * 2 + 1
      wide: maximum(clip(shape(x)[2] // 6 * 2 + 1, 11, 81), narrow)

      # Second differences over the views are mostly noise, which is alike in neighbouring pixels.
      noise: mean(abs(x[2:] - 2 * x[1:-1] + x[:-2]), axis=0) + 1e-4 * mean(abs(x), axis=[0, 2])[:, None]
      usual_noise: median_filter(noise, wide)
      faulty: noise < usual_noise / 3 or noise > usual_noise * 3
      mended: fill_gaps(where(faulty, nan, x)) if thorough and views > 2 else x

      ordered: sort(mended, axis=0)
      # A wide stripe lies between two jumps that most views share. Its offset is their running sum, less what a wide
      # median keeps, such as the one edge of a holder.
      some: ordered[views // 64::(views + 31) // 32]
      rises: median(some - concatenate([some[..., :1], some[..., :-1]], axis=2), axis=0)
      jumps: rises - median_filter(rises, 7)
      is_edge: abs(jumps) > 4 * snr * median(abs(jumps), axis=1)[:, None]
      level: cumsum(jumps * (is_edge or roll(is_edge, 1, axis=1) or roll(is_edge, -1, axis=1)), axis=1)
      levelled: ordered - (level - median_filter(level, wide)) if thorough else ordered
    result: unsort(median_filter(levelled, narrow), mended, axis=0)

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
      row: clip(arange(padded_sides[0]) - before[0], 0, sides[0] - 1)
      column: clip(arange(padded_sides[1]) - before[1], 0, sides[1] - 1)
      frequency_squared: fftfreq(size(row))[:, None]^2 + fftfreq(size(column))^2
      # It includes the inverse transform's scale, which would otherwise be a pass of its own.
      response: 1 / (1 + (2 * pi * length)^2 * frequency_squared) / size(row) / size(column)
      # The kernel is real, so two views share one complex transform, which takes fewer passes than two real ones.
      views: shape(transmission)[0]
      evened: transmission if views % 2 == 0 else concatenate([transmission, transmission[-1:]])
      twins: reshape(evened, [(views + 1) // 2, -1])
      pixel: row[:, None] * sides[1] + column
      spectra: fft(complex(twins[:, pixel], twins[:, pixel + sides[0] * sides[1]]), axes=[1, 2])
      filtered: ifft(spectra * response, axes=[1, 2], norm='forward')
      inner: filtered[:, None, before[0]:before[0] + sides[0], before[1]:before[1] + sides[1]]
    result: reshape(where([[[true]], [[false]]], real(inner), imag(inner)), [-1, sides[0], sides[1]])[:views]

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
      rise: -across * sin(tilt)
      column: clip(centre + (upright - middle) * tan(tilt) + across * cos(tilt), 0, width - 1)
      row: upright + astype(floor(rise), 'int64')
      top: clip(row, 0, height - 1)
      left: astype(floor(column), 'int64')
      bottom: clip(row + 1, 0, height - 1)
      right: minimum(left + 1, width - 1)
      upper: views[:, top, left] + (views[:, top, right] - views[:, top, left]) * (column - floor(column))
      lower: views[:, bottom, left] + (views[:, bottom, right] - views[:, bottom, left]) * (column - floor(column))
    result: upper + (lower - upper) * (rise - floor(rise))

  widest_gap:
    help: The widest gap between the directions of views, as [its width, the direction in which it ends], in radians.
    example: widest_gap(angles=[0.0, 0.5, 2.0, 3.0, 4.0])
    args:
      angles: {help: "[A], in radians", differentiable: false}
    graph:
      directions: sort(angles % (2 * pi))
      gaps: directions - roll(directions, 1) + 2 * pi * (arange(size(angles)) == 0)
    result: stack([max(gaps), directions[argmax(gaps)]])

  is_full_turn:
    help: Whether angles go all the way round, with no gap wider than three even steps, or 10 to 90 degrees.
    example: is_full_turn(angles=linspace(0, 6, 20))
    args:
      angles: {help: "[A], in radians", differentiable: false}
    result: widest_gap(angles)[0] < clip(6 * pi / size(angles), pi / 18, pi / 2)

  half_padding:
    help: The columns that each edge of a half acquisition lacks, to be as far from the axis as the other.
    example: half_padding(centre=2.2, columns=9)
    args:
      centre: {help: "the axis's column, a constant", differentiable: false}
      columns: {help: of the views, differentiable: false}
    graph:
      to_edges: stack([sum(centre), columns - 1 - sum(centre)])
    result: astype(ceil(max(to_edges) - to_edges), 'int64')

  half_shift:
    help: The columns by which blend_halves moves the axis; 0 if the views are no half acquisition.
    example: half_shift(centre=6.2, columns=9, half_acquisition=true)
    args:
      centre: {help: as for half_padding, differentiable: false}
      columns: {help: likewise, differentiable: false}
      half_acquisition: {help: as for filtered_backprojection, differentiable: false}
    result: half_padding(centre, columns)[0] if half_acquisition else 0

  half_blend:
    help: "[U] weights that fade out the near edge of a half acquisition, so that opposite views sum to 2."
    example: half_blend(centre=2.2, columns=9)
    args:
      centre: {help: as for half_padding, differentiable: false}
      columns: {help: likewise, differentiable: false}
      offset: {default: 0, help: "added to the centre; it may depend on `item`", differentiable: false}
    graph:
      to_edges: stack([sum(centre), columns - 1 - sum(centre)])
      outward: (arange(columns) - centre - offset) * sign(to_edges[1] - to_edges[0])
      overlap: maximum(min(to_edges + sum(offset) * [1, -1]), 0.5)
    result: 1 + sin(pi / 2 * clip(outward / overlap, -1, 1))

  blend_halves:
    help: Fades out the near edge of a half acquisition, so that opposite views sum to 2, and adds its half_padding.
    example: blend_halves(views=normal(size=[5, 2, 9]), centre=2.2)
    args:
      views: {help: "[A, Z, U] attenuation, over a full turn"}
      centre: {help: "the axis's column, a constant", differentiable: false}
      offset: {default: 0, help: "added to the centre; it may depend on `item`", differentiable: false}
    graph:
      columns: shape(views)[2]
    result: pad(views * half_blend(centre, columns, offset), [[0, 0], [0, 0], half_padding(centre, columns)])

  prefers_fourier:
    help: Whether to use project_fourier and its transpose. 'auto' does for 400 views or more, and slices from 512 wide.
    example: prefers_fourier(views=900, side=1024)
    args:
      views: {help: their number, differentiable: false}
      side: {help: of a slice, differentiable: false}
      projector: {default: "'auto'", help: "or 'direct' or 'fourier'"}
    graph:
      is_known: projector == 'auto' or projector == 'direct' or projector == 'fourier'
      is_chosen: projector == 'fourier' or projector == 'auto' and views >= 400 and side >= 512
    result: require(is_chosen, is_known, "projector is 'auto', 'direct' or 'fourier'")

  extrapolate_views:
    help: >-
      Continues each row of a truncated scan for its own width on both sides, as [A, Z, 3 U]. It follows the projection
      of a uniform cylinder that has the edge's value and slope, after Hsieh and others (2004).
    example: extrapolate_views(views=uniform(1, 2, [3, 2, 9]))
    args:
      views: {help: "[A, Z, U] attenuation", differentiable: false}
    graph:
      width: shape(views)[2]
      strip: maximum(width // 24, 2)
      inward: minimum(arange(2 * strip), width - 1)
      # [A, Z, edge, outer or inner strip]
      squares: mean(views[:, :, reshape(stack([inward, width - 1 - inward]), [2, 2, -1])]^2, axis=4)
      # The square of a cylinder's projection falls in proportion to the square of the distance from its middle.
      fall: relu(squares[..., 1] - squares[..., 0]) / (strip * maximum(width - 2 * strip, 1))
      beyond: arange(1, width + 1) * (arange(1, width + 1) + width - 1)
      left: sign(views[..., :1]) * sqrt(relu(views[..., :1]^2 - fall[..., :1] * flip(beyond)))
      right: sign(views[..., -1:]) * sqrt(relu(views[..., -1:]^2 - fall[..., 1:] * beyond))
    result: concatenate([left, views, right], axis=2)

  padded_ramp_filter:
    help: The ramp_filter of views whose edges are first repeated for a quarter of the width, or else extrapolated.
    example: padded_ramp_filter(views=normal(size=[3, 2, 9]), window='hann')
    args:
      views: {help: "[A, Z, U] attenuation"}
      window: {default: "'none'", help: as for ramp_filter}
      truncated: {default: false, help: "use extrapolate_views, which is not linear, for a sample wider than the view"}
    graph:
      width: shape(views)[2]
    result: >-
      ramp_filter(extrapolate_views(views), window=window)[..., width:2 * width] if truncated
      else ramp_filter(views, window=window, padding=width // 4)

  filtered_backprojection:
    help: Slices from a sinogram at any angles. Each view is weighted by its gap, and filtered by padded_ramp_filter.
    example: filtered_backprojection(sinogram=normal(size=[5, 2, 9]), angles=[0.0, 0.5, 2.0, 3.0, 4.0], centre=3.2)
    args:
      sinogram: {help: "[A, Z, U] attenuation"}
      angles: {help: "[A], in radians", differentiable: false}
      centre: {help: "the axis's column; a constant in a half acquisition", differentiable: false}
      window: {default: "'none'", help: as for ramp_filter}
      half_acquisition: {default: false, help: "a full turn about an axis near one edge, whose two halves are blended"}
      side: {default: null, help: "of a slice; by default U, or in a half acquisition twice the way to the far edge"}
      offset: {default: 0, help: "added to the centre; it may depend on `item`"}
      projector: {default: "'auto'", help: as for prefers_fourier}
      truncated: {default: false, help: as for padded_ramp_filter}
    graph:
      weighted: sinogram * view_weights(angles, full_turn=half_acquisition)[:, None, None]
      whole: blend_halves(weighted, centre, offset) if half_acquisition else weighted
      padding: half_shift(centre, shape(sinogram)[2], half_acquisition)
      filtered: padded_ramp_filter(whole, window, truncated)
      length: shape(whole)[2] if side == null else side
      axis: centre + offset + padding
    result: >-
      backproject_fourier(filtered, angles, axis, height=length, width=length)
      if prefers_fourier(size(angles), length, projector) else
      backproject(filtered, angles, centre=axis, height=length, width=length)
