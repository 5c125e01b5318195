gradpipe: 1
description: Survey a scan, and find its rotation axis. Recipes include it to get their sinograms.

include:
  - scan/frames
  - scan/angles
  - scan/ends
  - scan/survey
  - scan/axis
  - scan/displaced
  - scan/corrections
  - scan/cone
  - scan/cone_axis
  - scan/turning
  - scan/source_row

params:
  scan: {type: path, help: "a Data Exchange or NXtomo file, a TIFF or MRC stack, or a folder or pattern of frames"}
  flats: {type: path, default: null, help: "flat fields, in any form that scan takes; by default those in the scan"}
  darks: {type: path, default: null, help: "dark fields, in any form that scan takes; by default those in the scan"}
  angles_file:
    {type: path, default: null, help: "a text file with each view's angle in degrees; it replaces the scan's angles"}
  angle_range: {type: list, default: null, help: "[first, last] in degrees, both included, for evenly spaced views"}
  angles_dataset: {type: string, default: null, help: "the HDF5 dataset of the angles, if it is not the standard one"}
  angle_units: {default: null, choices: [degrees, radians], help: "overrides the units of the angles in the scan"}
  entry: {type: string, default: null, help: "the HDF5 group to read, if an NXtomo file has several scans"}
  pixel_units: {type: string, default: null, help: "the units of the file's pixel size, such as um, if it gives none"}
  rows: {type: slice, default: ":", help: "the detector rows to reconstruct, such as 100:164"}
  columns: {type: slice, default: ":", help: "the detector columns to use, such as 200:1800"}
  bin: {default: 1, min: 1, help: average this many rows and columns}
  centre:
    type: float
    default: null
    help: "the file's column of the rotation axis, midway through `rows`; found by default"
  axis_tilt:
    type: float
    default: null
    min: -45
    max: 45
    help: "the axis's lean in degrees, positive if its column grows with the row; found by default"
  air:
    default: auto
    choices: [auto, edges, none]
    help: "whether both edges of the views see only air, which then corrects the beam's intensity"
  zingers: {default: false, help: replace outliers by the 3 x 3 median}
  stripes:
    {default: none, choices: [none, sorting, all], help: "the method that removes stripes, which cause ring artefacts"}
  stripe_window:
    type: int
    default: null
    min: 3
    max: 127
    help: "the median's width in binned columns, twice the widest stripe; by default 11 to 21"
  delta_beta:
    {type: float, default: null, min: 0, help: "the sample's delta / beta, which turns on Paganin's phase retrieval"}
  energy: {type: float, default: null, min: 0, max: 2000, help: "for phase retrieval, in keV; by default from the file"}
  distance:
    type: float
    default: null
    min: 0
    help: "for phase retrieval: from the sample to the detector, in metres; by default from the file"
  pixel_size:
    type: float
    default: null
    min: 0
    help: "the size of an unbinned detector pixel, in metres; by default from the file"
  source_distance:
    {type: float, default: null, min: 0, help: "for a cone beam: from the source to the rotation axis, in metres"}
  detector_distance:
    {type: float, default: null, min: 0, help: "for a cone beam: from the rotation axis to the detector, in metres"}
  centre_row:
    type: float
    default: null
    help: "for a cone beam: the file's row that is level with the source; by default the middle"
  lamino_angle:
    {default: 0.0, min: -80, max: 80, help: "for laminography: the degrees by which the rays rise towards higher rows"}
  slab: {default: 16, min: 1, help: slices at a time; memory grows with it}

inputs:
  tomo:
    file: "${scan}"
    gaps: angles_file != null  # the list must have an angle for each file
    entry: entry
    pixel_units: pixel_units
    angles_dataset: angles_dataset
    angle_units: angle_units
  flats_input: {file: "${flats}", gaps: true}
  darks_input: {file: "${darks}", gaps: true}
  angles_input: {file: "${angles_file}"}

outputs:
  centre: prep.centre
  axis_tilt: {when: prep.tilt != 0, value: prep.tilt * 180 / pi}
