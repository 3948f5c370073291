"""The least-squares support vector machine (Suykens and Vandewalle 1999), as Hunyadi 2015 uses it."""

import numpy as np

from bids_epiloc.methods.classifiers import KernelMachine, Linear, Scaler, rbf_kernel

KERNELS = ("linear", "rbf")
GAMMA = 1.0  # ours: the paper gives neither the regularisation nor the width
RBF_WIDTH = 2.0


def fit_lssvm(features: np.ndarray, epileptic: np.ndarray, weights: np.ndarray, kernel: str) -> Linear | KernelMachine:
    """Minimise |w|^2 / 2 + GAMMA / 2 * sum(weights * errors^2), for targets of 1 and -1.

    The linear machine is solved for w itself, and the RBF machine for its dual variables.
    """
    scaler = Scaler.fit(features)
    x, targets, costs = scaler(features), np.where(epileptic, 1.0, -1.0), GAMMA * weights
    if kernel == "linear":
        design = np.column_stack([x, np.ones(len(x))])
        penalty = np.diag([1.0] * x.shape[1] + [0.0])
        solution = np.linalg.solve(design.T * costs @ design + penalty, design.T @ (costs * targets))
        return Linear(scaler, solution[:-1], float(solution[-1]))
    ones = np.ones((len(x), 1))
    system = np.block([[rbf_kernel(x, x, RBF_WIDTH) + np.diag(1 / costs), ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.append(targets, 0))
    return KernelMachine(scaler, x, solution[:-1], float(solution[-1]), RBF_WIDTH)
