"""Cases without a window: one at a time, a table of them on Dask, or a table for correction."""
