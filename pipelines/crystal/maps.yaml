gradpipe: 1
description: "Part of xtal_refine: the maps' coefficients, with the figure of merit m."

params:
  maps: {default: false, help: also write the maps as CCP4 files that cover one unit cell}

blocks:
  map_of:
    args: [column]
    graph:
      map_grid: fft_grid(crystal.cell, resolution / 3, symops=crystal.symops)
    result: >-
      transpose(fourier_map(coefficients[:, column], merged_hkl, crystal.symops, cell=crystal.cell, grid=map_grid))

graph:
  agreement: f_obs * alpha * abs(f_model) / (info.epsilon * beta + (2 - info.centric) * sigma^2)
  merit: where(info.centric != 0, tanh(agreement), bessel_ratio(2 * agreement))
  # Of a twin, the first domain takes its share of each observation.
  detwinned: abs(f_single) / abs(f_model) if is_twinned else 1
  m_fo: merit * f_obs * expi(angle(f_model))
  usual_coefficients: >-
    stack([friedel_mean(detwinned * (2 * m_fo - alpha * f_model)), friedel_mean(detwinned * (m_fo - alpha * f_model)),
    friedel_mean(f_model)], axis=1)
  # Absorption scatters a quarter of a turn ahead.
  bijvoet.difference: >-
    min(sides.kept, axis=0)[used] * (by_side(f_obs)[0] - by_side(f_obs)[1]) * mean(by_side(merit), axis=0)
  bijvoet.coefficient: bijvoet.difference * expi(angle(friedel_mean(f_model)) - pi / 2)
  coefficients: >-
    concatenate([usual_coefficients, bijvoet.coefficient[:, None]], axis=1) if anomalous else usual_coefficients
  coefficient_labels: "['FWT', 'DELFWT', 'FMODEL', 'FAN'] if anomalous else ['FWT', 'DELFWT', 'FMODEL']"

outputs:
  map: {value: map_of(0), when: maps, file: 2mFo-DFc.ccp4, cell: crystal.cell}
  difference_map: {value: map_of(1), when: maps, file: mFo-DFc.ccp4, cell: crystal.cell}
  anomalous_map: {value: map_of(3), when: maps and anomalous, file: anomalous.ccp4, cell: crystal.cell}
