"""What every layer needs: array types, input checks, size limits and the stored format."""
