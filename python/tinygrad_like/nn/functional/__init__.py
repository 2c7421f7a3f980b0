"""The layers and losses of `nn` as plain functions."""

# ruff: noqa: F403
from tinygrad_like._C import linear as linear
from tinygrad_like._C import one_hot as one_hot
from tinygrad_like._C import pad as pad
from tinygrad_like._C import scaled_dot_product_attention as scaled_dot_product_attention
from tinygrad_like.nn.functional.activations import *
from tinygrad_like.nn.functional.classification_losses import *
from tinygrad_like.nn.functional.convolution import *
from tinygrad_like.nn.functional.distances import *
from tinygrad_like.nn.functional.dropouts import *
from tinygrad_like.nn.functional.embeddings import *
from tinygrad_like.nn.functional.margin_losses import *
from tinygrad_like.nn.functional.normalization import *
from tinygrad_like.nn.functional.pooling import *
from tinygrad_like.nn.functional.regression_losses import *
from tinygrad_like.nn.functional.resampling import *
