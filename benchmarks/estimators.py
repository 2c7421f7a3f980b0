"""Time tg.learn beside scikit-learn: python -m benchmarks.estimators [mlp] [neighbors] [others]

Needs MNIST and tables/penguins.csv in TG_DATA_DIR. Both sides get the same arrays, float32
unless said, and both networks have the same layers, batches and epochs.
"""

import argparse
import os
import statistics
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, linear_model, neighbors, neural_network, preprocessing
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

import tinygrad_like as tg
from tinygrad_like import learn


def split(x, y):
    x = preprocessing.scale(x).astype(np.float32)
    x_train, x_test, y_train, y_test = train_test_split(x, y, random_state=0)
    return x_train, y_train, x_test, y_test


def penguins(target):
    table = pd.read_csv(Path(os.environ["TG_DATA_DIR"], "tables", "penguins.csv")).dropna()
    y = table.pop(target).to_numpy()
    x = table.select_dtypes("number").drop(columns="year")
    return split(x, y if target == "species" else preprocessing.scale(y).astype(np.float32))


def mnist():
    arrays = []
    for train in (True, False):
        digits = tg.datasets.MNIST(train=train, download=False)
        arrays += [(digits.data.flatten(1) / 255).numpy(), digits.targets.numpy()]
    return arrays


def generated(rows, features):
    """Two of the columns are sums of others."""
    return split(*datasets.make_classification(rows, features, n_informative=5, random_state=0))


def networks(name, layers, epochs, batch_size):
    options = {"max_iter": epochs, "n_iter_no_change": epochs, "batch_size": batch_size}
    return [
        getattr(library, name)(hidden_layer_sizes=layers, random_state=0, **options)
        for library in (learn, neural_network)
    ]


def mlp_cases():
    """A name, the target ratio, the data, our estimator and scikit-learn's."""
    classifiers = partial(networks, "MLPClassifier")
    species, digits = penguins("species"), mnist()
    yield "MLP 100, penguins, batch 200", 3, species, *classifiers((100,), 200, 200)
    yield "MLP 100, penguins, batch 16", 3, species, *classifiers((100,), 50, 16)
    regressors = networks("MLPRegressor", (100,), 200, 200)
    yield "MLP 100, penguins' mass", 3, penguins("body_mass_g"), *regressors
    yield "MLP 100, MNIST", 3, digits, *classifiers((100,), 10, 200)
    doubles = [array.astype(float) if array.ndim == 2 else array for array in digits]
    yield "MLP 100, MNIST in float64", 3, doubles, *classifiers((100,), 10, 200)
    yield "MLP 256-128, MNIST", 3, digits, *classifiers((256, 128), 3, 128)
    yield "MLP 37-19, 15,000 x 23", None, generated(20_000, 23), *classifiers((37, 19), 5, 50)


def neighbors_cases():
    pair = learn.KNeighborsClassifier(), neighbors.KNeighborsClassifier(n_jobs=-1)
    yield "5 neighbours, MNIST", 1, mnist(), *pair
    yield "5 neighbours, penguins", None, penguins("species"), *pair
    yield "5 neighbours, 30,000 x 23", None, generated(40_000, 23), *pair


def other_cases():
    table = generated(100_000, 50)
    pair = learn.LinearRegression(), linear_model.LinearRegression()
    regression = split(*datasets.make_regression(100_000, 50, noise=50, random_state=0))
    yield "linear, 75,000 x 50", None, regression, *pair
    yield "linear, 75,000 x 50 of rank 48", None, table, *pair
    pair = learn.LogisticRegression(), linear_model.LogisticRegression(tol=1e-6)
    yield "logistic, 75,000 x 50", None, table, *pair
    yield "logistic, penguins", None, penguins("species"), *pair


GROUPS = {"mlp": mlp_cases, "neighbors": neighbors_cases, "others": other_cases}


def run(estimator, x_train, y_train, x_test, y_test):
    """The seconds that fitting and scoring take, and the score."""
    time.sleep(0.15)  # The other library's threads spin for a while after its last call.
    start = time.perf_counter()
    score = estimator.fit(x_train, y_train).score(x_test, y_test)
    return time.perf_counter() - start, score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=" or ".join(GROUPS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| ms to fit and score | Ours | scikit-learn | Speed-up | Target | Score | Theirs |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for group in options.groups:
        for name, target, data, *pair in GROUPS[group]():
            rounds = [[run(model, *data) for model in pair] for _ in range(options.rounds)]
            ours, theirs = (statistics.median(row[i][0] for row in rounds) for i in (0, 1))
            scores = " | ".join(f"{score:.4f}" for _, score in rounds[0])
            print(
                f"| {name} | {1e3 * ours:,.1f} | {1e3 * theirs:,.1f} | {theirs / ours:.1f}x "
                f"| {f'{target}x' if target else ''} | {scores} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
