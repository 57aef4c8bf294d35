"""The paper's energy written plainly, and two independent ways to minimise it."""

import itertools

import maxflow
import numpy as np


class Energy:
    """`image` has its channels first; `seeds` is 1 for object, -1 for background."""

    def __init__(self, image, seeds, costs, lam, sigma, spacing, polarity="any", time_link=None):
        self.seeds, self.costs = seeds, [lam * np.asarray(cost, float) for cost in costs]
        steps = np.array(spacing, float)
        if time_link is None and seeds.ndim == 4:
            time_link = 1
        if time_link is not None:
            steps[0] = steps[1:].min()
        nodes = np.arange(seeds.size).reshape(seeds.shape)
        tails, heads, weights = [], [], []
        for step in itertools.product((-1, 0, 1), repeat=seeds.ndim):
            if any(step):
                here = tuple(slice(max(0, -k), n - max(0, k)) for k, n in zip(step, seeds.shape, strict=True))
                there = tuple(
                    slice(max(0, k), n - max(0, -k)) for k, n in zip(step, seeds.shape, strict=True)
                )
                fall = image[:, *here].astype(float) - image[:, *there]
                fall = {"any": fall, "brighter": np.maximum(fall, 0), "darker": np.minimum(fall, 0)}[polarity]
                weight = np.exp(-(fall**2).sum(axis=0) / (2 * sigma**2)) / np.linalg.norm(
                    step * steps / steps.min()
                )
                weights.append(weight.ravel() * (time_link if step[0] and time_link is not None else 1))
                tails.append(nodes[here].ravel())
                heads.append(nodes[there].ravel())
        self.tails, self.heads, self.weights = map(np.concatenate, (tails, heads, weights))

    def of(self, mask):
        mask = np.asarray(mask, bool)
        if not mask[self.seeds > 0].all() or mask[self.seeds < 0].any():
            return np.inf
        cut = mask.ravel()[self.tails] & ~mask.ravel()[self.heads]
        return np.where(mask, *self.costs)[self.seeds == 0].sum() + self.weights[cut].sum()

    def by_brute_force(self):
        free, least = self.seeds == 0, np.inf
        for choice in itertools.product((False, True), repeat=int(free.sum())):
            mask = self.seeds > 0
            mask[free] = choice
            least = min(least, self.of(mask))
        return least

    def by_pymaxflow(self):
        graph = maxflow.Graph[float]()
        nodes = graph.add_grid_nodes(self.seeds.shape)
        if self.tails.size:
            graph.add_edges(self.tails, self.heads, self.weights, np.zeros_like(self.weights))
        source = np.where(self.seeds, 1e4 * (self.seeds > 0), self.costs[1])
        sink = np.where(self.seeds, 1e4 * (self.seeds < 0), self.costs[0])
        graph.add_grid_tedges(nodes, source, sink)
        graph.maxflow()
        return self.of(~graph.get_grid_segments(nodes))
