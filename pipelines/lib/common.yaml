gradpipe: 1
description: Blocks that any recipe or script can call like an op.

blocks:
  cosine_decay:
    help: Falls from 1 at step 0 to 0 at the last, along half a cosine. Multiply a learning rate by it.
    example: cosine_decay(position=uniform(0, 9, [3]), length=10.0)
    args:
      position: {help: usually step}
      length: {help: usually steps}
    result: (1 + cos(pi * position / length)) / 2

  relative_error:
    help: norm(x - reference) / norm(reference).
    example: relative_error(x=normal(size=[3, 4]), reference=normal(size=[3, 4]))
    args:
      x: {help: a tensor}
      reference: {help: what it should be}
    result: norm(x - reference) / norm(reference)

  huber:
    help: The Huber loss of each element. It is x^2 / 2 up to delta, and grows linearly beyond.
    example: huber(x=normal(size=[3, 4]), delta=0.5)
    args:
      x: {help: "residuals, real or complex"}
      delta: {default: 1.0, help: where the loss turns linear}
    result: where(abs(x) <= delta, abs2(x) / 2, delta * (abs(x) - delta / 2))

  soft_threshold:
    help: Moves each element towards 0 by the threshold, and no further. It is the proximal step of the L1 norm.
    example: soft_threshold(x=normal(size=[3, 4]), threshold=0.5)
    args:
      x: {help: "a tensor, real or complex"}
      threshold: {help: at least 0}
    result: sign(x) * relu(abs(x) - threshold)

  interpolate:
    help: Reads a periodic volume between its voxels, trilinearly.
    example: interpolate(volume=normal(size=[3, 4, 5]), points=uniform(-9, 9, [2, 6, 3]))
    args:
      volume: {help: "[Z, Y, X]"}
      points: {help: "[..., 3]: (x, y, z), in voxels"}
    graph:
      below: floor(points)
      sides: "[0, 1]"
      places: (astype(below, 'int64')[..., None] + sides) % flip(shape(volume))[:, None]
      shares: where(sides == 1, (points - below)[..., None], 1 - (points - below)[..., None])
      rows: places[..., 2, :, None, None] * shape(volume)[1] + places[..., 1, None, :, None]
      corners: take(volume, rows * shape(volume)[2] + places[..., 0, None, None, :])
      weights: shares[..., 2, :, None, None] * shares[..., 1, None, :, None] * shares[..., 0, None, None, :]
    result: sum(corners * weights, axis=[-3, -2, -1])

  interp:
    help: The piecewise linear function through the points (xp, fp), at x.
    example: interp(x=uniform(-1, 3, [2, 4]), xp=linspace(0, 2, 3), fp=normal(size=[3]))
    args:
      x: {help: a real tensor}
      xp: {help: "[N], real and ascending"}
      fp: {help: "[N], real or complex"}
      left: {default: null, help: "the result below xp[0]; fp[0] by default"}
      right: {default: null, help: "the result above xp[-1]; fp[-1] by default"}
      period: {default: null, help: "of x and xp, which may then come in any order; left and right are ignored"}
    graph:
      fits: size(shape(xp)) == 1 and size(shape(fp)) == 1 and size(xp) == size(fp) and size(xp) > 0
      given: require(reshape(xp, [-1]), fits, "interp needs 'xp' and 'fp' to be vectors of one length")
      turn: require(abs(period), period != 0, "interp's 'period' cannot be 0")
      # Once round in order, with one more knot from the turn before and one from the turn after.
      laps: arange(-1, size(xp) + 1)
      order: argsort(given % turn)[laps % size(xp)]
      listed: given if period == null else (given % turn)[order] + laps // size(xp) * turn
      heights: fp if period == null else fp[order]
      at: x if period == null else x % turn
      knots: >-
        require(listed, listed[1:] >= listed[:-1],
        "interp needs 'xp' to ascend, but it falls or is NaN in {} places; order it and 'fp' by argsort(xp)")
      lower: clip(searchsorted(knots, at, side='right') - 1, 0, maximum(size(knots) - 2, 0))
      upper: minimum(lower + 1, size(knots) - 1)
      width: knots[upper] - knots[lower]
      is_left: at < knots[0]
      is_right: at > knots[-1]
      # Points outside are moved to a knot, lest an infinite one spoil the gradients.
      offset: where(is_left or is_right, knots[lower], at) - knots[lower]
      share: where(width > 0, offset / where(width > 0, width, 1), 1 + offset)
      blend: (1 - share) * heights[lower] + share * heights[upper]
      # On a knot, a neighbour that is not finite does not count.
      inside: >-
        where(share == 0 and not isfinite(blend), heights[lower],
        where(share == 1 and not isfinite(blend), heights[upper], blend))
    result: >-
      where(is_left, heights[0] if left == null else left,
      where(is_right, heights[-1] if right == null else right, inside))

  median:
    help: The middle element in order, or the mean of the middle two. It is NaN if any element is.
    example: median(x=normal(size=[3, 4]), axis=1)
    args:
      x: {help: a real tensor}
      axis: {default: null, help: the axis or axes to reduce; all by default}
      keepdims: {default: false, help: "keep the reduced axes, with length 1"}
    graph:
      axes: arange(size(shape(x)))
      is_reduced: max(axes[:, None] == axes[reshape(axis, [-1])], axis=1)
      kept: shape(sum(x, axis=axis))
      # Several axes are moved to the end, and merged.
      is_one_axis: false if axis == null else size(shape(axis)) == 0
      lines: >-
        reshape(x, [-1]) if axis == null else x if is_one_axis
        else reshape(transpose(x, argsort(is_reduced)), concatenate([kept, [-1]]))
      along: axis if is_one_axis else -1
      ordered: sort(lines, axis=along)
      count: shape(ordered)[along]
      last: take(ordered, count - 1, axis=along)
      middle: take(ordered, (count - 1) // 2, axis=along) / 2 + take(ordered, count // 2, axis=along) / 2
      found: where(last == last, middle, nan)
    result: reshape(found, shape(sum(x, axis=axis, keepdims=true))) if keepdims else found

  fast_length:
    help: A length of at least n, and under a quarter more, at which FFTs are quick.
    example: fast_length(n=1300)
    args:
      n: {help: a whole number, differentiable: false}
    graph:
      lengths: 2^arange(40)[:, None] * [4, 5, 6, 7, 9]
    result: min(where(lengths >= n, lengths, max(lengths)))
