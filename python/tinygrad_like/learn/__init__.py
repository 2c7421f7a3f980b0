"""Estimators that compute on our engine and follow scikit-learn's protocol."""

from tinygrad_like._common._extras import needs

with needs("learn"):
    from tinygrad_like.learn.gaussian import GaussianClassifier
    from tinygrad_like.learn.linear import LinearRegression
    from tinygrad_like.learn.logistic import LogisticRegression
    from tinygrad_like.learn.mlp import MLPClassifier, MLPRegressor
    from tinygrad_like.learn.neighbors import KNeighborsClassifier

__all__ = [
    "GaussianClassifier",
    "KNeighborsClassifier",
    "LinearRegression",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
]
