gradpipe: 1
description: "Part of tomo_kplanes: outlying pixels, the contrast's sign, the background, the scale and the axis."

blocks:
  # Bright-field counts fall exponentially with the thickness.
  signal_of:
    args: [x]
    result: log(maximum(x, contrast.least / 2)) if contrast.is_exponential else x

  # [A, N]: the pixels round the edge of each view.
  border_of:
    args: [x]
    result: concatenate([x[:, 0], x[:, -1], x[:, :, 0], x[:, :, -1]], axis=1)

  # [A, H, W]: of each pixel and its neighbours, passing over what is not finite.
  local_median:
    args: [x]
    result: median_filter(median_filter(fill_gaps(fill_gaps(1.0 * x), axis=1), size=3, axis=1), size=3, axis=2)

  # How much the views' profiles along an axis differ, whatever their shifts. Along the tilt axis they are all alike.
  profile_change:
    args: [across]
    graph:
      profiles: mean(contrast.about_mean, axis=across)
      spectra: abs(rfft(profiles[:, 1:] - profiles[:, :-1], axes=[1]))[:, 1:shape(profiles)[1] // 4 + 1]
    result: sum(std(spectra, axis=0)^2) / (sum(mean(spectra, axis=0)^2) + 1e-30)

graph:
  # X-ray hits and hot or dead pixels lie further from their neighbours than the images' whole range.
  contrast.extremes: >-
    collect(stack([max(local_median(counts[item])), -min(local_median(counts[item]))]), view, batch=4, reduce='max')
  contrast.range: assume(sum(contrast.extremes), 1)
  contrast.outlying: not abs(counts - local_median(counts)) <= 2 * contrast.range
  contrast.outliers: >-
    assume(collect(sum(not abs(counts[item] - local_median(counts[item])) <= 2 * contrast.range), view, batch=4,
    reduce='sum') * (contrast.range > 0), 0)
  mended: >-
    note(where(contrast.outlying, local_median(counts), counts),
    '{} outlying pixel(s) take the median of those round them', [contrast.outliers]) if contrast.outliers > 0
    else counts

  # Views of at most 64 pixels a side, averaged against noise.
  contrast.pool: minimum((n + 63) // 64, minimum(h, w))
  contrast.squares: >-
    reshape(mended[item][:, :h // contrast.pool * contrast.pool, :w // contrast.pool * contrast.pool],
    [size(item), h // contrast.pool, contrast.pool, -1, contrast.pool])
  contrast.any_views: collect(mean(contrast.squares, axis=[2, 4]), view, batch=4)
  contrast.views: require(contrast.any_views, isfinite(contrast.any_views), 'the images hold NaNs or infinities')
  # The sample is in the middle, and is the long tail of the histogram.
  contrast.about_mean: contrast.views - mean(contrast.views, axis=[1, 2], keepdims=true)
  contrast.standard: contrast.about_mean / (std(contrast.about_mean) + 1e-30)
  contrast.evidence: clip(mean(contrast.standard^3), -2, 2) / 2 - median(border_of(contrast.standard))
  # A slab that fills the view thickens as it tilts. Its long tail may be its pores.
  contrast.path: 1 / maximum(abs(cos(tilt * pi / 180)), 0.2)
  contrast.means: mean(contrast.views, axis=[1, 2])
  contrast.thickening: mean((contrast.path - mean(contrast.path)) * contrast.means) / std(contrast.path)
  found_contrast.is_slab: >-
    abs(contrast.thickening) > maximum(0.8 * std(contrast.means), 0.3 * std(contrast.about_mean))
  contrast.is_clear: >-
    abs(contrast.evidence) > 0.1 and not (found_contrast.is_slab and contrast.thickening * contrast.evidence < 0)
  found_contrast.sign: >-
    sign(scale) if scale != null else 1 if imaging == 'dark_field' else -1 if imaging == 'bright_field'
    else sign(mean(contrast.views) - background) if background != null
    else require(sign(contrast.evidence), contrast.is_clear,
    'the images do not show whether the sample is darker or brighter than empty space; set imaging to bright_field or
    dark_field, or give background or scale')
  found_contrast.least: min(local_median(contrast.views))
  # A rod's profiles hardly change either way.
  found_contrast.is_vertical: profile_change(1) > maximum(2 * profile_change(2), 0.03)
  contrast_survey: assume(found_contrast, 1)
  contrast.sign: contrast_survey.sign if contrast_survey.sign != 0 else 1
  is_vertical: >-
    tilt_axis == 'vertical' if tilt_axis != 'auto'
    else note(true, 'the tilt axis runs up the images') if contrast_survey.is_vertical else false
  contrast.least: contrast_survey.least
  contrast.is_exponential: contrast.sign < 0 and contrast.least > 0 if background == null and scale == null else false
  # Empty space is at the border, unless the sample fills the view; then its thinnest quarter has to serve.
  contrast.signal: contrast.sign * signal_of(contrast.views)
  contrast.ordered: sort(reshape(contrast.signal, [views, -1]))
  found_levels.floor: >-
    contrast.sign * minimum(median(border_of(contrast.signal), axis=1), contrast.ordered[:, shape(contrast.ordered)[1]
    // 4])
  contrast.lifted: >-
    contrast.ordered - contrast.sign * (found_levels.floor[:, None] if background == null else background)
  contrast.above: sort(reshape(contrast.lifted, [-1]))
  contrast.height: maximum(contrast.above[size(contrast.above) * 99 // 100], median(max(contrast.lifted, axis=1)) / 2)
  found_levels.scale: contrast.sign * require(contrast.height, contrast.height > 0, 'the images show no sample')
  contrast_levels: assume(found_levels, usual_levels)
  usual_levels.scale: 1
  contrast.floor: contrast_levels.floor
  contrast.scale: >-
    require(scale, scale != 0, 'scale cannot be 0') if scale != null else
    note(contrast_levels.scale, 'the sample is darker than empty space, which reads {}; it attenuates by {}',
    [round(mean(exp(contrast.floor))), -contrast_levels.scale]) if contrast.is_exponential else
    note(contrast_levels.scale, 'background is {}, and scale is {}',
    [mean(contrast.floor) if background == null else background, contrast_levels.scale])
