"""Seeded random networks, and their answers by enumeration."""

from dataclasses import dataclass
from itertools import product

import numpy as np

import tan_pipelines as tan

SPRINKLER = """network garden {
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable sprinkler {
  type discrete [ 2 ] { on, off };
}
variable grass {
  type discrete [ 3 ] { wet, damp, dry };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( sprinkler | rain ) {
  (yes) 0.0, 1.0;
  (no) 0.4, 0.6;
}
probability ( grass | rain, sprinkler ) {
  (yes, on) 0.9, 0.1, 0.0;
  (yes, off) 0.7, 0.2, 0.1;
  (no, on) 0.5, 0.4, 0.1;
  (no, off) 0.0, 0.0, 1.0;
}
"""


def loaded(folder, text, target="rain", name="network.bif", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tan.from_network(folder / name, target, **options)


@dataclass
class Network:
    states: dict
    parents: dict
    tables: dict  # shaped (parents..., child)

    @classmethod
    def random(cls, seed, nodes=7, zeros=0.0):
        random = np.random.default_rng(seed)
        names = [f"n{number}" for number in random.permutation(nodes)]
        states = {name: [f"s{i}" for i in range(random.integers(2, 5))] for name in names}
        parents, tables = {}, {}
        for position, name in enumerate(names):
            count = min(position, random.integers(0, 4))
            parents[name] = [names[i] for i in random.permutation(position)[:count]]
            shape = [len(states[each]) for each in (*parents[name], name)]
            cells = random.random(shape) + 0.05
            cells[(random.random(shape) < zeros) & (cells < cells.max(-1, keepdims=True))] = 0
            tables[name] = cells / cells.sum(-1, keepdims=True)
        return cls(states, parents, tables)

    def bif(self):
        text = "network test {\n}\n"
        for name, states in self.states.items():
            text += f"variable {name} {{\n type discrete [ {len(states)} ] "
            text += f"{{ {', '.join(states)} }};\n}}\n"
        for name, parents in self.parents.items():
            numbers = " ".join(map(repr, np.moveaxis(self.tables[name], -1, 0).ravel().tolist()))
            text += f"probability ( {' '.join([name, *parents])} ) {{\n table {numbers};\n}}\n"
        return text

    def pgmpy(self):
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork

        network = DiscreteBayesianNetwork()
        network.add_nodes_from(self.states)
        for name, parents in self.parents.items():
            network.add_edges_from((parent, name) for parent in parents)
        for name, parents in self.parents.items():
            *sizes, size = self.tables[name].shape
            states = {each: self.states[each] for each in (name, *parents)}
            cells = self.tables[name].reshape(-1, size).T
            network.add_cpds(TabularCPD(name, size, cells, parents or None, sizes or None, states))
        return network

    def enumeration(self):
        axis = {name: position for position, name in enumerate(self.states)}
        operands = []
        for name, parents in self.parents.items():
            operands += [self.tables[name], [axis[each] for each in (*parents, name)]]
        return Enumeration(self.states, np.einsum(*operands, list(axis.values())))


@dataclass
class Enumeration:
    """A whole joint distribution, with an axis for each column of `states`."""

    states: dict
    joint: np.ndarray

    @classmethod
    def of(cls, classifier):
        """Multiplies a fitted model's tables out, cell by cell."""
        model = classifier.trained.model
        nodes = [*model.used, -1]
        variables = [model.schema.variable(node) for node in nodes]
        joint = np.ones([variable.size for variable in variables])
        for cell in product(*map(range, joint.shape)):
            levels = dict(zip(nodes, cell, strict=True))
            (component,) = (each for each in model.members[0] if each.label in (None, cell[-1]))
            for table in (factor.table for factor in component.factors):
                joint[cell] *= table.probabilities[tuple(map(levels.get, table.conditional.nodes))]
        joint *= np.exp(model.prior_shift)
        return cls({each.name: list(each.labels) for each in variables}, joint / joint.sum())

    def weights(self, column, evidence):
        """P(column, evidence)."""
        joint = self.joint
        for axis, (name, states) in enumerate(self.states.items()):
            if name in evidence:
                joint = joint.take([states.index(evidence[name])], axis)
            elif name != column:
                joint = joint.sum(axis, keepdims=True)
        return dict(zip(self.states[column], joint.ravel(), strict=True))

    def questions(self, count, seed=0):
        random = np.random.default_rng(seed)
        for _ in range(count):
            column, *others = map(str, random.permutation(list(self.states)))
            known = others[: random.integers(0, len(others) + 1)]
            yield column, {name: str(random.choice(self.states[name])) for name in known}
