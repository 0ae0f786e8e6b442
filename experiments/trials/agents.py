"""Simulated agents on simulated benchmarks. No model or real task is involved.

An agent passes a task with chance sigmoid(skill - difficulty). Difficulties have a spread of 2.5,
as on SWE-bench Verified, and the seed passes about 22% of tasks. One child in 22 fails to be made,
as in published runs of frontier models. The kinds differ in how skill is inherited and shows.
"""

import json
from functools import lru_cache

import numpy as np

FRESH = 2000
"""Tasks on which true scores are worked out. The search never meets them."""
TOPICS = 6


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Steady:
    """Small steps, of which about two in five gain."""

    direction = "maximize"

    def __init__(self, seed, tasks=60, held_out=0):
        self.rng = np.random.default_rng([seed, 1])
        self.size = tasks + held_out + FRESH
        self.difficulty = self.rng.normal(2.3, 2.5, self.size)
        self.extra = self.rng.random(self.size)
        self.tasks = [str(n) for n in range(tasks)]
        self.held_out = [str(n) for n in range(tasks, tasks + held_out)]

    def first(self):
        return {"skill": 0.0}

    def step(self, agent, rng):
        return {"skill": agent["skill"] + rng.normal(-0.1, 0.45)}

    def expected(self, agent, task):
        return sigmoid(agent["skill"] - self.difficulty[task])

    def draw(self, agent, task, rng):
        return bool(rng.random() < self.expected(agent, task))

    def files(self):
        return {"agent": json.dumps(self.first())}

    def mutate(self, files, rng):
        if rng.random() < 0.045:
            raise RuntimeError("no child")
        return {"agent": json.dumps({**self.step(read(files["agent"]), rng), "salt": rng.random()})}

    def trial(self, files, task, rng):
        return self.draw(read(files["agent"]), int(task), rng)

    def truth(self, files, tasks=slice(-FRESH, None)):
        return float(self.expected(read(files["agent"]), tasks).mean())

    def gain(self, files):
        return self.truth(files) - self.truth(self.files())


read = lru_cache(maxsize=4096)(json.loads)


class Ceilings(Steady):
    """Each design has a ceiling. A new design starts worse, and may end higher."""

    def first(self):
        return {"skill": 0.0, "ceiling": 0.8}

    def step(self, agent, rng):
        skill, ceiling = agent["skill"], agent["ceiling"]
        if rng.random() < 0.2:
            return {
                "skill": skill - abs(rng.normal(0.4, 0.3)),
                "ceiling": ceiling + rng.normal(0.3, 1),
            }
        moved = skill + rng.normal(0.15, 0.3) * (ceiling - skill) + rng.normal(-0.1, 0.2)
        return {"skill": min(moved, ceiling), "ceiling": ceiling}


class Talent(Steady):
    """A hidden, inherited talent sets how good an agent's children are."""

    def first(self):
        return {"skill": 0.0, "talent": -0.1}

    def step(self, agent, rng):
        skill = agent["skill"] + rng.normal(agent["talent"], 0.3)
        return {"skill": skill, "talent": min(0.4, agent["talent"] + rng.normal(0, 0.12))}


class Ties(Steady):
    """As in published runs: 37% of children tie with their parent, and 24% beat it."""

    def step(self, agent, rng):
        size = rng.choice([0, 0.5, -0.8], p=[0.39, 0.25, 0.36])
        return {"skill": agent["skill"] + size * rng.exponential()}


class Jumps(Steady):
    """Nearly all children are a little worse or broken, and one in twelve is far better."""

    def step(self, agent, rng):
        mean = rng.choice([1.2, -0.1, -4], p=[0.08, 0.77, 0.15])
        return {"skill": agent["skill"] + rng.normal(mean, 0.1)}


class Specialists(Steady):
    """Tasks have six topics, and a step helps some topics as it harms others."""

    def first(self):
        return {"topics": [0.0] * TOPICS}

    def step(self, agent, rng):
        moved = rng.normal(-0.1, 0.35) + rng.normal(agent["topics"], 0.5)
        return {"topics": moved.tolist()}

    def expected(self, agent, task):
        topic = (self.extra[task] * TOPICS).astype(int)
        return sigmoid(np.array(agent["topics"])[topic] - self.difficulty[task])


class CoinTosses(Steady):
    """A quarter of the tasks pass by chance, whatever the skill."""

    def expected(self, agent, task):
        return np.where(self.extra[task] < 0.25, 0.5, super().expected(agent, task))


class Fractions(Steady):
    """A trial gives the share of five tests that pass."""

    def draw(self, agent, task, rng):
        return rng.binomial(5, self.expected(agent, task)) / 5


class Costs(Steady):
    """A cost to minimize, whose size differs tenfold between tasks. Its gain is the share saved."""

    direction = "minimize"

    def expected(self, agent, task):
        return 1000 * np.exp(self.difficulty[task] / 3 - agent["skill"] / 10)

    def draw(self, agent, task, rng):
        return float(self.expected(agent, task) * rng.lognormal(-0.02, 0.2))

    def gain(self, files):
        return 1 - self.truth(files) / self.truth(self.files())


class Equal(Steady):
    """No child differs from the seed in anything that matters."""

    def step(self, agent, rng):
        return agent


TUNED_ON = {"steady": Steady, "ceilings": Ceilings, "talent": Talent, "costs": Costs}
NOT_TUNED_ON = {
    "ties": Ties,
    "jumps": Jumps,
    "specialists": Specialists,
    "coin tosses": CoinTosses,
    "fractions": Fractions,
}
