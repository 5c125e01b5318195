gradpipe: 1
description: >-
  One correction of a scan of rods, with 1% noise and gain errors, a stripe of 12 columns, two dead columns and zingers.
  The result is checked against float64 on a part.

params:
  task: {default: sorting, choices: [sorting, all, zingers, centre, paganin]}
  views: 1500
  rows: 64
  columns: 2048
  padding: 128
  repeats: 12

variables:
  # Assigning to the scan keeps its correction from being computed only once.
  scan: {init: "transmission if task == 'zingers' or task == 'paganin' else -log(transmission)"}
  result: {init: 0, shape: "[1] if task == 'centre' else shape(transmission if task == 'paganin' else transmission[:, :2])"}
  unused: {init: 0}

blocks:
  rod:
    args: [x, y, radius]
    graph:
      offset: arange(columns) - true_centre - columns * (x * cos(angles) + y * sin(angles))[:, None, None]
    result: sqrt(relu((radius * columns)^2 - offset^2)) / columns

  treat:
    args: [x]
    result: >-
      remove_outliers(x) if task == 'zingers' else find_centre(x, angles) if task == 'centre'
      else -log(paganin(x, 200.0, 25.0, 0.3, 1e-6, padding=[padding, padding])) if task == 'paganin'
      else remove_stripes(x, task)

graph:
  angles: linspace(0, pi, views, endpoint=false)
  true_centre: columns * 0.51 + 0.3
  column: arange(columns)
  gain: (1 + 0.01 * normal(size=[rows, columns])) * where(abs(column - 0.6 * columns) < 6, 0.9, 1)
  attenuation: 2 * rod(0.02, -0.03, 0.35) + 6 * rod(0.15, 0.08, 0.06) + 9 * rod(-0.1, -0.2, 0.03)
  noise: uniform(-1, 1, [views, rows, columns])
  counted: exp(-attenuation) * gain * (1 + 0.0173 * noise) + 3 * (noise > 0.9998)
  transmission: where(abs(column - 0.3 * columns) < 1, 0.001, counted)
  treated: treat(scan)
  part: scan[:4] if task == 'paganin' else scan[:, :3]
  whole_part: result[:4] if task == 'paganin' else result
  reference: treat(astype(part, 'float64'))[:, :shape(whole_part)[1]]

stages:
  - name: timed
    minimize: unused^2
    optimizer: sgd
    steps: repeats
    assign: {result: "treated if task == 'centre' or task == 'paganin' else treated[:, :2]", scan: scan}

outputs:
  error: {when: "task != 'centre'", value: "relative_error(whole_part, reference)"}
  miss: {when: "task == 'centre'", value: "abs(result[0] - true_centre)"}
