"""Training the CNN as Banerjee et al. (2022) did: Hyperband over its ranges, and early stopping. Needs the extra."""

import copy
from collections.abc import Sequence

import numpy as np
import optuna
import torch

from bids_epiloc.methods import convnet
from bids_epiloc.methods.classifiers import Weights
from bids_epiloc.methods.findings import NOISE, OTHER, RSN, SOZ
from bids_epiloc.methods.model import Model
from bids_epiloc.training.examples import Example, folds, require_both
from bids_epiloc.training.request import CnnSearch

LEARNING_RATES = (1e-2, 1e-3, 1e-4)
DROPOUTS = (0, 0.2, 0.33, 0.4, 0.5, 0.66)
PATIENCE = 4  # ours, like the next
NEGATIVES_PER_POSITIVE = 4  # in an epoch; the rare class would otherwise never be called
TASKS = {SOZ: (NOISE, RSN, OTHER), NOISE: (RSN, SOZ)}
Pictures = tuple[np.ndarray, np.ndarray]


def _pictures(examples: Sequence[Example], task: str) -> Pictures:
    runs = [(example, run) for example in examples for run in example.montages]
    labels = np.concatenate([example.labels[run].filter(like="ica_").to_numpy(str) for example, run in runs])
    known = np.isin(labels, [task, *TASKS[task]])
    return np.concatenate([example.montages[run] for example, run in runs])[known], labels[known] == task


def _sample(positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    negatives = rng.permutation(np.flatnonzero(~positive))[: NEGATIVES_PER_POSITIVE * max(int(positive.sum()), 8)]
    return rng.permutation(np.concatenate([np.flatnonzero(positive), negatives]))


def _train(trial: optuna.Trial, training: Pictures, held: Pictures, search: CnnSearch) -> tuple[float, Weights]:
    """Train one network, and give its lowest validation loss with the weights that had it."""
    torch.manual_seed(trial.number)
    rng, criterion = np.random.default_rng(trial.number), torch.nn.BCEWithLogitsLoss()
    layers = trial.suggest_int("layers", min(convnet.LAYERS), max(convnet.LAYERS))
    filters = [trial.suggest_int(f"filters{i}", convnet.FILTERS[0], search.max_filters, step=32) for i in range(layers)]
    network = convnet.build(filters, trial.suggest_categorical("dropout", DROPOUTS))
    optimiser = torch.optim.Adam(network.parameters(), trial.suggest_categorical("learning_rate", LEARNING_RATES))
    checked = _sample(held[1], np.random.default_rng(0))
    losses, best = [], network
    for epoch in range(1, search.max_epochs + 1):
        network.train()
        order = _sample(training[1], rng)
        for batch in np.array_split(order, -(-len(order) // convnet.BATCH)):
            optimiser.zero_grad()
            criterion(
                convnet.forward(network, training[0][batch]), torch.from_numpy(training[1][batch]).float()
            ).backward()
            optimiser.step()
        odds = convnet.logits(network, held[0][checked])
        losses.append(float(np.nan_to_num(np.mean(np.logaddexp(0, odds) - held[1][checked] * odds), nan=1e9)))
        best = copy.deepcopy(network) if np.argmin(losses) == epoch - 1 else best
        trial.report(losses[-1], epoch)
        if trial.should_prune() or epoch - 1 - np.argmin(losses) >= PATIENCE:
            break
    return min(losses), convnet.to_json(best)


def _search(examples: Sequence[Example], task: str, search: CnnSearch) -> Weights:
    """Search for the best network. A quarter of the people are held out, to stop on and to choose by."""
    training, held = (_pictures(part, task) for part in folds(examples, 4)[0])
    require_both(training[1], task, "other")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.HyperbandPruner(1, search.max_epochs)
    study = optuna.create_study(study_name=task, sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
    best: tuple[float, Weights] = (np.inf, {})
    for _ in range(search.trials):
        trial = study.ask()
        loss, weights = _train(trial, training, held, search)
        study.tell(trial, loss)
        best = min(best, (loss, {**weights, "Search": trial.params}), key=lambda result: result[0])
    return best[1]


def fit_cnn(examples: Sequence[Example], search: CnnSearch) -> Model:
    """Train the networks; that for noise only if the labels tell noise from networks."""
    labels = {label for example in examples for own in example.labels.values() for label in own}
    tasks = [SOZ, NOISE] if {NOISE, RSN} <= labels else [SOZ]
    return Model("cnn", ("montage",), {task: _search(examples, task, search) for task in tasks}, 0.0)
