"""Every layer and loss, one file a family."""

# ruff: noqa: F403
from tinygrad_like.nn.modules.activation import *
from tinygrad_like.nn.modules.attention import *
from tinygrad_like.nn.modules.batchnorm import *
from tinygrad_like.nn.modules.container import *
from tinygrad_like.nn.modules.conv import *
from tinygrad_like.nn.modules.distance import *
from tinygrad_like.nn.modules.dropout import *
from tinygrad_like.nn.modules.flatten import *
from tinygrad_like.nn.modules.linear import *
from tinygrad_like.nn.modules.loss import *
from tinygrad_like.nn.modules.module import *
from tinygrad_like.nn.modules.normalization import *
from tinygrad_like.nn.modules.padding import *
from tinygrad_like.nn.modules.pooling import *
from tinygrad_like.nn.modules.rnn import *
from tinygrad_like.nn.modules.rnn_cells import *
from tinygrad_like.nn.modules.sparse import *
from tinygrad_like.nn.modules.transformer import *
from tinygrad_like.nn.modules.upsampling import *
