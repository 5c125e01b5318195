gradpipe: 1
description: Simulate a noisy X-ray scan of a phantom with an off-centre axis, and reconstruct it from half the views.

include: tomo_tv

params:
  side: {default: 96, min: 16, help: voxels across a slice}
  slices: {default: 12, min: 2}
  views: {default: 60, min: 6}
  photons: {default: 20000.0, min: 1, help: counted in a pixel that sees only air}
  every: 2
  weight: 0.15
  lr: 0.01
  iterations: 300

blocks:
  # A row holds an ellipsoid's centre (x, y, z), its half-axes and its density.
  add_ellipsoid:
    args: [so_far, row]
    graph:
      reach: ((x - row[0]) / row[3])^2 + ((y - row[1]) / row[4])^2 + ((z - row[2]) / row[5])^2
    result: so_far + row[6] * (reach <= 1)

graph:
  x: linspace(-1, 1, side)
  y: x[:, None]
  z: linspace(-0.5, 0.5, slices)[:, None, None]
  ellipsoids:
    - [0.0, 0.0, 0.0, 0.7, 0.85, 2.0, 1.0]
    - [0.0, 0.0, 0.0, 0.6, 0.75, 1.8, -0.6]
    - [0.25, 0.1, 0.1, 0.15, 0.35, 0.9, -0.3]
    - [-0.25, -0.3, -0.1, 0.2, 0.2, 0.7, 0.5]
    - [-0.1, 0.45, 0.0, 0.12, 0.1, 0.5, 0.7]
  phantom: fold(add_ellipsoid, 0, ellipsoids) * 2 / side
  true_centre: (side - 1) / 2 + 1.7

  # These take the place of the file that tomo_tv would read.
  tomo.angles: linspace(0, pi, views, endpoint=false)
  tomo.data: poisson(photons * exp(-project(phantom, tomo.angles, centre=true_centre)) + 100)
  tomo.flats: poisson(photons + 100, size=[20, slices, side])
  tomo.darks: poisson(100, size=[20, slices, side])
  tomo.pixel_size: 1

  error: relative_error(volume, phantom)
  fbp: backproject(ramp_filter(sinogram[fitted]), tomo.angles[fitted], centre=axis)
  fbp_error: relative_error(fbp, phantom)

outputs:
  phantom: phantom
  error: error
  fbp_error: fbp_error
  passed: error < fbp_error / 3 and abs(axis[0] - true_centre) < 0.1
