"""A user's table in and out: its schema, markers, weights, chunks, threads and Dask."""
