gradpipe: 1
description: The image that the methods in this folder recover, and the instruments that see it.

params:
  side: {default: 48, min: 8, help: pixels across the image}
  views: {default: 24, min: 1, help: over half a turn}

blocks:
  blur: {args: [u], result: "conv(u, psf, padding=2)"}

graph:
  across: linspace(-1, 1, side)
  down: across[None, :, None]
  truth: 0.1 + 1.0 * (across^2 + down^2 < 0.6) + 1.0 * (abs(across - 0.2) < 0.25 and abs(down) < 0.2)  # [1, Y, X]
  angles: arange(views) * pi / views
  bell: exp(-(arange(5) - 2)^2 / 2)
  psf: reshape(bell[:, None] * bell / sum(bell)^2, [1, 1, 5, 5])
