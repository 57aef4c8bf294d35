"""Files in and out: images as `Volume`s, and masks on their grids."""
