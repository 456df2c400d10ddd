name: napari-mrs
display_name: MRS and PET/MRI tissue maps
categories: [Annotation, IO, Segmentation, Visualization]
contributions:
  commands:
    - id: napari-mrs.read
      title: Open spectra, images, cohorts, models and results
      python_name: napari_mrs.viewer.plugin:get_reader
    - id: napari-mrs.write_labels
      title: Save labels as NIfTI
      python_name: napari_mrs.viewer.plugin:write_labels
    - id: napari-mrs.write_image
      title: Save an image as NIfTI
      python_name: napari_mrs.viewer.plugin:write_image
    - id: napari-mrs.brain
      title: Brain MRSI (simulated)
      python_name: napari_mrs.viewer.plugin:brain_sample
    - id: napari-mrs.prostate
      title: Prostate PET/MRI (simulated)
      python_name: napari_mrs.viewer.plugin:prostate_sample
    - id: napari-mrs.classify
      title: Classify tissue from spectra or PET/MRI
      python_name: napari_mrs.viewer.docks.classify:ClassifyDock
    - id: napari-mrs.lesions
      title: Outline, measure and export lesions
      python_name: napari_mrs.viewer.docks.lesions:LesionsDock
    - id: napari-mrs.planes
      title: Show three planes, and a projection of PET
      python_name: napari_mrs.viewer.docks.planes:PlanesDock
    - id: napari-mrs.follow_up
      title: Compare two visits of a patient
      python_name: napari_mrs.viewer.docks.follow_up:FollowUpDock
    - id: napari-mrs.cohort
      title: Annotate a cohort
      python_name: napari_mrs.viewer.docks.cohort:CohortDock
    - id: napari-mrs.spectrum
      title: Inspect and correct spectra
      python_name: napari_mrs.viewer.docks.spectrum:SpectrumDock
    - id: napari-mrs.maps
      title: Derive ADC, Tofts and SUV maps, and register images
      python_name: napari_mrs.viewer.docks.maps:MapsDock

  readers:
    - command: napari-mrs.read
      accepts_directories: true
      filename_patterns: [
        "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.dcm", "*.ima", "*.zip",
        "*.rda", "*.sdat", "*.spar", "*.dat", "*.raw", "*.h2o", "*.dx", "*.jdx", "*.jcamp", "*.jcm",
        "*.txt", "*.asc", "*.csv", "*.tsv", "*.xlsx", "*.xlsm", "*.mrsmodel",
        fid, ser, 1r, acqp, acqus, method,
        # A DICOM file may have any suffix, or none. Only pictures and arrays are left out (png, jpg,
        # jpeg, svg, tif, tiff, gif, bmp, npy, py), as napari would ask which reader to use for each.
        "*[!fgpy]", "*[!if]f", "*[!enpv]g", "*[!m]p", "*[!b]mp", "*[!p]y",
        "?", "[!.][!.]", "[!.][!.][!.]", "[!.][!.][!.][!.]", "*[!.][!.][!.][!.][!.]",
      ]

  writers:
    - command: napari-mrs.write_labels
      display_name: NIfTI labels, on the scan's own grid
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii]
    - command: napari-mrs.write_image
      display_name: NIfTI image, on the scan's own grid
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii]

  sample_data:
    - command: napari-mrs.brain
      key: brain
      display_name: Brain MRSI (simulated)
    - command: napari-mrs.prostate
      key: prostate
      display_name: Prostate PET/MRI (simulated)

  widgets:
    - command: napari-mrs.classify
      display_name: Classify
    - command: napari-mrs.lesions
      display_name: Lesions
    - command: napari-mrs.planes
      display_name: Planes
    - command: napari-mrs.cohort
      display_name: Cohort
    - command: napari-mrs.spectrum
      display_name: Spectrum
    - command: napari-mrs.maps
      display_name: Maps
    - command: napari-mrs.follow_up
      display_name: Follow-up

  menus:
    napari/layers/classify:
      - command: napari-mrs.classify
    napari/layers/segment:
      - command: napari-mrs.lesions
    napari/layers/annotate:
      - command: napari-mrs.cohort
    napari/layers/visualize:
      - command: napari-mrs.planes
      - command: napari-mrs.spectrum
    napari/layers/measure:
      - command: napari-mrs.maps
      - command: napari-mrs.follow_up
    napari/layers/register:
      - command: napari-mrs.maps
