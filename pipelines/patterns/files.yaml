gradpipe: 1
description: "Part of ptycho: which kind of file the scan is, and its frames."

blocks:
  # As an .npy or MRC file does, which has no datasets to look for.
  holds_one_array:
    args: [file]
    result: false if field(file, '/') != null else field(file, 'data') != null and field(file, '/data') == null

  # Of a CXI or Dectris file; or null.
  described_field:
    args: [name]
    result: field(described_scan, name) if scan_kind.is_cxi or scan_kind.is_master else null

graph:
  scan_kind.is_array: false if patterns_dataset != '/patterns' or scan == null else holds_one_array(whole_scan)
  scan_kind.is_unnamed: >-
    false if scan_kind.is_array else patterns_dataset == '/patterns' and field(scan_root, 'patterns') == null
  scan_kind.is_cxi: field(scan_root, 'entry_1') != null if scan_kind.is_unnamed else false
  scan_kind.names_links: >-
    patterns_dataset == '/entry/data' or patterns_dataset == 'entry/data' or patterns_dataset == '/entry/data/'
  scan_kind.is_master: >-
    field(scan_root, 'entry/data/data_000001') != null if scan_kind.is_unnamed or scan_kind.names_links else false

  stored_patterns: >-
    described_scan.data if scan_kind.is_cxi or scan_kind.is_master else whole_scan.data if scan_kind.is_array
    else patterns if patterns != null
    else zeros([require(1, false, 'param scan needs a value: --set scan=...')])
  stored_sides: >-
    require(shape(stored_patterns)[-2:], size(shape(stored_patterns)) >= 2 and size(stored_patterns) > 0,
    'the patterns must be [N, H, W], or [scan rows, scan columns, H, W]')
  frames: reshape(stored_patterns, [-1, stored_sides[0], stored_sides[-1]])
  every_item: arange(shape(frames)[0])
