"""Batched linear algebra, blocks of rows, and dense and low-rank conditioning."""
