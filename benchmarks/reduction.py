"""`reduce_mixture` beside pyest's Runnalls merging. Quality is KL, or ISE, to the original."""

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from timing import duration, heading, peak_bytes, python_peer, race, report
from workloads import pixel_mixture, pixels, random_mixture

from skgauss import Mixture, from_sklearn, integrated_squared_error, kl_divergence, reduce_mixture


def product_of_likelihoods(seed):
    product = Mixture([1], [[0, 0]], [100 * np.eye(2)])
    for index in range(8):
        weights, means, covariances = random_mixture(2, 2, 100 * seed + index)
        product *= Mixture(weights, means, 2 * covariances + np.eye(2))
    return product.weights, product.means, product.covariances


# Name, maker, the number to keep, and the number of seeds.
CASES = [
    ("16 -> 4, d = 2", lambda seed: random_mixture(16, 2, seed), 4, 9),
    ("100 -> 10, d = 2", lambda seed: random_mixture(100, 2, seed), 10, 15),
    ("500 -> 20, d = 4", lambda seed: random_mixture(500, 4, seed), 20, 7),
    ("1,500 -> 40, d = 4", lambda seed: random_mixture(1500, 4, seed), 40, 3),
    ("2,000 -> 50, d = 8", lambda seed: random_mixture(2000, 8, seed), 50, 3),
    ("pixels, 200 -> 16", pixel_mixture, 16, 5),
    ("product, 256 -> 8", product_of_likelihoods, 8, 7),
    ("300 -> 20, d = 30", lambda seed: random_mixture(300, 30, seed), 20, 1),
]


def kl(original, reduced):
    return kl_divergence(original, reduced, 100_000, random_state=1)


def one_case(arrays, count, pyest):
    """For each method: our time, the peer's, our loss and the peer's."""
    m = Mixture(*arrays)

    def runnalls():
        if pyest is None:
            return reduce_mixture(m, count, "runnalls")
        return pyest.merge_runnalls(pyest.GaussianMixture(*map(np.array, arrays)), count)

    def refit():
        return from_sklearn(GaussianMixture(count, random_state=0).fit(m.sample(10_000, 0)))

    calls = {
        "default": lambda: reduce_mixture(m, count),
        "n_moves=10": lambda: reduce_mixture(m, count, n_moves=10),
        "runnalls": lambda: reduce_mixture(m, count, "runnalls"),
        "similarity": lambda: reduce_mixture(m, count, "similarity"),
    }
    if m.means.size <= 2000:
        calls["ise (ISE)"] = lambda: reduce_mixture(m, count, "ise")
    (*times, refit_time, peer_time), (*results, refitted, peer) = race(
        *calls.values(), refit, runnalls, seconds=0.5
    )
    peer = peer if pyest is None else Mixture(peer.w, peer.m, peer.P)
    rows = {}
    for name, seconds, reduced in zip(calls, times, results, strict=True):
        loss = integrated_squared_error if "ISE" in name else kl
        rows[name] = seconds, peer_time, loss(m, reduced), loss(m, peer)
    rows["default, beside a refit to 10,000 draws"] = (
        times[0],
        refit_time,
        rows["default"][2],
        kl(m, refitted),
    )
    return rows


def main():
    pyest = python_peer("pyest.gm")
    heading(f"Reduction: {'pyest' if pyest else 'our own exact Runnalls'}")
    for name, make, count, n_seeds in CASES:
        runs = [one_case(make(seed), count, pyest) for seed in range(n_seeds)]
        print(f"  {name}")
        for method in runs[0]:
            figures = np.array([run[method] for run in runs])
            ours, peer, our_loss, peer_loss = np.median(figures, axis=0)
            shares = figures[:, 2] / figures[:, 3]
            share = f"share {np.median(shares):.3f}, worst {shares.max():.3f}"
            report(f"  {method}", ours, peer, f"{our_loss:.3g} | {peer_loss:.3g}; {share}")
    kernels = from_sklearn(KernelDensity(bandwidth=0.02).fit(pixels(100_000)))
    (seconds,), (reduced,) = race(lambda: reduce_mixture(kernels, 30))
    peak = peak_bytes(lambda: reduce_mixture(kernels, 30))
    cost = f"{duration(seconds)}, {peak / 1e6:.0f} MB"
    divergence = kl_divergence(kernels, reduced, 5000)
    print(f"  pixel kernels, 100,000 -> 30: {cost}, KL {divergence:.3f}")
