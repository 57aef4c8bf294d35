"""What the paper claims, through `segment`."""

import numpy as np
import pytest

from napari_graphcut import segment
from napari_graphcut.patches import WEIGHTS
from napari_graphcut.samples import textures


def cut(scene, graph="patches", region="histogram", **params):
    return segment(scene.image, scene.objects, scene.background, graph=graph, region=region, **params) > 0


def dice(scene, **params):
    result = cut(scene, **params)
    return 2 * (result & scene.truth).sum() / (result.sum() + scene.truth.sum())


@pytest.mark.parametrize("region", ["histogram", "guided"])
@pytest.mark.parametrize("noise, least", [(0.2, 0.95), (0.3, 0.93), (0.5, 0.90)])
def test_the_same_seeds_withstand_noise(noise, least, region):
    for seed in range(3):
        assert dice(textures.noisy_shape(noise, seed), region=region) >= least


@pytest.mark.parametrize("seed", range(3))
def test_texture_alone_separates_regions_of_equal_mean_and_variance(seed):
    scene, nothing = textures.two_textures(seed), dict.fromkeys(WEIGHTS, 0) | {"lam": 0}
    inside, outside = scene.image[scene.truth], scene.image[~scene.truth]
    assert (inside.mean(), inside.std()) == pytest.approx((outside.mean(), outside.std()), rel=1e-4)
    assert dice(scene, **nothing | {"w_texture": 1}) > 0.95
    assert dice(scene, **nothing | {"w_intensity": 1}) < 0.85


@pytest.mark.parametrize("seed", range(3))
def test_the_distance_weight_decides_whether_an_unseeded_twin_is_taken(seed):
    scene = textures.twins(seed)
    twin = scene.truth & (np.arange(256) > 170)
    without, with_it = (cut(scene, w_distance=weight) for weight in (0, 1))
    assert without[twin].mean() < 0.05
    assert with_it[twin].mean() > 0.8
    assert without[scene.truth & ~twin].mean() > 0.9


@pytest.mark.parametrize("region", ["histogram", "guided"])
@pytest.mark.parametrize("weight", WEIGHTS)
def test_each_weight_changes_a_result(weight, region):
    scene = textures.two_textures()
    assert (cut(scene, region=region) != cut(scene, region=region, **{weight: 0})).sum() > 50
