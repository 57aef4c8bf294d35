"""Files in and out: images as `Volume`s, masks on their grids, and workspaces."""
