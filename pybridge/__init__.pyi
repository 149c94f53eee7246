from . import simulate as simulate
from .api.adjustment import adjustment_set as adjustment_set
from .api.adjustment import adjustment_sets as adjustment_sets
from .api.adjustment import is_adjustment_set as is_adjustment_set
from .api.baselines import adjust as adjust
from .api.baselines import joint_ida as joint_ida
from .api.checking import check_graph as check_graph
from .api.effects import distribution as distribution
from .api.effects import estimate as estimate
from .api.identification import identify as identify
from .api.linear import g_regression as g_regression
from .api.partial import possible_effects as possible_effects
from .api.partial import total_effects as total_effects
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
