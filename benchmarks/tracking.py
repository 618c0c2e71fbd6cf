"""A step of the gallery's GM-PHD filter beside Stone Soup's. Quality is OSPA distance."""

import runpy
import time
from datetime import datetime, timedelta
from pathlib import Path

import matplotlib
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from timing import duration, heading, python_peer, report

EXAMPLE = Path(__file__).parents[1] / "examples" / "plot_tracking.py"
# What a missed or a false target costs, in units of distance.
CUTOFF = 10.0
N_RUNS = 5


def ospa(found, truth):
    costs = np.minimum(cdist(found, truth), CUTOFF)
    unmatched = CUTOFF * abs(len(found) - len(truth))
    return (costs[linear_sum_assignment(costs)].sum() + unmatched) / max(costs.shape)


def fresh_scans(scene, truths, seed):
    rng = np.random.default_rng(seed)
    for truth in truths:
        heard = truth[rng.random(len(truth)) < scene["DETECTION"]]
        false = rng.uniform(-100, 100, (rng.poisson(scene["CLUTTER"] * 200**2), 2))
        yield np.vstack([rng.normal(heard, np.sqrt(scene["NOISE"])), false])


def ours(scene, scans):
    belief = scene["BIRTHS"]
    for echoes in scans:
        belief = scene["step"](belief, echoes, scene["CLUTTER"])
        yield scene["targets"](belief)


def stone_soup(scene, scans):
    """The same model, with gating, pruning and merging by Stone Soup's own parts."""
    from stonesoup.hypothesiser.distance import DistanceHypothesiser
    from stonesoup.hypothesiser.gaussianmixture import GaussianMixtureHypothesiser
    from stonesoup.measures import Mahalanobis
    from stonesoup.mixturereducer.gaussianmixture import GaussianMixtureReducer
    from stonesoup.models.measurement.linear import LinearGaussian
    from stonesoup.models.transition.linear import LinearGaussianTimeInvariantTransitionModel
    from stonesoup.predictor.kalman import KalmanPredictor
    from stonesoup.types.detection import Detection
    from stonesoup.types.state import TaggedWeightedGaussianState
    from stonesoup.updater.kalman import KalmanUpdater
    from stonesoup.updater.pointprocess import PHDUpdater

    motion = LinearGaussianTimeInvariantTransitionModel(
        transition_matrix=scene["MOTION"], covariance_matrix=scene["JOLTS"]
    )
    sensor = LinearGaussian(4, (0, 1), scene["NOISE"] * np.eye(2))
    kalman = KalmanUpdater(sensor)
    updater = PHDUpdater(
        kalman,
        clutter_spatial_density=scene["CLUTTER"],
        prob_detection=scene["DETECTION"],
        prob_survival=scene["SURVIVAL"],
    )
    gate = DistanceHypothesiser(KalmanPredictor(motion), kalman, Mahalanobis(), missed_distance=4)
    hypothesiser = GaussianMixtureHypothesiser(gate, order_by_detection=True)
    reducer = GaussianMixtureReducer(
        prune_threshold=1e-3, merge_threshold=16, max_number_components=12
    )
    births = scene["BIRTHS"]
    weights = births.weights * np.exp(births.log_mass)
    parts = list(zip(weights, births.means, births.covariances, strict=True))

    def born(when):
        return [
            TaggedWeightedGaussianState(mean, covariance, when, weight=weight, tag=f"{when} {k}")
            for k, (weight, mean, covariance) in enumerate(parts)
        ]

    now = datetime(2000, 1, 1)
    belief = born(now)
    for echoes in scans:
        now += timedelta(seconds=1)
        detections = {Detection(echo, now, measurement_model=sensor) for echo in echoes}
        hypotheses = hypothesiser.hypothesise([*belief, *born(now)], detections, now)
        belief = reducer.reduce(updater.update(hypotheses))
        found = [np.ravel(part.state_vector)[:2] for part in belief if part.weight > 0.5]
        yield np.reshape(found, (-1, 2))


def run(tracker, scene, scans, truths):
    """CPU time and OSPA distance, for the average scan."""
    start = time.process_time()
    found = list(tracker(scene, scans))
    seconds = time.process_time() - start
    return seconds / len(scans), np.mean(list(map(ospa, found, truths)))


def main():
    matplotlib.use("agg")
    scene = runpy.run_path(str(EXAMPLE))
    truths = [places[~np.isnan(places[:, 0])] for places in np.stack(scene["paths"], axis=1)]
    trackers = [ours, stone_soup] if python_peer("stonesoup") else [ours]
    heading("Tracking: Stone Soup's GM-PHD")
    for n_false in (10, 50):
        scene["CLUTTER"] = n_false / 200**2
        runs = []
        for seed in range(1, N_RUNS + 1):
            scans = list(fresh_scans(scene, truths, seed))
            runs.append([run(tracker, scene, scans, truths) for tracker in trackers])
        seconds, distances = np.median(runs, axis=0)[:, 0], np.mean(runs, axis=0)[:, 1]
        label = f"one scan, up to 4 targets and {n_false} false echoes"
        if len(trackers) == 1:
            print(f"  {label}: {duration(seconds[0])}, OSPA {distances[0]:.2f}")
        else:
            report(label, *seconds, f"OSPA {distances[0]:.2f} | {distances[1]:.2f}")
