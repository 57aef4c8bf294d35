"""What a labelling costs: the boundary term and the region terms."""
