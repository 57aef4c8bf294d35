name: napari-graphcut
