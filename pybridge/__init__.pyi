from . import simulate as simulate
from .api.effects import distribution as distribution
from .api.effects import estimate as estimate
from .api.identification import identify as identify
from .api.linear import g_regression as g_regression
from .errors import DataError as DataError
from .errors import GraphError as GraphError
from .errors import NotIdentifiedError as NotIdentifiedError
from .errors import PybridgeError as PybridgeError
from .errors import PybridgeWarning as PybridgeWarning
from .errors import QueryError as QueryError
from .errors import UndecidedError as UndecidedError
from .graph.core import Graph as Graph
from .identification.verdict import Identification as Identification
from .inputs.graphs import read_graph as read_graph
from .inputs.tables import read_table as read_table
from .linear.covariance import Covariance as Covariance
from .results import Estimate as Estimate

__version__: str
