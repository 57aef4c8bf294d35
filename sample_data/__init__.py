"""The head MRI that ships with the package; see README.md for its credit."""
