"""With given region costs the result is the minimum of the paper's energy, warm or cold."""

import numpy as np
import pytest
from scipy import ndimage

from core.oracle import Energy
from napari_graphcut import Cancelled, Monitor, Segmenter, segment

SHAPES = [(1, 1), (1, 17), (23, 1), (19, 31), (1, 9, 11), (7, 1, 9), (9, 12, 14), (4, 5, 6, 7), (1, 3, 4, 5)]


def close(energy):
    return pytest.approx(energy, rel=3e-5, abs=2e-3)


def random_case(rng, shape, channels=1):
    image = ndimage.uniform_filter(rng.normal(size=(channels, *shape)), [1] + [3] * len(shape)) * 30
    seeds = rng.choice([0, 1, -1], shape, p=[0.9, 0.05, 0.05])
    params = {
        "region": tuple(
            rng.uniform(0, 3, shape) * ndimage.uniform_filter(rng.random(shape), 5) for _ in range(2)
        ),
        "lam": float(rng.choice([0, 0.1, 1, 7])),
        "sigma": float(rng.choice([1, 5, 20])),
        "polarity": str(rng.choice(["any", "brighter", "darker"])) if channels == 1 else "any",
        "time_link": [None, 0.0, 0.4][rng.integers(3)] if len(shape) > 2 else None,
    }
    return image.astype(np.float32), seeds, rng.uniform(0.5, 3, len(shape)), params


def energy_of(image, seeds, spacing, params):
    others = {name: value for name, value in params.items() if name != "region"}
    return Energy(image, seeds, params["region"], spacing=spacing, **others)


def cold(image, seeds, spacing, params):
    return segment(image, seeds > 0, seeds < 0, spacing, channel_axis=0, **params)


@pytest.mark.parametrize("shape", [(3, 4), (2, 2, 3), (2, 1, 2, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_equals_brute_force(shape, seed):
    case = random_case(np.random.default_rng(seed), shape)
    energy = energy_of(*case)
    assert energy.of(cold(*case)) == close(energy.by_brute_force())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_equals_pymaxflow(shape, seed):
    image, *rest = random_case(
        np.random.default_rng(seed), shape, channels=3 if seed == 0 and len(shape) < 4 else 1
    )
    case = image * (seed != 1), *rest  # one image is constant
    energy = energy_of(*case)
    assert energy.of(cold(*case)) == close(energy.by_pymaxflow())


def random_box(rng, shape):
    mask = np.zeros(shape, bool)
    mask[tuple(slice(start := rng.integers(n), start + rng.integers(1, 5)) for n in shape)] = True
    return mask


@pytest.mark.parametrize("shape", [(1, 17), (40, 50), (14, 25, 28), (4, 5, 9, 10)])
@pytest.mark.parametrize("seed", range(4))
def test_warm_equals_cold_after_any_edits(shape, seed):
    rng = np.random.default_rng(seed)
    image, seeds, spacing, params = random_case(rng, shape)
    seeds[rng.random(shape) < 0.9] = 0
    cut = Segmenter(image, spacing, channel_axis=0, **params)
    cut.add_seed_arrays(seeds > 0, seeds < 0)
    before = cut.solve()
    for _ in range(14):
        where, action = random_box(rng, shape), rng.integers(6)
        if action < 3:
            cut.add_seeds(where, label=action % 2)
            seeds[where] = 1 if action % 2 else -1
        elif action == 3:
            where = ndimage.binary_dilation(where, iterations=4)
            for layer in ("objects", "background"):
                cut.remove_seeds(where, layer)
            seeds[where] = 0
        else:
            params |= {"lam": rng.uniform(0, 2)} if action == 4 else {"sigma": rng.uniform(1, 20)}
            cut.set_params(**params)
        warm = cut.solve()
        np.testing.assert_array_equal(warm, cold(image, seeds, spacing, params))
        before[cut.changed or np.s_[:0]] = warm[cut.changed or np.s_[:0]]
        np.testing.assert_array_equal(before, warm, err_msg="a change lay outside `changed`")
    energy = energy_of(image, seeds, spacing, params)
    assert energy.of(warm) == close(energy.by_pymaxflow())


def test_a_tie_goes_to_the_smallest_object():
    objects, background = np.zeros((2, 1, 9), bool)
    objects[0, 0] = background[0, -1] = True
    np.testing.assert_array_equal(
        segment(np.zeros((1, 9)), objects, background, region="histogram", lam=0), objects
    )


def test_a_path_longer_than_the_narrow_heights_count():
    corridor = np.full((1, 40_000), 1.0)
    corridor[0, 30_000:] = 2
    objects, background = np.zeros((2, *corridor.shape), bool)
    objects[0, 0] = background[0, -1] = True
    assert segment(corridor, objects, background, region="histogram", lam=0, sigma=1).sum() == 30_000


def test_the_largest_lambda_and_costs_do_not_overflow():
    rng = np.random.default_rng(0)
    image, seeds, spacing, params = random_case(rng, (3, 5, 6, 7))
    prefers_object = rng.random(seeds.shape) < 0.5
    params |= {
        "region": (np.where(prefers_object, 0, np.inf), np.full(seeds.shape, 1e38)),
        "lam": 1e6,
        "sigma": 1e30,
    }
    np.testing.assert_array_equal(
        cold(image, seeds, spacing, params), np.where(seeds, seeds > 0, prefers_object)
    )


class Impatient(Monitor):
    def __init__(self, checks):
        super().__init__()
        self.checks = checks

    def check(self):
        super().check()
        self.checks -= 1
        if self.checks < 0:
            self.cancel()  # so that the kernels see it before Python does


def test_a_solve_cancelled_at_any_point_commits_nothing_and_carries_on():
    rng = np.random.default_rng(1)
    image, seeds, spacing, params = random_case(rng, (10, 24, 24))
    seeds[rng.random(seeds.shape) < 0.9] = 0
    cut = Segmenter(image, spacing, channel_axis=0, **params)
    cut.add_seed_arrays(seeds > 0, seeds < 0)
    shown, cancelled = cut.solve(copy=False), 0
    for checks in range(30):
        before, where = shown.copy(), random_box(rng, seeds.shape)
        cut.add_seeds(where, label=checks % 2)
        seeds[where] = 1 if checks % 2 else -1
        params |= {"lam": rng.uniform(0, 1), "sigma": rng.uniform(3, 20)} if checks % 3 == 0 else {}
        cut.set_params(**params)
        try:
            cut.solve(monitor=Impatient(checks % 10))
        except Cancelled:
            cancelled += 1
            np.testing.assert_array_equal(shown, before)
        np.testing.assert_array_equal(cut.solve(), cold(image, seeds, spacing, params))
    assert cancelled > 10


def test_the_number_of_threads_does_not_change_the_labels(monkeypatch):
    case = random_case(np.random.default_rng(3), (60, 70, 80))
    case[1][np.random.default_rng(0).random(case[1].shape) < 0.99] = 0
    case[3].update(lam=0.5, time_link=None)
    results = []
    for threads in (1, 2, 5):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        results.append(cold(*case))
    assert results[0].any()
    assert all(np.array_equal(results[0], other) for other in results[1:])
