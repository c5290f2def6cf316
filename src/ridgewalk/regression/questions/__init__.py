"""What people ask of a fitted curve: where it has a value, how steep it is, its area and its peak."""
