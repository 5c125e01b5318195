gradpipe: 1
description: "Part of xtal_refine: the error model and the likelihood, of a single crystal or a twin."

variables:
  log_alpha: {init: 0, shape: [shells], min: -5, max: 1}
  log_beta: {init: -2, shape: [shells], min: -12, max: 3}

graph:
  # The error model, in shells of equal counts. It is fitted to the free set, unless that is too small.
  tested: free if sum(free) >= 50 else isfinite(f_obs)
  shells: clip(sum(tested) // 50, 1, 8)
  shell: searchsorted(sort(s2[tested])[arange(1, shells) * sum(tested) // shells], s2)
  falloff: exp(s2 * slope(log(maximum(f_obs, 1.0e-3 * mean(f_obs))^2 / info.epsilon), s2))
  alpha: exp(log_alpha)[shell]
  beta: mean(f_obs^2 / falloff) * falloff * exp(log_beta)[shell]
  error_misfit: amplitude_ml(f_model, f_obs, tested, sigma, alpha, beta, info.epsilon, info.centric) / sum(tested)
  likelihood: >-
    sum(mates.whitened[work]^2) / 2 if is_twinned
    else amplitude_ml(f_model, f_obs, work, sigma, alpha, beta, info.epsilon, info.centric)

  # Twin-related observations share their structure factors, and so the model's errors in them: their difference is
  # worth far more than if they were independent. They are taken as jointly Gaussian. Shapes are [H, domains, ...].
  mates.fractions: twin.fractions[twin.kept]
  mates.key: >-
    transpose(reshape(unique_keys(reshape(turned_indices(hkl, twin.laws[twin.kept]), [-1, 3]), not anomalous),
    [-1, size(s2)]))
  mates.row: argsort(mates.key[:, 0])[minimum(searchsorted(sort(mates.key[:, 0]), mates.key), size(s2) - 1)]
  mates.is_first: argmax(mates.key[:, :, None] == mates.key[:, None], axis=2) == arange(size(mates.fractions))
  mates.counts: mates.key[:, 0][mates.row] == mates.key and mates.is_first and work[mates.row]
  mates.variance: at_start(info.epsilon * beta * (1 + info.centric) / 2)
  mates.shares: at_start(transpose(twin.intensities[twin.kept]) + mates.variance[:, None]) * mates.fractions
  mates.slopes: >-
    sqrt(mates.fractions * mates.shares / sum(mates.shares, axis=1, keepdims=true) * mates.variance[:, None] /
    sum(mates.fractions^2))[mates.row] * mates.counts[:, :, None]
  mates.shared: mates.key[mates.row][:, :, None, :, None] == mates.key[mates.row][:, None, :, None]
  mates.noise: (sigma^2 + 0.02 * mates.variance)[mates.row]
  mates.covariance: >-
    sum(mates.shared * mates.slopes[:, :, None, :, None] * mates.slopes[:, None, :, None], axis=[3, 4]) +
    mates.noise[:, None] * (arange(size(mates.fractions))[:, None] == arange(size(mates.fractions)))
  mates.basis: eigh(mates.covariance)
  mates.weights: >-
    sum(mates.basis.eigenvectors[:, :1] * mates.basis.eigenvectors / sqrt(mates.basis.eigenvalues)[:, None], axis=2) *
    mates.counts
  mates.residual: f_obs - sqrt((at_start(alpha) * twin.amplitude)^2 + mates.variance)
  mates.whitened: sum(mates.weights * mates.residual[mates.row], axis=1)
