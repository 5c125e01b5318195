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

  median:
    help: The middle element in order, or the mean of the middle two.
    example: median(x=normal(size=[3, 4]), axis=1)
    args:
      x: {help: a real tensor}
      axis: {default: null, help: by default x is flattened}
    graph:
      along: 0 if axis == null else axis
      ordered: sort(reshape(x, [-1]) if axis == null else x, axis=along)
      count: shape(ordered)[along]
    result: take(ordered, (count - 1) // 2, axis=along) / 2 + take(ordered, count // 2, axis=along) / 2

  fast_length:
    help: A length of at least n, and under a quarter more, at which FFTs are quick.
    example: fast_length(n=1300)
    args:
      n: {help: a whole number, differentiable: false}
    graph:
      lengths: 2^arange(40)[:, None] * [4, 5, 6, 7, 9]
    result: min(where(lengths >= n, lengths, max(lengths)))
