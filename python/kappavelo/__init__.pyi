from . import io as io
from . import metrics as metrics
from . import pl as pl
from . import pp as pp
from . import simulate as simulate
from . import tl as tl
from .errors import InputError as InputError
from .io import attach as attach
from .io import from_sce as from_sce
from .io import read as read
from .io import to_sce as to_sce
from .io import write as write
from .pipelines import eco_velo as eco_velo
from .pipelines import kappa_velo as kappa_velo
from .reporting.page import report as report
from .tl import add_results as add_results
from .tl import from_states as from_states
from .tl import veloviz_graph as veloviz_graph

__version__: str
