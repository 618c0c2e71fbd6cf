"""Factor analysis: fitting, the number of factors, rotation and fit statistics."""
