"""
Compressing a kernel density
============================

A kernel density has a component for every row, so it is slow to evaluate and holds the data.
Here the colours of 20,000 pixels of scikit-learn's ``china.jpg`` (by danielbuechele, CC BY 2.0)
become a few dozen Gaussians.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_sample_image
from sklearn.neighbors import KernelDensity

from skgauss import MixtureReducer, plot

image = np.random.default_rng(0).permutation(load_sample_image("china.jpg").reshape(-1, 3) / 255)
pixels = pd.DataFrame(image[:21_000], columns=["red", "green", "blue"])
train, test = pixels[:20_000], pixels[20_000:]

kernels = KernelDensity(bandwidth=0.02)
reducer = MixtureReducer(None, estimator=kernels, max_kl=0.03).fit(train)
print(f"{len(reducer.source_):,} components became {reducer.n_components_}")

# %%
# The small mixture gives new pixels almost the same likelihood.
for model in (kernels.fit(train), reducer):
    start = time.perf_counter()
    score = model.score_samples(test).mean()
    seconds = time.perf_counter() - start
    print(f"{type(model).__name__}: {score:.2f} nats a pixel, {1e3 * seconds:.1f} ms")

# %%
# One colour's density before and after, and the components as ellipses in two colours.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.reduction(reducer.source_, reducer.distribution_, columns=["blue"], ax=left)
plot.reduction(reducer.source_, reducer.distribution_, columns=["red", "blue"], ax=right)
