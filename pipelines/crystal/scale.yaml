gradpipe: 1
description: "Part of the crystallographic recipes: the bulk solvent, and the scale between model and data."

variables:
  # The nine numbers of scale_model, each in units that move the amplitudes about equally.
  scaling: {init: first_scale / scale_units, min: least_scale / scale_units, max: most_scale / scale_units}

blocks:
  # The slope of the straight line through y against x, along the last axis.
  slope:
    args: [y, x]
    result: mean((x - mean(x)) * y, axis=-1) / maximum(std(x)^2, 1.0e-12)

  mask_factors_at:
    args: [indices]
    result: structure_factors(mask, hkl=indices, symops=crystal.symops[:1], cell=crystal.cell)

graph:
  mask:
    op: solvent_mask
    xyz: at_start(mean(reshape(model_xyz, [models, -1, 3]), axis=0) if models_match else model_xyz[:per_model])
    radius: atoms.mask_radius[:per_model]
    symops: crystal.symops
    cell: crystal.cell
    grid: fft_grid(crystal.cell, minimum(0.6, resolution / 2.5), symops=crystal.symops)
  f_mask: mask_factors_at(hkl)

  # The misfit has false minima in the solvent's two numbers, so the fit starts from the best of a grid of them. Each
  # is scaled by a straight line through ln(Fo / F) against s^2 / 4, over the work set.
  tried.k_sol: "[0, 0.15, 0.15, 0.3, 0.3, 0.3, 0.45, 0.45, 0.45, 0.7, 0.7]"
  tried.b_sol: "[46, 30, 90, 20, 50, 120, 25, 60, 150, 60, 200]"
  tried.f: abs(f_calc[work] + tried.k_sol[:, None] * exp(-tried.b_sol[:, None] * s2[work]) * f_mask[work])
  tried.log_ratio: log(maximum(f_obs[work], 1.0e-3 * mean(f_obs[work])) / maximum(tried.f, 1.0e-3 * mean(tried.f)))
  tried.b: -slope(tried.log_ratio, s2[work])
  tried.shaped: tried.f * exp(-tried.b[:, None] * s2[work])
  tried.k: sum(tried.shaped * f_obs[work], axis=1) / sum(tried.shaped^2, axis=1)
  tried.best: argmax(-sum((tried.k[:, None] * tried.shaped - f_obs[work])^2, axis=1))
  first_scale: >-
    stack([log(tried.k), tried.b, tried.b, tried.b, 0 * tried.b, 0 * tried.b, 0 * tried.b, tried.k_sol, tried.b_sol],
    axis=1)[tried.best]
  least_scale: [-inf, -inf, -inf, -inf, -inf, -inf, -inf, 0, 0]
  most_scale: [inf, inf, inf, inf, inf, inf, inf, 1, 300]
  b_unit: 12 * resolution^2
  scale_units: "[1, b_unit, b_unit, b_unit, b_unit, b_unit, b_unit, 1, 600]"
  scale: scaling * scale_units
  scale_misfit: amplitude_ls(f_model, f_obs, work) / sum(f_obs[work]^2)
