"""The vocabulary: the tensor operations that passes are written in, with NumPy's meaning."""

# ruff: noqa: F403
from irt.ops.contraction import *
from irt.ops.control import *
from irt.ops.definition import *
from irt.ops.dynamic import *
from irt.ops.elementwise import *
from irt.ops.folding import *
from irt.ops.indexing import *
from irt.ops.neural import *
from irt.ops.reduction import *
from irt.ops.shape import *
