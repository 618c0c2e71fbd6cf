"""
Fusing ambiguous sensor readings
================================

A sonar hears a target either directly or by an echo that adds 3 m, and cannot tell which. Each
reading is a likelihood with two components, so the exact posterior doubles with every one.
Reducing after each step keeps it small. Merging stays close to the exact posterior.
Pruning drops the less likely explanations, and ends up far too sure of the range.
"""

import matplotlib.pyplot as plt

from skgauss import Mixture, kl_divergence, plot, reduce_mixture

readings = [11.2, 9.6, 11.9, 10.4, 12.3, 10.9, 9.9, 11.5, 10.1, 11.0, 12.0, 10.6]
names = ["range (m)"]
likelihoods = [Mixture([0.52, 0.48], [reading, reading - 3], [0.8, 0.8]) for reading in readings]


def fuse(method=None):
    posterior = Mixture([1], [10], [100], names)
    for likelihood in likelihoods:
        posterior = posterior * likelihood
        if method:
            posterior = reduce_mixture(posterior, 2, method)
    return posterior


exact = fuse()
_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, method in zip(axes, ["kl", "prune"], strict=True):
    posterior = fuse(method)
    plot.reduction(exact, posterior, ax=ax)
    ax.set_title(f"method={method!r}: KL {kl_divergence(exact, posterior):.3f}")
    print(f"{method}: log evidence {posterior.log_mass:.2f}; exactly, {exact.log_mass:.2f}")
