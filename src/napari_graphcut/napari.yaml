name: napari-graphcut
display_name: Graph cut
categories: [Segmentation, Annotation, IO]
contributions:
  commands:
    - id: napari-graphcut.panel
      title: Graph cut
      python_name: napari_graphcut.plugin.panel:Panel
    - id: napari-graphcut.read
      title: Open a medical image, a mask or a workspace
      python_name: napari_graphcut.plugin.contributions:get_reader
    - id: napari-graphcut.write
      title: Save labels on the grid of their image
      python_name: napari_graphcut.plugin.contributions:write
  readers:
    - command: napari-graphcut.read
      accepts_directories: true
      filename_patterns: [
          "*.graphcut", "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.dcm", "*.dicom", "*.ima", "*.zip", "*DICOMDIR",
          "*.tif", "*.tiff", "*.png", "*.jpg", "*.jpeg", "*.bmp",
      ]
  writers:
    - command: napari-graphcut.write
      display_name: Medical mask
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .seg.nrrd, .nrrd, .dcm, .stl]
  widgets:
    - command: napari-graphcut.panel
      display_name: Graph cut
  menus:
    napari/layers/segment:
      - command: napari-graphcut.panel
