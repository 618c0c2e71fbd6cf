"""The public values, and the measures between them."""
