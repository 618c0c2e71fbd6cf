"""
Tracking several targets through clutter
========================================

A radar sees four targets come and go. It misses each one time in ten, reports ten false echoes a
scan, and never says which echo is which. The GM-PHD filter keeps one unnormalised mixture, whose
mass in any region is the number of targets expected there. Every step of it is an operation of
the algebra.
"""

import matplotlib.pyplot as plt
import numpy as np

from skgauss import Mixture, reduce_mixture

# A state is x, y and their velocities. The radar sees x and y, on a square of side 200.
MOTION = np.kron([[1, 1], [0, 1]], np.eye(2))
JOLTS = 0.02 * np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2))
SENSOR, NOISE = np.eye(2, 4), 1.0
SURVIVAL, DETECTION, CLUTTER = 0.99, 0.9, 10 / 200**2
PORTS = [[-70, -60, 0, 0], [-70, 50, 0, 0], [60, -70, 0, 0]]
BIRTHS = Mixture([0.03] * 3, PORTS, [np.diag([9, 9, 4, 4])] * 3)


def step(belief, echoes, clutter=CLUTTER):
    predicted = SURVIVAL * belief.affine(MOTION, noise=JOLTS) + BIRTHS
    detected = DETECTION * predicted
    belief = (1 - DETECTION) * predicted
    if len(echoes):
        # An echo comes from a target or from clutter, in proportion to their intensities there.
        from_targets = detected.affine(SENSOR, noise=NOISE).pdf(echoes) * np.exp(detected.log_mass)
        belief += detected.observe_any(SENSOR, echoes, NOISE, 1 / (clutter + from_targets))
    # A component for each target, and a few for those that may be about to appear.
    # Merging by similarity joins near copies, and leaves a faint new target alone.
    mass = np.exp(belief.log_mass)
    return reduce_mixture(belief, round(mass) + 4, "similarity", min_weight=1e-3 / mass)


def targets(belief):
    """The positions of the components that each hold more than half a target."""
    return belief.means[belief.weights * np.exp(belief.log_mass) > 0.5, :2]


# %%
# Simulate the targets and the radar, and run the filter.

rng = np.random.default_rng(0)
# First scan, last scan and starting state.
voyages = [
    (0, 50, [-70, -60, 2.6, 2]),
    (5, 60, [-70, 50, 2.5, -1.5]),
    (15, 60, [60, -70, -1, 3]),
    (30, 60, [-70, -60, 3, 0]),
]
paths = [np.full((60, 2), np.nan) for _ in voyages]
for path, (first, last, state) in zip(paths, voyages, strict=True):
    for scan in range(first, last):
        path[scan] = state[:2]
        state = rng.multivariate_normal(MOTION @ state, JOLTS)

belief, scans, found, expected = BIRTHS, [], [], []
for positions in np.stack(paths, axis=1):
    heard = positions[~np.isnan(positions[:, 0]) & (rng.random(len(positions)) < DETECTION)]
    false = rng.uniform(-100, 100, (rng.poisson(10), 2))
    scans.append(np.vstack([rng.normal(heard, np.sqrt(NOISE)), false]))
    belief = step(belief, scans[-1])
    found.append(targets(belief))
    expected.append(np.exp(belief.log_mass))

_, (plane, counts) = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
plane.plot(*np.vstack(scans).T, ".", color="0.75", markersize=3, label="echoes")
plane.plot(*np.vstack(paths).T, color="black", linewidth=1, label="targets")
plane.plot(*np.vstack(found).T, "o", fillstyle="none", markersize=4, label="estimates")
plane.set(xlabel="x", ylabel="y", aspect="equal", title="All 60 scans")
plane.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=3, frameon=False)
counts.plot(np.isfinite(paths)[..., 0].sum(axis=0), "k", drawstyle="steps-mid", label="true")
counts.plot(expected, "o", markersize=4, label="the mixture's mass")
counts.set(xlabel="scan", title="Number of targets")
counts.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2, frameon=False)
