"""Classification by a vote of the nearest training rows."""

from typing import Any, Self

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice, require_count
from tinygrad_like._tabular._cells import to_array
from tinygrad_like._tabular._neighbors import Index
from tinygrad_like._tensor._tables import Array
from tinygrad_like.learn._base import Classifier, fitting
from tinygrad_like.learn._inputs import read_features, read_labels

_VOTES = 1 << 20  # the most votes that are held at a time


class KNeighborsClassifier(Classifier):
    """The `n_neighbors` nearest rows, by Euclidean distance, vote for their classes.

    `weights` is "uniform", or "distance" for votes that fall with 1 / distance.
    """

    def __init__(self, n_neighbors: int = 5, *, weights: str = "uniform") -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Keeps a copy of the rows and their labels."""
        require_count(self, "n_neighbors", self.n_neighbors)
        require_choice(self, "weights", self.weights, ("uniform", "distance"))
        x = read_features(self, X, reset=True)
        self.classes_, self._labels = read_labels(y, len(x))
        self._index = Index(x)
        self.n_samples_fit_ = len(x)
        return self

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Array, Array] | Array:
        """The distances to each row's neighbours, nearest first, and their training row numbers."""
        x = read_features(self, X, reset=False)
        distances, numbers = map(to_array, self._index.nearest(x, self._count(n_neighbors)))
        return (distances, numbers) if return_distance else numbers

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes, for each row."""
        return to_array(self._shares(X))

    def _logits(self, X: Any) -> Tensor:
        return self._shares(X).log()

    def _shares(self, X: Any) -> Tensor:
        x = read_features(self, X, reset=False)
        k = self._count(None)
        totals = _C.cat([self._vote(rows, k) for rows in x.split(max(1, _VOTES // k))])
        return totals / totals.sum(1, keepdim=True)

    def _vote(self, x: Tensor, k: int) -> Tensor:
        distances, numbers = self._index.nearest(x, k)
        votes = _C.ones_like(distances)
        if self.weights == "distance":
            # Relative to the nearest. If that is an exact match, only exact matches vote.
            nearest = distances[:, :1]
            votes = _C.where(distances == nearest, votes, nearest / distances)
        totals = votes.new_zeros(len(x), len(self.classes_))
        return totals.scatter_add(1, self._labels[numbers], votes)

    def _count(self, n_neighbors: int | None) -> int:
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        require_count(self, "n_neighbors", k)
        if k > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors is {k}, but only {self.n_samples_fit_} rows were fitted; lower it"
            )
        return int(k)
